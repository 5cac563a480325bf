"""Standby pools in the real server, through the command and the routes."""

import concurrent.futures
import contextlib
import http.client
import json
import resource
import shutil
import sqlite3
from pathlib import Path

import pytest

from harness import ROOT, run, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from pools import SETS, WEB, attempt, call, error_code, is_deciding, lease, pool, succeed, view


@pytest.fixture
def server(serve, tmp_path):
    return serve("--state", tmp_path / "state")


def test_three_commands_give_a_running_instance(serve):
    server = serve("--simulate-machines", "--time-scale", 20)
    assert "stand-in" in server.banner
    assert "healthy" in pool(server, "create", "web", "--keep", 3)
    claimed = pool(server, "claim", "web")
    assert "Running" in claimed and "no such machine exists" in claimed


def test_pools_show_in_the_list_the_statistics_and_the_metrics(serve):
    server = serve("--simulate-machines", "--time-scale", 20, config="[pools.prices]\nstorage = 2\nnetwork = 1\n")
    assert "no pools" in pool(server, "list")
    pool(server, "create", "web", "--max", 5, "--power-state", "deallocated", "--zone", "a", "--zone", "b")
    wait_until(lambda: view(server)["ready"] == 5)
    assert pool(server, "claim", "web", "--zone", "b", "--json")["zone"] == "b"
    wait_until(lambda: view(server)["ready"] == 4 and view(server)["costPerHour"] == 12)
    assert "web default/default Deallocated healthy 0 5 4 4 1 1 0 12.00" in " ".join(pool(server, "list").split())
    statistics = run("stats", "--admin", server.address["admin"]).stdout
    assert "web healthy 4 4 4 1 1 0 12.00" in " ".join(statistics.split())
    metrics = server.request("admin", "GET", "/metrics").body.decode().splitlines()
    values = {line.split("{")[0]: float(line.split()[-1]) for line in metrics if 'pool="web"' in line}
    assert (values["sluice_pool_ready_machines"], values["sluice_pool_warm_starts_total"]) == (4, 1)


def test_without_a_ledger_pools_are_refused(serve):
    done = attempt(serve(), "create", "web", "--keep", 1)
    assert done.returncode == 2 and "--state" in done.stderr


def test_the_short_forms_change_what_they_name(server):
    where = ("web", "--subscription", "a b?#%41", "--resource-group", "é")
    pool(server, "create", *where, "--keep", 2, "--model", '{"image": "v1", "disk": 1}', "--location", "West US")
    succeed(server, lease(server))
    claim = ("claim", *where, "--key", "job 1", "--json")
    name = pool(server, *claim)["name"]
    assert pool(server, *claim)["name"] == name
    shown = pool(server, "scale", *where, "--instances", 3, "--min", 0, "--model", '{"image": "v2"}')
    assert "target is 0" in shown
    assert [order["model"] for order in lease(server) if order["action"] == "create"] == [{"image": "v2"}] * 2
    assert [one["source"] for one in pool(server, "show", *where, "--json")["instances"]] == ["warm", "cold", "cold"]
    assert attempt(server, "claim", *where, "--wait", 0.01).returncode == 1
    pool(server, "delete", *where)
    pool(server, "release", *where, name)
    pool(server, "delete", *where, "--scale-set")
    assert "there is no pool web" in attempt(server, "claim", *where).stderr


def test_a_wrong_command_names_its_fault_and_changes_nothing(server):
    pool(server, "create", "web", "--max", 2)
    before = call(server, "GET", WEB.removesuffix("/web")), call(server, "GET", "/v1/pools")
    for cause, *arguments in [
        ("--keep N", "create", "new"),
        ("3 to 24", "create", "a/b", "--keep", 1),
        ("above maxReadyCapacity", "create", "new", "--max", 1, "--min", 2),
        ("--model", "create", "new", "--keep", 1, "--model", "ubuntu"),
        ("exists already", "create", "web", "--keep", 1),
        ("above maxReadyCapacity", "scale", "web", "--instances", 1, "--min", 3),
        ("say what to change", "scale", "web"),
        ("--wait", "claim", "web", "--wait", "nan"),
        ("--key", "claim", "web", "--key", "a\r\nb: c"),
        ("no instance web-1", "release", "web", "web-1"),
        ("no pool other", "provision", "--exec", "true", "--pool", "other"),
        ("cannot run", "provision", "--exec", "echo hello"),
        ("is not executable", "provision", "--exec", ROOT / "README.md"),
        ("--jobs", "provision", "--exec", "true", "--jobs", 0),
    ]:
        done = attempt(server, *arguments)
        assert done.returncode == 2 and cause in done.stderr, done
    assert (call(server, "GET", WEB.removesuffix("/web")), call(server, "GET", "/v1/pools")) == before


