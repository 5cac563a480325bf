"""What one client does, or what befalls the server, is not held against a client that did nothing wrong."""

import contextlib
import json
import resource
import time

import pytest

from harness import Server, paused, run, wait_until
from native import CHARGES, HEADER, connect, frame, limited_to, read_answer

CAPACITY = 1_000_000_000
PLENTY = limited_to(CAPACITY)
READ_BYTES = 16 * 1024


def allow_open_files(count):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < count:
        pytest.skip(f"the limit on open files is {most}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def receive(connection, count):
    with connection.makefile("rb", buffering=0) as stream:
        parts = b""
        while len(parts) < count and (part := stream.read(count - len(parts))):
            parts += part
        return parts


def checks_ahead_of_a_light_client(io, config, heavy_count):
    """All queue up while the server is stopped, the light one last. Its answer tells how many tokens went before."""
    heavy_frame = frame(1, *["s"] * 100)
    with contextlib.ExitStack() as stack:
        server = Server("--shards", 1, "--config", config, io=io)
        stack.callback(server.stop)
        *heavy, light = (stack.enter_context(connect(server, "native")) for _ in range(heavy_count + 1))
        wait_until(lambda: server.stats()["shards"][0]["connections"] == heavy_count + 1)
        with paused(server.process):
            for connection in heavy:
                connection.setblocking(False)
                assert connection.send(heavy_frame * 640) > 4 * READ_BYTES
            light.sendall(frame(2, "s", cost=0))
        return CAPACITY - read_answer(light.recv(100), HEADER.size).subscription_remaining, len(heavy_frame) / 100


@pytest.mark.parametrize("heavy_count", [1, 200])
def test_a_light_client_waits_for_one_read_of_each_heavy_one(io, tmp_path, heavy_count):
    config = tmp_path / "sluice.toml"
    config.write_text(PLENTY)
    ahead, check_bytes = checks_ahead_of_a_light_client(io, config, heavy_count)
    reads_each = ahead * check_bytes / READ_BYTES / heavy_count
    assert 0 < reads_each <= (1 if io == "epoll" else 1.8)


@pytest.mark.parametrize("shape", [
    "--transport redis --connections 500 --depth 1000 --decisions 1500000",
    "--transport tcp --connections 2500 --depth 1 --batch 800 --decisions 4000000"], ids=["deep", "large"])
def test_clients_that_read_are_not_cut_however_much_they_send(serve, shape):
    allow_open_files(3_500)
    server = serve("--shards", 1, config=PLENTY)
    address = server.address["redis" if "redis" in shape else "native"]
    done = run("load", "--server", address, "--policy", "p", "--keys", 1000, "--json", *shape.split())
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["admitted"] >= int(shape.split()[-1])
    assert server.stats()["shed"] == 0


def test_idle_connections_stay_whatever_they_once_sent(serve):
    allow_open_files(10_000)
    server = serve("--shards", 1, config=PLENTY)
    requests, reply_bytes = frame(1, *["s" * 40] * 200) * 2, 2 * (HEADER.size + 200 * 20)
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(connect(server, "native")) for _ in range(9_000)]
        for connection in held:
            connection.sendall(requests)
        for connection in held:
            assert len(receive(connection, reply_bytes)) == reply_bytes
        stats = server.stats()
        assert (stats["shed"], stats["shards"][0]["connections"]) == (0, 9_000)


def test_a_server_that_was_stopped_reads_before_it_calls_a_request_late(tmp_path):
    """Both loops sit out the same eleven seconds. There are more clients than one turn reads."""
    allow_open_files(2_000)
    config = tmp_path / "sluice.toml"
    config.write_text(PLENTY)
    with contextlib.ExitStack() as stack:
        servers, clients = [], []
        for io in "auto", "epoll":
            servers.append(server := Server("--shards", 1, "--config", config, io=io))
            stack.callback(server.stop)
            for listener in list(CHARGES) * 100:
                request, admission = CHARGES[listener]
                connection = stack.enter_context(connect(server, listener))
                connection.sendall(request + request[:5])
                assert admission in connection.recv(65536)
                clients.append((connection, request[5:], admission))
        with paused(servers[0].process), paused(servers[1].process):
            time.sleep(11)
            for connection, rest, _ in clients:
                connection.sendall(rest)
        for connection, _, admission in clients:
            assert admission in connection.recv(65536)
        assert [server.stats()["shed"] for server in servers] == [0, 0]
