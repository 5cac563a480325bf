"""Past a limit the refusal is quick and names it; under abuse memory stays flat and a polite client is answered."""

import contextlib
import os
import resource
import select
import socket
import struct
import subprocess

import pytest

from harness import SLUICE, wait_until
from host import assert_nothing_spins
from native import CHARGES, HEADER, Check, Refused, client_of, connect, frame, limited_to, remaining, reply_to

PLENTY = limited_to(1_000_000_000)


def assert_polite_clients_are_answered(server):
    for listener, (request, admission) in CHARGES.items():
        assert admission in reply_to(server, listener, request)
    assert client_of(server, "udp").decide(Check("p", "s"))[0].verdict == "admitted"


def resident_mb(server):
    return server.stats()["resident_bytes"] / 1e6


def connection_count(server):
    return sum(shard["connections"] for shard in server.stats()["shards"])


def gate(path, headers=b""):
    return b"POST /v1/gate/t/%s HTTP/1.1\r\nHost: localhost\r\n%s\r\n" % (path, headers)


def test_each_size_limit_is_named_without_waiting_for_the_rest(serve):
    server = serve(config=limited_to(10))
    for listener, request, limit in [
        ("native", HEADER.pack(b"SL", 1, 1, 65_537, 1, 1, 0), b"65,536"),
        ("native", frame(1, *["s"] * 1025), b"1,024"),
        ("http", gate(b"s/" + b"x" * 8192), b"8192"),
        ("http", gate(b"x" * 513 + b"/x"), b"512"),
        ("http", gate(b"s/x", b"A: " + b"x" * 70_000)[:-2], b"65536"),
        ("http", gate(b"s/x", b"A: b\r\n" * 257), b"256"),
        ("http", gate(b"s/x", b"Content-Length: 67108865\r\n"), b"67108864"),
        ("http", b"POST /v1/admit HTTP/1.1\r\nHost: localhost\r\nContent-Length: 131073\r\n\r\n", b"131072"),
        ("redis", b"*2\r\n$4\r\nECHO\r\n$70000\r\n", b"65536"),
        ("redis", b"x" * 9000, b"8192"),
        ("redis", b'ADMIT p %s ""\r\n' % (b"x" * 513), b"512"),
    ]:
        with connect(server, listener) as connection:
            connection.sendall(request)
            assert limit.replace(b",", b"") in connection.recv(65536).replace(b",", b""), request[:60]
    with pytest.raises(Refused, match="16,000"):
        client_of(server, "udp").decide(*[Check("p", "s", "x" * 500)] * 40)
    assert remaining(server) == 10


def test_the_largest_requests_within_the_limits_are_answered(serve):
    server = serve(config=limited_to(2000))
    assert len(client_of(server).decide(*[Check("p", "s", "x" * 40)] * 1024)) == 1024
    assert client_of(server).decide(Check("p", "x" * 512))[0].verdict == "admitted"
    for request in gate(b"s/x?c=" + b"x" * 8000), gate(b"s/x", b"Content-Length: 3000000\r\n") + b"x" * 3_000_000:
        assert b"HTTP/1.1 200" in reply_to(server, "http", request)
    assert remaining(server) == 2000 - 1026


def test_a_connection_past_the_limit_is_told_so(serve):
    server = serve("--max-connections", 20, config=PLENTY)
    held = [connect(server, "redis") for _ in range(20)]
    wait_until(lambda: connection_count(server) == 20)
    for listener in CHARGES:
        with connect(server, listener) as connection:
            assert b"limit of 20 connections" in connection.recv(65536)
    for connection in held:
        connection.close()
    wait_until(lambda: connection_count(server) == 0)
    assert_polite_clients_are_answered(server)


