"""Standby pools in the real server, through the command and the routes."""

import concurrent.futures
import contextlib
import http.client
import http.server
import json
import os
import resource
import shutil
import signal
import sqlite3
import subprocess
import threading
import urllib.request
from pathlib import Path

import pytest

from harness import ROOT, SLUICE, free_port, run, wait_until
from pools import SETS, WEB, attempt, call, error_code, is_deciding, lease, pool, succeed, view

EXAMPLE = ROOT / "examples/process_provisioner.py"


@pytest.fixture
def io():
    """Pools live on the admin port, which is the same on both back ends."""
    return os.environ.get("SLUICE_IO", "uring").split(",")[0]


@pytest.fixture
def server(serve, tmp_path):
    return serve("--state", tmp_path / "state")


@pytest.fixture
def provision(tmp_path):
    """provision(server, program, *flags) starts a provisioner. A program given as text is a shell script."""
    started = []

    def start(server, program, *flags):
        if isinstance(program, str):
            path = tmp_path / f"provisioner {len(started)}"
            path.write_text(f"#!/bin/sh\n{program}\n")
            path.chmod(0o755)
            program = path
        started.append(subprocess.Popen(
            [SLUICE, "pool", "provision", "--admin", server.address["admin"], "--exec", program, *map(str, flags)],
            cwd=tmp_path, env={**os.environ, "SLUICE_MACHINES": str(tmp_path / "machines")}))
        return started[-1]

    yield start
    for process in started:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
    statuses = [process.wait(60) for process in started]
    for pid in machine_processes(tmp_path):
        os.kill(pid, signal.SIGKILL)
    assert set(statuses) <= {0}


def machine_processes(tmp_path):
    """The example's machines that this test has started, each with its state."""
    states = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"{tmp_path}/machines/".encode() in (folder / "cmdline").read_bytes():
                states[int(folder.name)] = (folder / "stat").read_text().rsplit(") ")[-1][0]
        except OSError:
            pass
    return states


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


@pytest.mark.parametrize("state, waiting", [("Running", ["S"]), ("Hibernated", ["T"]), ("Deallocated", [])])
def test_the_example_provisioner_makes_real_machines_and_leaves_none(server, provision, tmp_path, state, waiting):
    pool(server, "create", "web", "--max", 1, "--power-state", state, "--model", '{"bootSeconds": 0.1}')
    provision(server, EXAMPLE, "--pool", "web")
    wait_until(lambda: view(server)["ready"] == 1 and list(machine_processes(tmp_path).values()) == waiting)
    instance = pool(server, "claim", "web", "--json")
    assert instance["source"] == "warm"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert direct.open(f"http://{instance['details']['address']}/", timeout=30).read() == b"hello from web-1\n"
    pool(server, "scale", "web", "--keep", 1)
    wait_until(lambda: view(server)["ready"] == 1)
    pool(server, "delete", "web")
    wait_until(lambda: list(machine_processes(tmp_path)) == [instance["details"]["pid"]])
    pool(server, "delete", "web", "--scale-set")
    wait_until(lambda: not machine_processes(tmp_path) and not any((tmp_path / "machines").iterdir()))


@pytest.mark.parametrize("script, reason", [
    (r"printf 'no \033[31mpermission\377' >&2; exit 3", "exit status 3: no \x1b[31mpermission\ufffd"),
    ("sleep 60", "--timeout"),
    ("seq 100000", "details is longer than 16384 bytes"),
])
def test_a_failing_program_degrades_the_pool_with_its_reason(server, provision, script, reason):
    pool(server, "create", "web", "--keep", 1)
    provision(server, f"grep -q '\"delete\"' && exit; {script}", "--timeout", 1 if "sleep" in script else 60)
    wait_until(lambda: reason in view(server)["status"]["message"])
    shown = pool(server, "show", "web")
    assert "web is degraded: create of web-1 failed" in shown and "\x1b" not in shown


def test_deletes_that_hang_leave_jobs_for_new_machines(server, provision):
    pool(server, "create", "web", "--keep", 4)
    succeed(server, lease(server))
    pool(server, "scale", "web", "--model", '{"image": "v2"}')
    provision(server, "grep -q '\"delete\"' && sleep 600; echo plain text", "--jobs", 2)
    wait_until(lambda: view(server)["ready"] == 4)
    assert pool(server, "claim", "web", "--json")["details"] == "plain text"


def test_a_long_order_is_renewed(serve, provision, tmp_path):
    server = serve("--state", tmp_path / "state", "--time-scale", 30)
    pool(server, "create", "web", "--keep", 1)
    provision(server, "touch started; sleep 600", "--jobs", 1)
    wait_until((tmp_path / "started").exists)
    assert call(server, "POST", "/v1/orders/lease", {"waitSeconds": 3})["orders"] == []