def test_concurrent_provisioners_and_claims_share_nothing(server):
    pool(server, "create", "web", "--max", 2)
    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        orders = sum(threads.map(lambda _: lease(server, 1), range(3)), [])
        assert sorted(order["machine"] for order in orders) == ["web-1", "web-2"]
        succeed(server, orders)
        claims = list(threads.map(lambda _: call(server, "POST", WEB + "/claim"), range(3)))
    assert sorted((one["name"], one["source"]) for one in claims) == [
        ("web-1", "warm"), ("web-2", "warm"), ("web-3", "cold")]


def test_a_pool_of_two_thousand_leaves_callers_a_fifth_of_the_bucket(server):
    pool(server, "create", "web", "--keep", 2000)
    assert len(lease(server)) == 1200
    check = {"policy": "PutVM", "subscription": "default", "resource": "mine"}
    answer = server.request("http", "POST", "/v1/admit", check)
    assert answer.status == 200 and b"299" in answer.body


def test_acknowledged_claims_and_leases_survive_a_kill(server, serve, tmp_path):
    pool(server, "create", "web", "--keep", 3)
    orders = lease(server)
    acknowledged = []

    def claim_until_killed():
        for _ in range(5000):
            acknowledged.append(call(server, "POST", WEB + "/claim")["name"])

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        for _ in range(4):
            threads.submit(claim_until_killed)
        wait_until(lambda: len(acknowledged) >= 40)
        server.kill()
    server = serve("--state", tmp_path / "state")
    assert set(acknowledged) <= {one["name"] for one in call(server, "GET", WEB + "/virtualMachines")["value"]}
    assert not {order["id"] for order in orders} & {order["id"] for order in lease(server)}
    succeed(server, orders)
    assert view(server)["ready"] == 3


def test_a_ledger_that_cannot_grow_refuses_the_change_and_says_why(server, tmp_path):
    pool(server, "create", "web", "--keep", 1)
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    size = (tmp_path / "state/pools.db-wal").stat().st_size
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, limits[1]))
    refused = attempt(server, "claim", "web", "--wait", 0)
    assert refused.returncode == 2 and "File too large" in refused.stderr and "was not made" in refused.stderr
    assert view(server)["instances"] == 0
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    pool(server, "claim", "web", "--wait", 0)
    assert view(server)["instances"] == 1


def test_decisions_go_on_while_the_ledger_is_stuck(server, tmp_path):
    pool(server, "create", "web", "--keep", 1)
    blocker = sqlite3.connect(tmp_path / "state/pools.db")
    blocker.execute("BEGIN IMMEDIATE")
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        claim = threads.submit(call, server, "POST", WEB + "/claim")
        wait_until(lambda: view(server)["instances"] == 1)
        check = {"policy": "PutVM", "subscription": "default", "resource": "mine"}
        assert server.request("http", "POST", "/v1/admit", check).status == 200
        assert not claim.done()
        blocker.close()
        assert claim.result()["source"] == "cold"


def test_a_machine_that_was_stopped_late_is_started_again(serve, tmp_path):
    server = serve("--state", tmp_path / "state", "--time-scale", 60)
    pool(server, "create", "web", "--max", 1, "--power-state", "Deallocated")
    succeed(server, lease(server))
    (stalled,) = lease(server)
    succeed(server, wait_until(lambda: lease(server)))
    name = call(server, "POST", WEB + "/claim")["name"]
    succeed(server, lease(server))

    assert call(server, "POST", f"/v1/orders/{stalled['id']}/result", {"ok": True}) == {"first": False}
    assert call(server, "GET", f"{WEB}/virtualMachines/{name}")["state"] == "Starting"
    orders = lease(server)
    assert [(order["action"], order["machine"]) for order in orders] == [("start", name)]
    succeed(server, orders)
    assert call(server, "GET", f"{WEB}/virtualMachines/{name}")["state"] == "Running"


