"""The admin port beside clients that do not read, a lack of memory, a stuck worker and a stopped process."""

import contextlib
import ctypes
import json
import os
import re
import resource
import select
import socket
import time
from pathlib import Path

import pytest

from harness import Server, paused, wait_until
from shop import SHOP

SET = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/web"
LIST = f"GET {SET}/virtualMachines HTTP/1.0\r\n\r\n".encode()
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_FOR_THREADS = 17, 0x4206, 0x4207, 0x40000000


@contextlib.contextmanager
def started(*flags):
    """The admin port is the same on both back ends."""
    server = Server(*flags, io="auto")
    try:
        yield server
    finally:
        server.stop()


@pytest.fixture
def large(tmp_path):
    """A server with a scale set of 100,000 instances, and no provisioner."""
    (tmp_path / "sluice.toml").write_text(SHOP)
    with started("--state", tmp_path / "state", "--config", tmp_path / "sluice.toml") as server:
        assert server.request("admin", "PUT", SET, {"location": "here", "sku": {"capacity": 100_000}}).status == 201
        yield server


def connect(server, request):
    connection = socket.create_connection(("127.0.0.1", server.port["admin"]), timeout=60)
    connection.sendall(request)
    return connection


def memory_mb(server, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1024


def unsent_mb(server):
    """What the kernel holds for the admin port's clients."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return sum(int(row[4].split(":")[0], 16) for row in rows if row[1].endswith(f":{server.port['admin']:04X}")) / 2**20


def decides(server, tenant):
    return server.request("http", "GET", f"/v1/gate/tenants/{tenant}/hat").status == 200


@pytest.mark.unsanitized
def test_forty_clients_that_do_not_read_take_bounded_memory_and_do_not_hold_up_the_metrics(large):
    before_mb = memory_mb(large, "VmRSS")
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(connect(large, LIST)) for _ in range(40)]

        def answered_count():
            return len(select.select(crowd, [], [], 0)[0])

        assert large.request("admin", "GET", "/metrics").status == 200
        assert answered_count() < 30
        most_mb = 0
        while answered_count() < 40:
            most_mb = max(most_mb, memory_mb(large, "VmRSS") + unsent_mb(large) - before_mb)
            time.sleep(0.02)
        assert most_mb < 70
        assert json.loads(large.request("admin", "GET", SET + "/virtualMachines").body)["value"]
    assert decides(large, "acme")


@pytest.mark.unsanitized
def test_out_of_memory_on_the_admin_side_decisions_go_on(large):
    assert decides(large, "first")
    limits = resource.prlimit(large.process.pid, resource.RLIMIT_DATA)
    resource.prlimit(large.process.pid, resource.RLIMIT_DATA, (int(memory_mb(large, "VmData") + 2) << 20, limits[1]))
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(connect(large, LIST)) for _ in range(40)]
        wait_until(lambda: len(select.select(crowd, [], [], 0)[0]) == 40)
    assert decides(large, "second") and "out of memory" in large.log()
    resource.prlimit(large.process.pid, resource.RLIMIT_DATA, limits)
    assert large.stats()["admitted"] == 2


@contextlib.contextmanager
def frozen(thread_id):
    """Holds one thread still, as a page fault on a frozen disk does."""
    def ptrace(request):
        return ctypes.CDLL(None).ptrace(ctypes.c_long(request), ctypes.c_long(thread_id), None, None)

    if ptrace(PTRACE_SEIZE) != 0:
        pytest.skip("ptrace is not allowed here")
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(thread_id, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


@pytest.mark.parametrize("worker", [0, 1])
def test_health_fails_while_any_worker_is_stuck(serve, worker):
    server = serve()

    def health():
        return server.request("admin", "GET", "/healthz")

    thread, = [task for task in Path(f"/proc/{server.process.pid}/task").iterdir()
               if (task / "comm").read_text() == f"sluice-shard-{worker}\n"]
    assert health().status == 200
    with frozen(int(thread.name)), connect(server, b"GET /metrics HTTP/1.0\r\n\r\n"):  # which the worker holds up
        wait_until(lambda: health().status == 503, 5)
        assert json.loads(health().body)["error"]["code"] == "WorkerStuck"
    wait_until(lambda: health().status == 200)


@pytest.mark.parametrize("path", ["/healthz", "/v1/stats", "/v1/pools"])
def test_a_half_closed_connection_is_closed_after_its_reply(path):
    with started("--simulate-machines") as server:
        for _ in range(20):
            with connect(server, f"GET {path} HTTP/1.1\r\n\r\n".encode()) as connection:
                connection.shutdown(socket.SHUT_WR)
                connection.settimeout(5)
                assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")


def test_a_half_close_that_arrives_with_its_request_closes_a_connection_in_use():
    with started() as server, connect(server, b"GET /healthz HTTP/1.1\r\n\r\n") as connection:
        connection.settimeout(5)
        assert connection.recv(12) == b"HTTP/1.1 200"
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)  # so that both leave in one segment
        connection.sendall(b"GET /v1/stats HTTP/1.1\r\n\r\n")
        connection.shutdown(socket.SHUT_WR)
        assert b"buckets_live" in connection.makefile("rb").read()


def test_requests_that_arrived_while_the_server_was_stopped_are_not_late():
    body = b" " * 20_000
    with started() as server, contextlib.ExitStack() as stack:
        head = b"POST /v1/reload HTTP/1.0\r\nContent-Length: %d\r\n\r\n" % len(body)
        clients = [stack.enter_context(connect(server, head)) for _ in range(20)]
        server.stats()
        with paused(server.process):
            for client in clients:
                client.sendall(body)
            time.sleep(10.3)  # the limit is on real time
        assert [client.recv(12) for client in clients] == [b"HTTP/1.1 200"] * 20
