"""Limits that are changed again and again, and starts whose limits differ from the saved ones."""

import resource
import shutil

import pytest

from harness import ROOT, refusal_to_serve, run
from harness import one_back_end  # noqa: F401 (a fixture)
from native import Check, client_of, limited_to, remaining
from test_reload import reload

LARGE = 100_000_000


def with_override(capacity, tenant):
    return limited_to(capacity) + f"""
[[override]]
policy = "p"
for = ["{tenant}"]
subscription = {{ refill = 5000, capacity = {LARGE + 7} }}
"""


def charge(server, tenant, cost, policy="p"):
    client = client_of(server)
    with client.socket:
        return client.decide(Check(policy, tenant, cost=cost))[0]


def test_overrides_can_be_granted_and_removed_for_ever(serve, tmp_path):
    flags = ("--state", tmp_path / "state", "--buckets", 2000)
    server = serve(*flags, config=limited_to(LARGE))
    charge(server, "s", 5)
    for tenant in range(200):
        assert reload(server, with_override(LARGE, tenant)), server.log()
        charge(server, str(tenant), 1 + tenant)
        assert reload(server, limited_to(LARGE)), server.log()
    assert (tmp_path / "state/buckets.limits").stat().st_size < 1000 and "warning" not in server.log()
    server.kill()
    server = serve(*flags, config=limited_to(LARGE))
    assert remaining(server) == LARGE - 5
    assert [remaining(server, str(tenant)) for tenant in range(200)] == [LARGE - 1 - tenant for tenant in range(200)]


def test_the_saved_limits_stay_the_size_of_what_is_in_use(serve, tmp_path):
    server = serve("--state", tmp_path / "state", "--buckets", 2000, config=limited_to(LARGE))
    charge(server, "s", 5)
    for change in range(300):
        assert reload(server, with_override(LARGE + change, "gold")), server.log()
        assert (tmp_path / "state/buckets.limits").stat().st_size < 1000
    assert remaining(server) == LARGE + 299 - 5


def test_limits_that_format_1_could_no_longer_change_open_and_shrink(serve, tmp_path):
    """The sample has had overrides granted and removed until a reload failed. Tenant N has spent N + 1."""
    state = shutil.copytree(ROOT / "tests/state/samples/1/bloated", tmp_path / "state")
    assert (state / "buckets.limits").stat().st_size > 10_000
    server = serve("--state", state, config=limited_to(LARGE + 1))
    assert server.log() == ""
    assert reload(server, limited_to(LARGE + 1))
    assert (state / "buckets.limits").stat().st_size < 10_000


def test_a_valid_file_always_starts_and_keeps_what_was_spent(serve, tmp_path):
    def policies(capacity):
        return "azure_catalogue = false\n" + "".join(
            f'[policy.p{at}]\nperiod = "24h"\nsubscription = {{ refill = 100000, capacity = {capacity} }}\n'
            for at in range(12))

    for start in range(4):
        capacity = 10**9 - start
        server = serve("--state", tmp_path / "state", config=policies(capacity))
        assert run("policies", "--config", server.config).returncode == 0
        for at in range(12):
            assert charge(server, "s", at + 1, f"p{at}").subscription_remaining == capacity - (start + 1) * (at + 1)
        assert not reload(server, policies(capacity - 100))
        assert "restart with the new limits" in server.stats()["reload_error"]
        server.kill()


@pytest.mark.parametrize("has_past", [False, True])
def test_after_a_reload_fails_for_want_of_space_the_old_file_reloads(serve, tmp_path, has_past):
    server = serve("--state", tmp_path / "state", config=limited_to(9 if has_past else 10))
    charge(server, "s", 3)
    assert reload(server, limited_to(10))
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (8, resource.RLIM_INFINITY))
    assert not reload(server, limited_to(20))
    assert server.stats()["reload_error"].endswith("make room")
    assert reload(server, limited_to(10))
    assert remaining(server) == 7


@pytest.mark.parametrize("name", ["buckets.table", "buckets.limits"])
def test_a_damaged_version_byte_is_refused_with_both_causes(serve, tmp_path, name):
    serve("--state", tmp_path / "state").stop()
    path = tmp_path / "state" / name
    damaged = bytearray(path.read_bytes())
    damaged[8] ^= 0x40
    path.write_bytes(damaged)
    message = refusal_to_serve("--state", tmp_path / "state")
    assert "newer Sluice" in message and "damaged" in message and name in message
    assert path.read_bytes() == damaged