@pytest.mark.unsanitized
def test_ten_thousand_connections(serve):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < 11_000:
        pytest.skip(f"the limit on open files is {most}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = serve(config=PLENTY)
    before_mb = resident_mb(server)
    with contextlib.ExitStack() as stack:
        held = [(stack.enter_context(connect(server, listener)), *CHARGES[listener])
                for listener in (list(CHARGES) * 3334)[:10_000]]
        for connection, request, _ in held:
            connection.sendall(request)
        for connection, _, admission in held:
            assert admission in connection.recv(65536)
        assert connection_count(server) == 10_000
        assert_polite_clients_are_answered(server)
        assert_nothing_spins(server)
        assert resident_mb(server) - before_mb < 50
    wait_until(lambda: connection_count(server) == 0)


@pytest.mark.unsanitized
def test_clients_that_never_read_take_bounded_memory(serve):
    server = serve("--shards", 1, config=PLENTY)
    before_mb = resident_mb(server)
    echoes = b"*2\r\n$4\r\nECHO\r\n$16000\r\n%s\r\n" % (b"x" * 16_000) * 16
    with contextlib.ExitStack() as stack:
        unsent = {stack.enter_context(connect(server, "redis")): b"" for _ in range(40)}
        sent_bytes = 0
        while ready := select.select([], list(unsent), [], 1)[1]:
            for connection in ready:
                rest = unsent.pop(connection) or echoes
                with contextlib.suppress(ConnectionError):
                    count = connection.send(rest)
                    unsent[connection] = rest[count:]
                    sent_bytes += count
            assert sent_bytes < 2e9, "the server never stops reading"
        assert sent_bytes > 150e6
        assert resident_mb(server) - before_mb < 120
        assert_polite_clients_are_answered(server)
        wait_until(lambda: server.stats()["shed"] > 0)
        wait_until(lambda: "from 127.0.0.1:" in server.log(), 5)
        assert server.log().count("had stalled") == 1
        assert_polite_clients_are_answered(server)
        assert_nothing_spins(server)
    wait_until(lambda: connection_count(server) == 0)


def test_clients_that_trickle_hold_up_nobody(serve):
    server = serve(config=PLENTY)
    slow = [(connect(server, listener), *CHARGES[listener]) for listener in list(CHARGES) * 30]
    for offset in range(max(len(request) for _, request, _ in slow)):
        for connection, request, _ in slow:
            connection.sendall(request[offset:offset + 1])
        if offset % 20 == 5:
            assert_polite_clients_are_answered(server)
    for connection, _, admission in slow:
        with connection:
            assert admission in connection.recv(65536)


def test_clients_that_reset_midway_leave_nothing_behind(serve):
    server = serve(config=PLENTY)
    for number in range(200):
        for listener, (request, _) in CHARGES.items():
            with connect(server, listener) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                connection.sendall((request * 50)[:number * 7])
    assert_polite_clients_are_answered(server)
    wait_until(lambda: connection_count(server) == 0)
    wait_until(lambda: len(os.listdir(f"/proc/{server.process.pid}/fd")) < 40)
    assert_nothing_spins(server)


@pytest.mark.unsanitized
def test_running_out_of_descriptors_passes(serve):
    """The decision ports keep within their share, so idle connections to the admin port use up the rest."""
    server = serve(config=PLENTY, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48)))
    assert "room for only 24 connections" in server.log()
    polite = client_of(server)
    polite.decide(Check("p", "s"))
    request, admission = CHARGES["redis"]
    with contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(connect(server, "admin"))
        wait_until(lambda: len(os.listdir(f"/proc/{server.process.pid}/fd")) == 48)
        waiting = connect(server, "redis")
        waiting.sendall(request)
        assert_nothing_spins(server)
        assert polite.decide(Check("p", "s"))[0].verdict == "admitted"
    with waiting:
        assert admission in waiting.recv(65536)
    assert_polite_clients_are_answered(server)


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_one_client_flooding_does_not_shut_out_another(serve, transport):
    server = serve(config=PLENTY + "[policy.flood]\nresource = { refill = 1, capacity = 1 }\n")
    assert_polite_clients_are_answered(server)  # their bucket is made before the table fills
    command = [SLUICE, "load", "--server", server.address["native"], "--transport", transport, "--policy", "flood",
               "--keys", "10000000", "--depth", "64", "--seconds", "100"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as flood:
        try:
            wait_until(lambda: server.stats()["overloaded"] > 0, 90)
            for _ in range(3):
                assert_polite_clients_are_answered(server)
            assert flood.poll() is None
        finally:
            flood.kill()
    assert server.stats()["buckets_live"] <= 126_000
