"""--state with the real binary. SLUICE_KILLS sets the number of kills under load, and SLUICE_SEED the choices."""

import os
import random
import re
import resource
import signal
import subprocess
import threading
import time

import pytest

from harness import PORT_FLAGS, SLUICE, refusal_to_serve, wait_until
from host import wall_clock_from
from native import connect

CAPACITY = 10_000_000
CONFIG = f"""
[policy.counted]
period = "24h"
resource = {{ refill = 1000, capacity = {CAPACITY} }}
subscription = {{ refill = 1000, capacity = {CAPACITY} }}

# Its buckets are forgotten within a millisecond, so new names keep pushing the counted ones around the table.
[policy.churn]
period = "1s"
refill = "smooth"
resource = {{ refill = 1000, capacity = 1000 }}
subscription = {{ refill = 1000, capacity = 1000 }}
"""


@pytest.fixture
def state(tmp_path):
    return tmp_path / "new" / "state"


def admit(server, requests):
    """Pipelines ADMIT, and yields (verdict, resource_remaining, subscription_remaining) while it is answered."""
    with connect(server, "redis") as link, link.makefile("rb") as lines:
        link.sendall("".join(f"ADMIT {request}\r\n" for request in requests).encode())
        for _ in requests:
            reply = [lines.readline() for _ in range(5)]
            if not reply[4].endswith(b"\n"):
                return
            yield reply[1][1:].strip().decode(), int(reply[3][1:]), int(reply[4][1:])


def admitted_of(server, request, count):
    return sum(verdict == "admitted" for verdict, _, _ in admit(server, [request] * count))


def refusal(state, *flags, **options):
    return refusal_to_serve("--shards", 2, "--state", state, *flags, **options)


def contents(state):
    return {path.name: path.read_bytes() for path in state.glob("buckets.*")}


class Ledger:
    """Charges tenants, and knows for each the least and the most that it can have spent."""

    def __init__(self, tenant_count):
        self.answered = [0] * tenant_count
        self.sent = [0] * tenant_count

    def charge(self, server, tenants):
        for tenant in tenants:
            self.sent[tenant] += 1
        for tenant, (verdict, _, _) in zip(tenants, admit(server, [f"counted t{n} r" for n in tenants])):
            if verdict == "admitted":
                self.answered[tenant] += 1
            else:
                self.sent[tenant] -= 1

    def charge_until_killed(self, server, seed):
        chance = random.Random(seed)
        try:
            while server.process.returncode is None:
                self.charge(server, chance.choices(range(len(self.sent)), k=200))
        except ConnectionError:
            pass

    def audit(self, server):
        looks = list(admit(server, [f"counted t{n} r 0" for n in range(len(self.sent))]))
        assert len(looks) == len(self.sent)
        for tenant, (_, *remaining) in enumerate(looks):
            spent = [CAPACITY - left for left in remaining]
            assert self.answered[tenant] <= min(spent) and max(spent) <= self.sent[tenant], f"t{tenant}: {spent}"
            self.answered[tenant], self.sent[tenant] = min(spent), max(spent)


def kill_while_starting(flags, after_seconds):
    no_ports = [word for flag in PORT_FLAGS.values() for word in (flag, "off")]
    with subprocess.Popen([SLUICE, "serve", *no_ports, *map(str, flags)], stdout=subprocess.DEVNULL) as starting:
        time.sleep(after_seconds)
        starting.kill()
    assert starting.returncode == -signal.SIGKILL