def test_a_pool_whose_orders_find_no_bucket_says_so(serve, tmp_path):
    server = serve("--state", tmp_path / "state", "--shards", 1, "--buckets", 1000)
    with contextlib.closing(http.client.HTTPConnection(server.address["http"], timeout=60)) as connection:
        for number in range(2000):
            connection.request("POST", "/v1/admit", json.dumps(
                {"policy": "PutVM", "subscription": f"tenant {number}", "resource": "vm"}))
            connection.getresponse().read()
    pool(server, "create", "web", "--keep", 500)
    assert len(lease(server)) < 500
    assert "policy PutVM are answered overloaded" in pool(server, "list")
    assert view(server)["status"]["code"] == "HealthState/degraded" and not server.stats()["pools"][0]["healthy"]
    call(server, "PATCH", WEB, {"properties": {"paceOrders": False}})
    assert lease(server) and view(server)["status"]["code"] == "HealthState/healthy"


def test_a_list_is_whole_up_to_ten_thousand_items_and_paged_past_that(server):
    instances = WEB + "/virtualMachines"
    pool(server, "create", "web", "--keep", 0)
    pool(server, "scale", "web", "--instances", 10_000)
    whole = call(server, "GET", instances)
    assert len(whole["value"]) == 10_000 and "nextLink" not in whole

    pool(server, "scale", "web", "--instances", 10_002)
    assert [one["instanceId"] for one in pool(server, "show", "web", "--json")["instances"]] == [
        str(number) for number in range(1, 10_003)]
    first = call(server, "GET", instances + "?api-version=2024-03-01")
    assert len(first["value"]) == 10_000
    origin = f"http://{server.address['admin']}"
    assert first["nextLink"].startswith(f"{origin}{instances}?api-version=2024-03-01&")
    for name in ("web-1", "web-10000"):
        pool(server, "release", "web", name)
    second = call(server, "GET", first["nextLink"].removeprefix(origin))
    assert [one["name"] for one in second["value"]] == ["web-10001", "web-10002"] and "nextLink" not in second
    assert error_code(server, "GET", instances + "?$skiptoken=x") == "InvalidParameter"


def test_pools_and_scale_sets_are_paged_too(serve, tmp_path):
    # Copying rows is far quicker than 20,000 requests, and a ledger of version 1 has no checksum to keep.
    names = ["web", *(f"web{number:05}" for number in range(10_000))]
    (tmp_path / "state").mkdir()
    path = shutil.copy(ROOT / "tests/pools/ledger-v1.db", tmp_path / "state/pools.db")
    with contextlib.closing(sqlite3.connect(path)) as ledger, ledger:
        ledger.row_factory = sqlite3.Row
        ledger.execute("UPDATE scale_sets SET pool_name = name")
        row = dict(ledger.execute("SELECT * FROM scale_sets").fetchone())
        ledger.executemany(f"INSERT INTO scale_sets VALUES (:{', :'.join(row)})", (
            {**row, "serial": serial, "name": name, "pool_name": name} for serial, name in enumerate(names[1:], 2)))
    server = serve("--state", tmp_path / "state")
    for kind in ("Compute/virtualMachineScaleSets", "StandbyPool/standbyVirtualMachinePools"):
        folder = "/subscriptions/sub/providers/Microsoft." + kind
        first = call(server, "GET", folder)
        second = call(server, "GET", folder + first["nextLink"].partition(folder)[2])
        assert [one["name"] for one in first["value"] + second["value"]] == names and len(second["value"]) == 1
    assert [line.split()[0] for line in pool(server, "list").splitlines() if "healthy" in line] == names


@pytest.mark.unsanitized
def test_a_server_holds_half_a_million_machines_and_no_more(serve):
    server = serve("--simulate-machines")
    codes = [error_code(server, "PUT", f"{WEB}{number}", {"location": "x", "sku": {"capacity": 100_000}})
             for number in range(6)]
    assert codes == [None] * 5 + ["ServerLimitReached"]
    assert error_code(server, "GET", WEB + "5") == "ScaleSetNotFound"
    assert "at most 500000 machines" in attempt(server, "create", "web", "--keep", 1).stderr
    assert is_deciding(server)


@pytest.mark.unsanitized
def test_pools_that_run_out_of_memory_stop_no_decision_and_come_back(server):
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_AS)
    used_bytes = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[0]) * resource.getpagesize()
    pool(server, "create", "web", "--keep", 1)
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (used_bytes, limits[1]))
    made = ["web"]
    for name in ("web1", "web2", "web3", "web4"):
        answer = call(server, "PUT", f"{SETS}/{name}", {"location": "x", "sku": {"capacity": 100_000}})
        if "error" in answer:
            break
        made.append(name)
    assert "out of memory" in answer["error"]["message"] and is_deciding(server)
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, limits)
    assert [one["name"] for one in wait_until(lambda: call(server, "GET", SETS).get("value"))] == made