def test_a_provisioner_outlasts_a_restart_and_finishes_its_orders_when_stopped(serve, provision, tmp_path):
    flags = ("--state", tmp_path / "state", "--admin-port", free_port())
    server = serve(*flags)
    pool(server, "create", "web", "--keep", 1)
    provisioner = provision(server, "echo >> runs; until rm go 2>/dev/null; do sleep 0.02; done")
    wait_until((tmp_path / "runs").exists)
    server.kill()
    (tmp_path / "go").touch()
    wait_until(lambda: not (tmp_path / "go").exists())
    server = serve(*flags)
    wait_until(lambda: view(server)["ready"] == 1)
    pool(server, "scale", "web", "--keep", 2)
    wait_until(lambda: (tmp_path / "runs").read_text() == "\n\n")
    provisioner.terminate()
    (tmp_path / "go").touch()
    assert provisioner.wait(60) == 0
    assert view(server)["ready"] == 2


def test_the_provisioners_token_does_orders_and_nothing_else(serve, provision, tmp_path):
    operator, provisioner = tmp_path / "operator", tmp_path / "provisioner"
    operator.write_text("o" * 32)
    provisioner.write_text("p" * 32)
    server = serve(
        "--state", tmp_path / "state", "--operator-token-file", operator, "--provisioner-token-file", provisioner)
    pool(server, "create", "web", "--keep", 1, "--token-file", operator)
    assert "needs a token" in attempt(server, "provision", "--exec", "true").stderr
    assert "can only lease" in attempt(server, "claim", "web", "--token-file", provisioner).stderr
    provision(server, "cat", "--token-file", provisioner)
    assert pool(server, "claim", "web", "--token-file", operator, "--json")["details"]["action"] == "create"


def test_a_provisioner_that_has_lost_its_lease_stops_its_program(serve, provision, tmp_path):
    server = serve("--state", tmp_path / "state", "--time-scale", 30)
    pool(server, "create", "web", "--keep", 1)
    provisioner = provision(server, "echo $$ > starting; mv starting pid; exec sleep 600", "--jobs", 1)
    wait_until((tmp_path / "pid").exists)
    provisioner.send_signal(signal.SIGSTOP)
    try:
        (order,) = call(server, "POST", "/v1/orders/lease", {"waitSeconds": 30})["orders"]
    finally:
        provisioner.send_signal(signal.SIGCONT)
    program = Path("/proc") / (tmp_path / "pid").read_text().strip()
    wait_until(lambda: not program.exists(), 10)
    succeed(server, [order])


def test_a_provisioner_that_cannot_renew_its_lease_stops_its_program(serve, provision, tmp_path):
    server = serve("--state", tmp_path / "state", "--time-scale", 30)
    pool(server, "create", "web", "--keep", 1)
    provision(server, "echo $$ > starting; mv starting pid; exec sleep 600")
    wait_until((tmp_path / "pid").exists)
    server.kill()
    program = Path("/proc") / (tmp_path / "pid").read_text().strip()
    wait_until(lambda: not program.exists(), 10)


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


