"""`sluice pool provision`: the programs that it runs, and the leases that it keeps."""

import urllib.request
from pathlib import Path

import pytest

from harness import free_port, paused, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from pools import attempt, call, lease, pool, succeed, view
from provisioners import EXAMPLE, machine_processes


@pytest.fixture
def server(serve, tmp_path):
    return serve("--state", tmp_path / "state")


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
    with paused(provisioner):
        (order,) = call(server, "POST", "/v1/orders/lease", {"waitSeconds": 30})["orders"]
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