def test_no_answered_charge_is_lost_to_kills_under_load(serve, state):
    seed = int(os.environ.get("SLUICE_SEED", random.randrange(1 << 32)))
    print(f"SLUICE_SEED={seed}")
    chance = random.Random(seed)
    ledger = Ledger(1500)
    shape = ("--shards", 2, "--buckets", 3600)
    server = serve("--state", state, *shape, config=CONFIG)
    ledger.charge(server, range(1500))
    for _ in range(int(os.environ.get("SLUICE_KILLS", 10))):
        load = subprocess.Popen([SLUICE, "load", "--server", server.address["native"], "--transport", "tcp", "--policy",
                                 "churn", "--keys", "1000000", "--seconds", "30"],
                                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        charger = threading.Thread(target=ledger.charge_until_killed, args=(server, chance.random()))
        answered_before = sum(ledger.answered)
        charger.start()
        try:
            wait_until(lambda: sum(ledger.answered) > answered_before and any(
                policy["name"] == "churn" and policy["admitted"] > 0 for policy in server.stats()["policies"]))
            time.sleep(chance.uniform(0, 0.05))
            if chance.random() < 0.3:  # the kill falls near the saving of new limits
                server.config.write_text(CONFIG.replace("capacity = 1000 ", f"capacity = {chance.randint(1, 999)} "))
                server.process.send_signal(signal.SIGHUP)
                time.sleep(chance.uniform(0, 0.02))
        finally:
            server.kill()
            load.kill()
            load.wait()
            charger.join()
        server.stop()
        server.errors.close()
        if chance.random() < 0.3:
            shape = ("--shards", chance.randint(1, 4), "--buckets", chance.randint(3600, 4000))
            kill_while_starting(("--state", state, *shape, "--config", server.config), chance.uniform(0, 0.05))
        server = serve("--state", state, *shape, config=CONFIG)
        assert "damaged" not in server.log()
        ledger.audit(server)


@pytest.mark.unsanitized
@pytest.mark.parametrize("shards", [2, 3])
@pytest.mark.parametrize("down_seconds, refilled", [(0, 0), (72, 4), (-3600, 0)])
def test_time_down_refills_and_a_clock_that_went_back_does_not(serve, state, tmp_path, shards, down_seconds, refilled):
    server = serve("--state", state)
    assert admitted_of(server, "UpdateVM sub vm", 13) == 12
    server.stop()
    (tmp_path / "offset").write_text(f"{down_seconds:+}")
    server = serve("--state", state, "--shards", shards, env=wall_clock_from(tmp_path / "offset"))
    assert admitted_of(server, "UpdateVM sub vm", 13) == refilled


def test_limits_changed_by_a_reload_or_while_down_forgive_nothing(serve, state):
    def limited_to(capacity):
        return f'[policy.p]\nperiod = "24h"\nresource = {{ refill = 1, capacity = {capacity} }}\n'

    server = serve("--state", state, config=limited_to(10))
    assert admitted_of(server, "p s r", 50) == 10
    server.config.write_text(limited_to(20))
    assert server.request("admin", "POST", "/v1/reload").status == 200
    assert admitted_of(server, "p s r", 3) == 3
    server.kill()
    assert admitted_of(serve("--state", state, config=limited_to(30)), "p s r", 50) == 17


def test_a_second_server_is_refused_and_the_files_are_private(serve, state):
    server = serve("--state", state, umask=0)
    assert "another server" in refusal(state)
    assert admitted_of(server, "UpdateVM sub vm", 1) == 1
    assert [path.name for path in [state, *state.iterdir()] if path.stat().st_mode & 0o077] == []


def test_too_few_buckets_are_refused_with_the_size_needed(serve, state):
    ledger = Ledger(500)
    server = serve("--state", state, config=CONFIG)
    ledger.charge(server, range(500))
    server.stop()
    before = contents(state)
    needed = re.search(r"need --buckets (\d+)", refusal(state, "--buckets", 100, "--config", server.config))[1]
    assert contents(state) == before
    ledger.audit(serve("--state", state, "--buckets", needed, config=CONFIG))


def test_a_damaged_file_is_set_aside_and_a_newer_one_left_alone(serve, state):
    server = serve("--state", state)
    assert admitted_of(server, "UpdateVM sub vm", 12) == 12
    server.stop()
    table = state / "buckets.table"
    intact = table.read_bytes()

    table.write_bytes(intact[:8] + b"\xff" + intact[9:])
    before = contents(state)
    assert "newer Sluice" in refusal(state)
    assert contents(state) == before

    table.write_bytes(intact[:-1] + b"\xff")
    server = serve("--state", state)
    assert "damaged" in server.log() and server.stats()["buckets_live"] == 0
    assert contents(state)["buckets.table.damaged-1"] == intact[:-1] + b"\xff"


def test_a_full_disk_is_an_error_at_the_start_and_loses_nothing(serve, state):
    server = serve("--state", state, "--buckets", 10_000, config=CONFIG)
    assert admitted_of(server, "counted s r", 5) == 5
    server.stop()
    before = contents(state)
    message = refusal(state, "--buckets", 100_000,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000)))
    assert "buckets.table" in message and "make room" in message
    assert contents(state) == before


def test_a_disk_that_fills_later_fails_a_reload_but_no_decision(serve, state):
    server = serve("--state", state, config=CONFIG)
    table = (state / "buckets.table").stat()
    assert table.st_blocks * 512 >= table.st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
    server.config.write_text(CONFIG.replace(str(CAPACITY), "1"))
    failed = server.request("admin", "POST", "/v1/reload")
    assert failed.status != 200 and b"buckets.limits" in failed.body
    assert admitted_of(server, "counted s r", 5) == 5
    server.kill()
    assert list(admit(serve("--state", state, config=CONFIG), ["counted s r 0"]))[0][1] == CAPACITY - 5
