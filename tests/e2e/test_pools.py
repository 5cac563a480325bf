"""Standby pools in the real server, through the command and the routes."""

import concurrent.futures
import json
import os
import resource
import signal
import sqlite3
import subprocess
import urllib.request
from pathlib import Path

import pytest

from harness import ROOT, SLUICE, free_port, run, wait_until

EXAMPLE = ROOT / "examples/process_provisioner.py"
WEB = "/subscriptions/default/resourceGroups/default/providers/Microsoft.Compute/virtualMachineScaleSets/web"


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


def attempt(server, *arguments):
    return run("pool", *arguments, "--admin", server.address["admin"])


def pool(server, *arguments):
    done = attempt(server, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def call(server, method, path, body=None, headers=None):
    return json.loads(server.request("admin", method, path, body, headers).body)


def view(server):
    return call(server, "GET", "/v1/pools")["value"][0]["runtimeView"]["properties"]


def lease(server, count=10_000):
    return call(server, "POST", "/v1/orders/lease", {"max": count})["orders"]


def succeed(server, orders):
    for order in orders:
        assert call(server, "POST", f"/v1/orders/{order['id']}/result", {"ok": True}) == {"first": True}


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