@contextlib.contextmanager
def meddling_proxy(server, meddle):
    """Passes requests on to the admin port, and calls `meddle` just before each that writes. Yields its address."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def forward(self):
            if self.command != "GET":
                meddle()
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = server.request("admin", self.command, self.path, body)
            self.send_response(response.status)
            self.send_header("Content-Length", len(response.body))
            self.end_headers()
            self.wfile.write(response.body)

        do_GET = do_PUT = do_PATCH = do_POST = forward

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def test_scale_keeps_an_edit_that_is_made_beside_it(server):
    pool(server, "create", "web", "--keep", 1, "--model", '{"image": "v1", "disk": 1}')
    with meddling_proxy(server, lambda: call(server, "PATCH", WEB, {"tags": {"team": "a"}})) as address:
        done = run("pool", "scale", "web", "--instances", 2, "--model", '{"image": "v2"}', "--admin", address)
    assert done.returncode == 0, done.stderr
    after = call(server, "GET", WEB)
    assert (after.get("tags"), after["sku"]["capacity"]) == ({"team": "a"}, 2)
    assert after["properties"]["virtualMachineProfile"] == {"image": "v2"}


def test_create_keeps_a_scale_set_that_is_made_beside_it(server):
    def make_scale_set():
        if error_code(server, "GET", WEB):
            call(server, "PUT", WEB, {"location": "default", "tags": {"team": "a"}})

    with meddling_proxy(server, make_scale_set) as address:
        done = run("pool", "create", "web", "--keep", 1, "--admin", address)
    assert done.returncode == 0, done.stderr
    assert call(server, "GET", WEB).get("tags") == {"team": "a"}


MODEL_WITH_SECRETS = {
    "osProfile": {"adminUsername": "admin", "adminPassword": "hush 1", "customData": "hush 2",
                  "windowsConfiguration": {"additionalUnattendContent": [{"settingName": "a", "content": "hush 3"}]}},
    "extensionProfile": {"extensions": [
        {"name": "first", "properties": {"protectedSettings": {"command": "hush 4"}}},
        {"name": "second", "properties": {"protectedSettings": {"command": "hush 5"}}}]},
    "userData": "hush 6",
    "RUNNER_TOKEN": "hush 7",
}


def test_secrets_in_a_template_go_to_provisioners_only(serve, tmp_path):
    headers = {}
    for role in ("operator", "reader"):
        (tmp_path / role).write_text(role * 4)
        headers[role] = {"Authorization": f"Bearer {role * 4}"}
    server = serve("--state", tmp_path / "state", "--operator-token-file", tmp_path / "operator",
                   "--reader-token-file", tmp_path / "reader")
    template = {"location": "default", "properties": {"virtualMachineProfile": MODEL_WITH_SECRETS}}
    shown = [call(server, method, WEB, template, headers["operator"]) for method in ("PUT", "PATCH")]
    shown += [pool(server, *command, "--json", "--token-file", tmp_path / "operator")
              for command in (("create", "web", "--keep", 1), ("show", "web"), ("list",))]
    shown += [call(server, "GET", path, None, headers[role])
              for role in headers for path in (WEB, SETS, "/v1/pools", "/v1/stats")]
    assert "hush" not in f"{shown}{server.log()}"
    assert shown[0]["properties"]["virtualMachineProfile"]["osProfile"]["adminUsername"] == "admin"
    assert server.request("admin", "POST", "/v1/orders/lease", {}, headers["reader"]).status == 403
    (order,) = call(server, "POST", "/v1/orders/lease", {}, headers["operator"])["orders"]
    assert order["model"] == MODEL_WITH_SECRETS


def test_writing_back_what_was_read_keeps_the_secrets_and_the_machines(server):
    pool(server, "create", "web", "--keep", 1, "--model", json.dumps(MODEL_WITH_SECRETS))
    succeed(server, lease(server))
    read = call(server, "GET", WEB)
    for method in ("PUT", "PATCH"):
        assert error_code(server, method, WEB, read) is None
    pool(server, "scale", "web", "--model", json.dumps(read["properties"]["virtualMachineProfile"]))
    assert lease(server) == []

    extensions = read["properties"]["virtualMachineProfile"]["extensionProfile"]["extensions"]
    patch = {"userData": None, "RUNNER_TOKEN": "new", "extensionProfile": {"extensions": extensions[1:]}}
    call(server, "PATCH", WEB, {"properties": {"virtualMachineProfile": patch}})
    (model,) = [order["model"] for order in lease(server) if order["action"] == "create"]
    assert model == {"osProfile": MODEL_WITH_SECRETS["osProfile"], "RUNNER_TOKEN": "new",
                     "extensionProfile": {"extensions": MODEL_WITH_SECRETS["extensionProfile"]["extensions"][1:]}}


def test_a_secret_in_an_array_stays_with_its_own_element_or_the_change_is_refused(server):
    first, second = {"user": "first", "password": "one"}, {"user": "second", "password": "two"}
    pool(server, "create", "web", "--keep", 1, "--model", json.dumps({"users": [first, second]}))

    def patch(*users):
        return error_code(server, "PATCH", WEB, {"properties": {"virtualMachineProfile": {"users": users}}})

    def built():
        orders = lease(server)
        succeed(server, orders)
        return [order["model"]["users"] for order in orders if order["action"] == "create"]

    assert patch({"user": "second"}, {"user": "first"}, {"user": "third"}) is None
    assert built() == [[second, first, {"user": "third"}]]
    assert patch({"user": "other"}, {"user": "first"}) == "SecretsAmbiguous"
    assert patch({"user": "first"}) is None
    assert built() == [[first]]
    assert patch({"user": "other", "password": "three"}) is None
    assert built() == [[{"user": "other", "password": "three"}]]


def test_a_model_and_a_power_state_that_do_not_go_together_change_nothing(server):
    ephemeral = json.dumps({"storageProfile": {"osDisk": {"diffDiskSettings": {"option": "Local"}}}})
    both = ("--power-state", "Deallocated", "--model", ephemeral, "--admin", server.address["admin"])
    assert "cannot be Deallocated" in run("pool", "create", "web", "--keep", 2, *both).stderr
    assert call(server, "GET", SETS)["value"] == []
    pool(server, "create", "web", "--keep", 2)
    succeed(server, lease(server))
    assert "cannot be Deallocated" in run("pool", "scale", "web", *both).stderr
    assert lease(server) == []
