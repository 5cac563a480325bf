"""Datagrams that travel together, by GSO and GRO, are each answered as if they had come alone."""

import socket
import struct

import pytest

from native import HEADER, connect, frame, limited_to, remaining

UDP_SEGMENT = 103


def send_joined(client, datagrams):
    client.sendmsg([b"".join(datagrams)], [(socket.SOL_UDP, UDP_SEGMENT, struct.pack("=H", len(datagrams[0])))])


def header_of(reply):
    _, _, kind, length, request_id, count, _ = HEADER.unpack_from(reply)
    assert length == len(reply)
    return request_id, kind, count


def test_each_is_charged_once_however_often_it_is_sent(serve):
    server = serve(config=limited_to(100_000))
    with connect(server, "native", socket.SOCK_DGRAM) as client:
        for first in range(0, 20_000, 20):
            # The last of a run may be shorter.
            datagrams = [*(frame(first + at, "s", "s") for at in range(19)), frame(first + 19, "s")]
            send_joined(client, datagrams)
            replies = [client.recv(65536) for _ in datagrams]
            assert [header_of(reply) for reply in replies] == [(first + at, 129, 2 - at // 19) for at in range(20)]
            client.send(datagrams[3])
            send_joined(client, datagrams[5:])
            assert [client.recv(65536) for _ in range(16)] == [replies[3], *replies[5:]]
    assert remaining(server) == 100_000 - 39_000


def test_a_run_may_hold_more_checks_than_a_batch(serve):
    server = serve(config=limited_to(100_000))
    with connect(server, "native", socket.SOCK_DGRAM) as client:
        send_joined(client, [frame(at, *["s"] * 60) for at in range(50)])
        assert [header_of(client.recv(65536)) for _ in range(50)] == [(at, 129, 60) for at in range(50)]
    assert remaining(server) == 100_000 - 3000


def test_a_bad_datagram_spoils_none_beside_it(serve):
    server = serve(config=limited_to(10))
    with connect(server, "native", socket.SOCK_DGRAM) as client:
        size = len(frame(1, "s"))
        send_joined(client, [frame(1, "s"), frame(2, "s", "s")[:size], frame(3, "s"), b"short"])
        assert [header_of(client.recv(65536))[:2] for _ in range(3)] == [(1, 129), (2, 255), (3, 129)]
    assert remaining(server) == 8


@pytest.mark.parametrize("bind", ["0.0.0.0", "::"])
def test_the_replies_come_from_the_address_that_was_asked(serve, bind):
    server = serve("--bind", bind, "--allow", "127.0.0.0/8", config=limited_to(10))
    with connect(server, "native", socket.SOCK_DGRAM, "127.0.0.1", host="127.0.0.9") as client:
        send_joined(client, [frame(at, "s") for at in range(5)])
        assert [header_of(client.recv(65536)) for _ in range(5)] == [(at, 129, 1) for at in range(5)]
