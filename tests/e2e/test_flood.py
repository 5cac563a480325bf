"""A flood of new names under one policy leaves the others room."""

import pytest

from harness import run
from native import reply_to
from test_reload import reload

CONFIG = """
azure_catalogue = false
[policy.daily]
period = "24h"
resource = { refill = 1, capacity = 5 }
[policy.regular]
period = "1h"
subscription = { refill = 1, capacity = 5 }
"""
FLOODS = {"daily": "ADMIT daily greedy r{}\r\n", "CL.THROTTLE": "CL.THROTTLE k{} 4 1 31536000\r\n"}


def ask(server, command, numbers):
    return b"".join(reply_to(server, "redis", "".join(map(command.format, numbers[at:at + 1000])).encode())
                    for at in range(0, len(numbers), 1000))


def admitted_tenants(server, numbers):
    return ask(server, 'ADMIT regular t{} ""\r\n', numbers).count(b"+admitted")


@pytest.mark.parametrize("flood", FLOODS)
@pytest.mark.parametrize("tenant_count", [100, 16_000])
def test_a_flood_leaves_other_policies_room_for_new_tenants(serve, tmp_path, flood, tenant_count):
    flags = ("--buckets", 20_000, "--state", tmp_path / "state")
    server = serve(*flags, config=CONFIG)
    assert admitted_tenants(server, range(tenant_count)) == tenant_count
    ask(server, FLOODS[flood], range(40_000))
    assert admitted_tenants(server, range(50_000, 50_300)) == 300
    server.kill()

    server = serve(*flags, config=CONFIG)
    ask(server, FLOODS[flood], range(40_000, 60_000))
    assert admitted_tenants(server, range(60_000, 60_200)) == 200
    stats = server.stats()
    buckets = {policy["name"]: policy["buckets_live"] for policy in stats["policies"]}
    assert buckets["regular"] == tenant_count + 500
    assert buckets[flood] == stats["buckets_live"] - buckets["regular"] > 2000
    shown = run("stats", "--admin", server.address["admin"]).stdout
    assert [f"{buckets[flood]:,}", flood] in [line.split() for line in shown.splitlines()]
    metrics = server.request("admin", "GET", "/metrics").body.decode()
    assert f'sluice_policy_buckets_live{{policy="{flood}"}} {buckets[flood]}\n' in metrics


def test_the_buckets_of_a_removed_policy_are_still_shown(serve):
    server = serve(config=CONFIG)
    ask(server, FLOODS["daily"], range(300))
    assert admitted_tenants(server, range(20)) == 20
    assert server.stats()["removed_policy_buckets"] == 0
    assert reload(server, CONFIG.replace("daily", "other"))
    assert "300  (removed policies)" in run("stats", "--admin", server.address["admin"]).stdout
    assert b"sluice_removed_policy_buckets 300\n" in server.request("admin", "GET", "/metrics").body
