"""Probes, ages, orders, events and warnings, in the real server."""

import urllib.request

import pytest

from harness import run, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from pools import WEB, attempt, call, error_code, lease, pool, succeed, view
from provisioners import EXAMPLE, kill_machine

POOL = "/subscriptions/default/resourceGroups/default/providers/Microsoft.StandbyPool/standbyVirtualMachinePools/web"
QUICK = ("--model", '{"bootSeconds": 0}')


@pytest.fixture
def server(serve, tmp_path):
    return serve("--state", tmp_path / "state")


def machines(node):
    return call(node, "GET", POOL + "/standbyVirtualMachines")["value"]


def events(node, kind):
    return [event["message"] for event in pool(node, "events", "web", "--json")["value"] if event["kind"] == kind]


def metrics(node):
    """The values of the pool's series, by name and any labels after the id."""
    lines = node.request("admin", "GET", "/metrics").body.decode().splitlines()
    return {line.split("{")[0] + line.split('/web"')[1].split("}")[0]: float(line.split()[-1])
            for line in lines if 'pool="web"' in line}


def statistics(node):
    return " ".join(run("stats", "--admin", node.address["admin"]).stdout.split())


@pytest.mark.parametrize("state", ["Running", "Hibernated"])
def test_a_machine_that_is_killed_is_replaced_and_never_handed_out(server, provision, state):
    provision(server, EXAMPLE, "--probes")
    pool(server, "create", "web", "--keep", 2, "--probe-on-claim", "--power-state", state, *QUICK)
    wait_until(lambda: view(server)["ready"] == 2)
    dead, alive = machines(server)
    kill_machine(dead)
    claimed = pool(server, "claim", "web", "--json")
    assert (claimed["machine"], claimed["source"]) == (alive["name"], "warm")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert alive["name"] in direct.open(f"http://{claimed['details']['address']}/").read().decode()

    wait_until(lambda: view(server)["ready"] == 2)
    victim = machines(server)[0]
    kill_machine(victim)
    assert "probe every 1s, probe on claim" in (pool(server, "scale", "web", "--probe-every", 1)
                                                + pool(server, "show", "web"))
    wait_until(lambda: len(events(server, "dead")) == 2 and view(server)["ready"] == 2)
    assert victim["name"] not in [machine["name"] for machine in machines(server)]
    assert events(server, "dead")[0].startswith(dead["name"] + " failed its probe: exit status 1")


def test_a_program_gets_no_probe_unless_it_is_said_to_know_them(serve, provision, tmp_path):
    node = serve("--state", tmp_path / "state", "--time-scale", 20)
    provision(node, "cat >> orders")
    pool(node, "create", "web", "--keep", 1, "--probe-every", "1s", "--probe-on-claim")
    wait_until(lambda: view(node)["ready"] == 1)
    assert pool(node, "claim", "web", "--json")["state"] == "Running"
    wait_until(lambda: "no provisioner offers them" in pool(node, "list"))
    assert '"probe"' not in (tmp_path / "orders").read_text()
    pool(node, "scale", "web", "--probe-every", "off", "--no-probe-on-claim")
    wait_until(lambda: view(node)["status"]["code"] == "HealthState/healthy")


def test_a_probe_runs_beside_a_create_that_hangs_and_fails_if_it_hangs_itself(server, provision):
    pool(server, "create", "web", "--keep", 1, "--probe-every", 1)
    succeed(server, lease(server))
    pool(server, "scale", "web", "--keep", 2)
    provision(server, "sleep 600", "--jobs", 1, "--probes", "--probe-timeout", 0.2, "--name", "rack 7")
    wait_until(lambda: events(server, "dead"))
    assert "--probe-timeout" in events(server, "dead")[0]
    orders = {order["machine"]: order for order in pool(server, "orders", "--json")["value"]}
    assert orders["web-2"]["holder"].startswith("rack 7/") and orders["web-2"]["leasedSeconds"] > 0
    assert (orders["web-1"]["action"], orders["web-1"]["status"]) == ("delete", "waiting")
    assert "2-1 create web-2 web - leased rack 7/" in " ".join(pool(server, "orders", "web").split())


def test_a_claim_that_times_out_gives_the_reason_of_a_degraded_pool(server):
    pool(server, "create", "web", "--keep", 0)
    assert "is a provisioner running?" in attempt(server, "claim", "web", "--wait", 0.1).stderr
    call(server, "POST", f"/v1/orders/{lease(server)[0]['id']}/result", {"ok": False, "reason": "no such image"})
    done = attempt(server, "claim", "web", "--wait", 0.1)
    assert done.returncode == 1 and "degraded: create of web-1 failed: no such image" in done.stderr
    assert "provisioner" not in done.stderr


def test_a_dead_provisioner_shows_everywhere(serve, tmp_path):
    node = serve("--state", tmp_path / "state", "--time-scale", 200)
    pool(node, "create", "web", "--keep", 1)
    wait_until(lambda: events(node, "degraded"))
    for text in (view(node)["status"]["message"], pool(node, "list"), pool(node, "show", "web"), statistics(node),
                 pool(node, "events", "web")):
        assert "no provisioner has polled" in text
    assert metrics(node)["sluice_pool_healthy"] == 0
    assert metrics(node)['sluice_pool_degraded,reason="no_provisioner"'] == 1
    succeed(node, lease(node))
    wait_until(lambda: events(node, "recovered"))


