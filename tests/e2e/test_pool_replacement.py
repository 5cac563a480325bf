"""Failing zones, rollouts, mixed states and reuse, through the command and the routes, in both of their shapes."""

import collections

import pytest

from harness import one_back_end  # noqa: F401 (a fixture)
from pools import WEB, attempt, call, error_code, lease, pool, view

POOL = "/subscriptions/default/resourceGroups/default/providers/Microsoft.StandbyPool/standbyVirtualMachinePools/web"


@pytest.fixture(params=[(), ("--azure-shapes",)], ids=["own", "azure"])
def start(serve, tmp_path, request):
    return lambda: serve("--state", tmp_path / "state", *request.param)


@pytest.fixture
def server(start):
    return start()


def work(server, fails=lambda order: False):
    """Carries out orders until none is left. Returns them, and the fewest machines that were ready meanwhile."""
    done, fewest = [], view(server)["ready"]
    while orders := lease(server):
        for order in orders:
            ok = order["action"] != "create" or not fails(order)
            call(server, "POST", f"/v1/orders/{order['id']}/result", {"ok": ok, "reason": "no luck"})
            fewest = min(fewest, view(server)["ready"])
        done += orders
        assert len(done) < 200
    return done, fewest


def pooled(server, member):
    return collections.Counter(one[member] for one in pool(server, "show", "web", "--json")["machines"])


def test_six_claims_run_although_one_zone_has_no_machines(start):
    server = start()
    pool(server, "create", "web", "--keep", 6, "--zone", 1, "--zone", 2, "--zone", 3)
    work(server, lambda order: order["zone"] == "1")
    server.kill()
    server = start()
    assert view(server)["failingZones"] == ["1"]
    assert [pool(server, "claim", "web", "--json")["state"] for _ in range(6)] == ["Running"] * 6
    work(server, lambda order: order["zone"] == "1")
    assert pooled(server, "zone") == {"2": 3, "3": 3}
    assert "web is degraded: zone 1 is failing: create of" in pool(server, "show", "web")


def test_a_bad_model_leaves_six_of_eight_ready_and_is_taken_back_with_its_secrets(start):
    server = start()
    pool(server, "create", "web", "--keep", 8, "--max-unavailable", "25%",
         "--model", '{"image": "v1", "adminPassword": "hush 1"}')
    work(server)
    assert error_code(server, "POST", POOL + "/rollback") == "NothingToRollBack"
    shown = pool(server, "scale", "web", "--model", '{"image": "v2", "adminPassword": "hush 2", "extra": 1}')
    assert "rollout Rolling: 0 new and 6 old machines are ready, of 8" in shown
    orders, fewest = work(server, lambda order: order["model"]["image"] == "v2")
    assert fewest == 6
    assert {order["model"]["image"] for order in orders if order["machine"] in ("web-1", "web-2")} == {"v1"}
    server.kill()
    server = start()
    shown = pool(server, "show", "web")
    assert "the rollout is stuck" in shown and "no luck" in shown and "rolls out by 25%" in shown
    assert shown.count("(old)") == 8

    kept = pooled(server, "name")
    shown = pool(server, "rollback", "web", "--json")
    assert "hush" not in f"{shown}{call(server, 'GET', WEB)}{server.log()}"
    assert shown["runtimeView"]["properties"]["rollout"]["state"] == "RolledBack"
    assert shown["runtimeView"]["properties"]["status"]["code"] == "HealthState/healthy"
    assert pooled(server, "name") == kept
    pool(server, "claim", "web")
    assert [order["model"] for order in lease(server)] == [{"image": "v1", "adminPassword": "hush 1"}]
    assert "no earlier model" in attempt(server, "rollback", "web").stderr


