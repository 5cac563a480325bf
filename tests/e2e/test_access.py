"""Who may reach the decision ports. Other addresses of 127.0.0.0/8 play the strangers."""

import socket

import pytest

from harness import refusal_to_serve, wait_until
from native import CHARGES, Check, client_of, connect, frame, limited_to, read_to_end, remaining, reply_to

ALLOWED = ("--allow", "127.0.0.1", "--allow", "127.0.1.0/25")


@pytest.mark.parametrize("flags, cure", [
    (("--bind", "0.0.0.0"), "--allow"),
    (("--bind", "::"), "--allow"),
    (("--admin-bind", "0.0.0.0"), "token"),
    (("--admin-bind", "0.0.0.0", "--allow", "127.0.0.1"), "token"),
    (("--allow", "10.0.0.0/33"), "10.0.0.0/8"),
    (("--allow", "everyone"), "10.0.0.0/8"),
    (("--allow", ""), "10.0.0.0/8"),
])
def test_an_unguarded_port_is_refused(flags, cure):
    assert cure in refusal_to_serve(*flags)


def test_every_port_is_on_loopback_by_default(serve):
    server = serve()
    assert [address.rsplit(":")[0] for address in server.address.values()] == ["127.0.0.1"] * 4
    for listener in server.port:
        with pytest.raises(ConnectionRefusedError):
            connect(server, listener, host="127.0.0.2")


def test_the_bucket_files_hold_no_names(serve, tmp_path):
    config = limited_to(10) + "[policy.q]\nresource = { refill = 1, capacity = 1 }\n"
    server = serve("--state", tmp_path / "state", config=config)
    checks = Check("p", "secret-tenant", region="secret-region"), Check("q", "secret-tenant", "secret-resource")
    assert [answer.verdict for answer in client_of(server).decide(*checks)] == ["admitted"] * 2
    server.stop()
    files = list((tmp_path / "state").glob("buckets*"))
    assert files and [path.name for path in files if b"secret-" in path.read_bytes()] == []


def test_the_file_cannot_open_a_port_unguarded_either(tmp_path):
    (tmp_path / "open.toml").write_text('[server]\nbind = "0.0.0.0"\n')
    assert "--allow" in refusal_to_serve("--config", tmp_path / "open.toml")


@pytest.mark.parametrize("bind", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_strangers_are_turned_away_and_charge_nothing(serve, bind):
    server = serve("--bind", bind, *ALLOWED, config=limited_to(10))
    for listener, (request, admission) in CHARGES.items():
        for stranger in ("127.0.0.2", "127.0.1.128"):
            with connect(server, listener, source=stranger) as connection:
                connection.sendall(request)
                assert b"--allow" in connection.recv(65536)
        assert admission in reply_to(server, listener, request, source="127.0.1.127")
    assert remaining(server) == 7


def test_udp_answers_no_stranger(serve):
    server = serve("--shards", 1, *ALLOWED, config=limited_to(10))
    with connect(server, "native", socket.SOCK_DGRAM, "127.0.0.2") as stranger:
        stranger.send(frame(1, "s"))
        stranger.send(b"not a frame, but long enough to be refused")
        wait_until(lambda: server.stats()["shed"] == 2)
        with connect(server, "native", socket.SOCK_DGRAM, "127.0.1.1") as friend:
            friend.send(frame(1, "s"))
            assert CHARGES["native"][1] in friend.recv(65536)
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.recv(65536)
    assert remaining(server) == 9


@pytest.mark.parametrize("bind", ["0.0.0.0", "::"])
def test_a_wildcard_port_replies_from_the_address_that_was_asked(serve, bind):
    server = serve("--bind", bind, *ALLOWED, config=limited_to(10))
    with connect(server, "native", socket.SOCK_DGRAM, "127.0.0.1", host="127.0.0.9") as client:
        client.send(frame(1, "s"))
        assert CHARGES["native"][1] in client.recv(65536)


def test_a_web_page_can_drive_neither_the_json_route_nor_the_redis_port(serve):
    server = serve("--allowed-host", "limiter.test", config=limited_to(10))
    check = {"policy": "p", "subscription": "s"}
    for headers, status in [({"Origin": "https://page.test"}, 403), ({"Host": "page.test"}, 403),
                            ({"Host": "limiter.test"}, 200)]:
        assert server.request("http", "POST", "/v1/admit", check, headers).status == status
    with connect(server, "redis") as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 14\r\n\r\n" + CHARGES["redis"][0])
        assert b"admitted" not in read_to_end(connection)
    assert remaining(server) == 9