@pytest.mark.parametrize("flags", [(), ("--scale-set",)])
def test_a_deleted_pool_shows_with_its_cost_until_its_machines_are_gone(server, flags):
    pool(server, "create", "web", "--keep", 2)
    succeed(server, lease(server))
    pool(server, "delete", "web", *flags)
    for text in (pool(server, "list"), pool(server, "show", "web"), statistics(server)):
        assert "Deleting" in text and "0.23" in text
    names = ("deleting", "deleting_machines", "hourly_cost")
    assert [metrics(server)["sluice_pool_" + name] for name in names] == pytest.approx([1, 2, 0.23])
    assert pool(server, "orders", "web").count("delete") == 2
    assert error_code(server, "GET", POOL) == "PoolNotFound"
    succeed(server, lease(server))
    assert "no pools" in pool(server, "list") and not metrics(server)


def test_a_pool_that_takes_the_name_of_a_deleted_one_has_one_series(server):
    pool(server, "create", "web", "--keep", 2)
    succeed(server, lease(server))
    pool(server, "delete", "web", "--scale-set")
    pool(server, "create", "web", "--keep", 1)
    assert len(pool(server, "list", "--json")["value"]) == 2
    assert [(one["deleting"], one["deleting_machines"]) for one in server.stats()["pools"]] == [(False, 2)]


@pytest.mark.parametrize("shapes", [(), ("--azure-shapes",)])
def test_events_waits_and_ages_outlive_a_restart(serve, tmp_path, shapes):
    node = serve("--state", tmp_path / "state", *shapes)
    pool(node, "create", "web", "--keep", 2)
    succeed(node, lease(node))
    pool(node, "report-dead", "web", "web-2")
    assert "no machine web-2" in attempt(node, "report-dead", "web", "web-2").stderr
    pool(node, "claim", "web")
    assert "pool release" in attempt(node, "report-dead", "web", "web-1").stderr
    pool(node, "claim", "web", "--wait", 0)
    pool(node, "scale", "web", "--max", 3, "--max-age", "7d", "--model", '{"adminPassword": "hunter2"}')
    node.stop()
    node = serve("--state", tmp_path / "state", *shapes)
    history = pool(node, "events", "web")
    for text in ("web-2 was reported dead", "exhausted", "warm", "cold", "maxReadyCapacity from 2 to 3", "maxAge",
                 "the scale set's virtualMachineProfile"):
        assert text in history
    assert "hunter2" not in history
    shown = pool(node, "show", "web")
    assert "max age 7d" in shown and "up to 100ms 1 ###" in " ".join(shown.split())
    assert next(line for line in shown.splitlines() if line.startswith("web-1 ")).split()[4].endswith("s")
    assert call(node, "GET", POOL + "/waits")["buckets"][0] == {"upToSeconds": 0.1, "count": 1}
    assert metrics(node)["sluice_pool_wait_seconds_count"] == 1
    assert metrics(node)['sluice_pool_wait_seconds_bucket,le="+Inf"'] == 1


def test_the_stand_in_probes_and_replaces_old_machines(serve):
    node = serve("--simulate-machines", "--time-scale", 100)
    pool(node, "create", "web", "--keep", 2, "--max-age", "1m", "--probe-every", "5s", "--probe-on-claim")
    wait_until(lambda: events(node, "aged"))
    assert pool(node, "claim", "web", "--json")["source"] == "warm"
    assert not events(node, "degraded") and not events(node, "unprobed")


def test_a_misspelt_setting_gets_a_warning_in_the_answer_and_the_log(server):
    pool(server, "create", "web", "--keep", 1)

    def warning(path, body):
        return call(server, "PATCH", path, body)["properties"].get("warning")

    assert 'did you mean "minReadyCapacity"' in warning(POOL, {"properties": {"elasticityProfile": {
        "minReadyCapcity": 1}}})
    assert "minReadyCapcity" in pool(server, "list")
    wait_until(lambda: "minReadyCapcity" in server.log())
    assert not warning(POOL, {"properties": {"elasticityProfile": {"minReadyCapcity": None}}})
    assert not warning(POOL, {**call(server, "GET", POOL), "tags": {"any": "thing"}, "systemData": {"createdBy": "x"}})
    assert not warning(WEB, {"identity": {"type": "SystemAssigned"}, "properties": {"overprovision": False}})
    assert 'did you mean "paceOrders"' in warning(WEB, {"properties": {"paceOrder": False}})
    assert 'did you mean "lifetimeSeconds"' in call(server, "POST", WEB + "/claim", {"lifetimeSecond": 5})["warning"]


@pytest.mark.parametrize("flags, cause", [(("--probe-every", "often"), "--probe-every"),
                                          (("--max-age", "5ms"), "from 1s to 366d"),
                                          (("--probe-on-claim", "--no-probe-on-claim"), "or --no-probe-on-claim")])
def test_a_bad_setting_is_refused_by_name(server, flags, cause):
    assert cause in attempt(server, "create", "web", "--keep", 1, *flags).stderr
    assert "no pools" in pool(server, "list")
