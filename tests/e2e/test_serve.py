"""Starting, stopping, and input that is not what it should be."""

import random
import signal
import socket

import pytest

from harness import PORT_FLAGS, lasting_ports, refusal_to_serve
from host import wall_clock_from
from native import (CHARGES, HEADER, Check, Client, client_of, connect, frame, limited_to, read_to_end, remaining,
                    reply_to)


def error_code_of(reply):
    assert reply[3] == 255
    return reply[HEADER.size]


def test_the_banner_says_how_to_reach_it(serve):
    server = serve("--buckets", 1_000_000, "--resp-port", "off")
    assert "1,000,000 buckets in 21 MB" in server.banner
    assert set(server.port) == {"native", "http", "admin"}
    address = server.address["native"]
    assert f"Try: sluice check UpdateVM my-subscription my-resource --server {address}" in server.banner


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_ipv6(serve, transport):
    server = serve("--bind", "::1")
    answer, = Client(transport, "::1", server.port["native"]).decide(Check("UpdateVM", "s", "vm"))
    assert (answer.resource_remaining, answer.subscription_remaining) == (11, 1499)


@pytest.mark.parametrize("shards", [1, 2])
def test_a_second_sluice_cannot_share_a_port(serve, shards):
    server = serve("--shards", shards)
    for listener, flag in PORT_FLAGS.items():
        message = refusal_to_serve(flag, server.port[listener], "--shards", 2)
        assert f"{server.address[listener]} is in use" in message and flag in message


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_a_port_that_another_program_offers_to_share_is_in_use(kind):
    with socket.socket(socket.AF_INET, kind) as other:
        other.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        other.bind(("127.0.0.1", 0))
        assert "is in use" in refusal_to_serve("--port", other.getsockname()[1])


@pytest.mark.parametrize("flag, value, cause", [
    ("--buckets", 1_000_000_000_000, "memory"),
    ("--buckets", 0, "--buckets"),
    ("--buckets", -1, "--buckets"),
    ("--shards", 0, "--shards"),
    ("--shards", 2 ** 32 + 1, "--shards"),
    ("--time-scale", 0, "--time-scale"),
    ("--port", 65536, "--port"),
    ("--http-port", "eighty", "--http-port"),
    ("--config", "/nonexistent/sluice.toml", "/nonexistent/sluice.toml"),
])
def test_a_bad_flag_is_named(flag, value, cause):
    assert cause in refusal_to_serve(flag, value)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_cleanly_with_clients_connected_and_frees_its_ports(serve, stop):
    flags = lasting_ports()
    server = serve(*flags, config=limited_to(10))
    connections = [connect(server, listener) for listener in CHARGES]
    for connection, (request, admission) in zip(connections, CHARGES.values()):
        connection.sendall(request + request[:5])
        assert admission in connection.recv(65536)
    server.process.send_signal(stop)
    assert server.process.wait(60) == 0
    for connection in connections:
        assert read_to_end(connection) == b""
    assert serve(*flags).port == server.port


def test_malformed_frames_are_named_and_charge_nothing(serve):
    server = serve(config=limited_to(10))
    good = frame(1, "s", "s")

    def with_byte(offset, value):
        return good[:offset] + bytes([value]) + good[offset + 1:]

    # The frame, the error's code, and whether a stream goes on.
    cases = [(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n", 1, False), (with_byte(2, 9), 2, False),
             (with_byte(4, 19), 3, False), (with_byte(7, 1), 3, False), (with_byte(3, 77), 4, True),
             (with_byte(16, 3), 4, True), (with_byte(16, 1), 4, True), (with_byte(20, 0x85), 4, True),
             (with_byte(22, 0xFF), 4, True)]
    with connect(server, "native", socket.SOCK_DGRAM) as udp:
        for bad, code, goes_on in cases:
            udp.send(bad)
            assert error_code_of(udp.recv(65536)) == code
            replies = reply_to(server, "native", bad + frame(2, "s", cost=0))
            assert error_code_of(replies) == code
            assert (len(replies) > HEADER.unpack_from(replies)[3]) == goes_on
    assert remaining(server) == 10
    assert server.stats()["errors"] == 2 * len(cases)


def test_noise_on_every_port_takes_nothing_down(serve):
    server = serve(config=limited_to(10))
    generator = random.Random(1)
    with connect(server, "native", socket.SOCK_DGRAM) as udp:
        for size in (0, 1, 19, 20, 1400, 16_001, 65_000):
            udp.send(generator.randbytes(size))
    for listener, (request, _) in CHARGES.items():
        for _ in range(30):
            noise = generator.randbytes(generator.randrange(3000))
            reply_to(server, listener, request[:generator.randrange(5)] + noise)
    assert client_of(server, "udp").decide(Check("p", "s"))[0].subscription_remaining == 9


@pytest.mark.unsanitized
def test_a_step_of_the_wall_clock_changes_nothing(serve, tmp_path):
    offset = tmp_path / "offset"
    offset.write_text("+0")
    server = serve(config=limited_to(1).replace("24h", "30m"), env=wall_clock_from(offset))
    client = client_of(server)
    client.decide(Check("p", "s"))
    for step in ("+1h", "-1h"):
        offset.write_text(step)
        assert 20 * 60_000 < client.decide(Check("p", "s"))[0].retry_after_ms <= 30 * 60_000
        assert server.request("admin", "POST", "/v1/reload").status == 200
    hours = {line.split(":")[0] for line in server.log().splitlines() if "reloaded" in line}
    assert len(hours) == 2  # it did see the steps