def test_a_new_size_rolls_out_and_an_old_machine_is_started_with_its_own(server):
    pool(server, "create", "web", "--keep", 4, "--power-state", "Deallocated", "--max-unavailable", 1)
    work(server)
    call(server, "PATCH", WEB, {"sku": {"name": "large"}})
    pool(server, "claim", "web", "--wait", 0)
    orders, _ = work(server)
    assert {(order["action"], order["size"]) for order in orders} == {
        ("start", None), ("delete", None), ("create", "large"), ("deallocate", "large")}
    assert view(server)["rollout"] == {"state": "Complete", "newReady": 4, "oldReady": 0, "maxUnavailable": 1,
                                       "canRollBack": True, "failure": None}
    pool(server, "rollback", "web")
    assert "name" not in call(server, "GET", WEB)["sku"]
    assert work(server)[1] == 3


def test_a_limit_that_comes_with_the_model_holds_for_it_and_can_be_turned_off(server):
    pool(server, "create", "web", "--keep", 4)
    work(server)
    pool(server, "scale", "web", "--max-unavailable", 1, "--model", '{"image": "v2"}')
    assert view(server)["ready"] == 3
    pool(server, "scale", "web", "--max-unavailable", "off")
    assert view(server)["ready"] == 0 and "rollout" not in view(server)


def test_a_mixed_pool_hands_out_a_running_machine_and_starts_another(server):
    made = pool(server, "create", "web", "--keep", 10, "--mix", "Running=20%, deallocated=50, hibernated=30", "--json")
    assert made["pool"]["properties"]["virtualMachineState"] == "Mix"
    assert made["pool"]["properties"]["vmStateDistribution"] == {
        "runningPercent": 20, "deallocatedPercent": 50, "hibernatedPercent": 30}
    work(server)
    assert pool(server, "claim", "web", "--json")["state"] == "Running"
    assert sorted(order["action"] for order in work(server)[0]) == ["create", "hibernate", "start"]
    assert pooled(server, "state") == {"Running": 2, "Deallocated": 5, "Hibernated": 3}
    assert "20% Running, 50% Deallocated, 30% Hibernated" in pool(server, "show", "web")
    pool(server, "scale", "web", "--power-state", "Deallocated")
    work(server)
    assert pooled(server, "state") == {"Deallocated": 10}


def test_a_released_machine_returns_only_to_a_pool_that_asks_for_it(server):
    def claim_and_release(*flags):
        work(server)
        instance = pool(server, "claim", "web", "--json")
        return instance, "back in the pool" in pool(server, "release", "web", instance["name"], *flags)

    pool(server, "create", "web", "--max", 1)
    assert not claim_and_release()[1]
    pool(server, "scale", "web", "--reuse-on-scale-in")
    assert "reuses instances" in pool(server, "show", "web")
    (first, first_returned), (second, second_returned) = claim_and_release(), claim_and_release("--delete")
    assert first_returned and not second_returned
    assert first["machine"] == second["machine"] and first["name"] != second["name"]
    pool(server, "scale", "web", "--no-reuse-on-scale-in")
    assert not claim_and_release()[1]


def test_a_wrong_setting_names_its_fault_and_changes_nothing(server):
    pool(server, "create", "web", "--max", 2)
    before = call(server, "GET", WEB), call(server, "GET", POOL)
    for cause, *flags in [
        *[("maxUnavailable", "--max-unavailable", most) for most in (0, "0%", "101%", "2.5%", 1.5, "some", 10_001)],
        *[("--mix", "--mix", mix) for mix in ("running", "stopped=100", "running=50,running=50", "running=-1")],
        ("add up to 90", "--mix", "running=40,hibernated=50"),
        ("not both", "--mix", "running=100", "--power-state", "Running"),
        ("not both", "--reuse-on-scale-in", "--no-reuse-on-scale-in"),
    ]:
        done = attempt(server, "scale", "web", "--instances", 1, *flags)
        assert done.returncode == 2 and cause in done.stderr, done
    assert (call(server, "GET", WEB), call(server, "GET", POOL)) == before
