"""The gRPC port under clients that flood it, stall or break its rules, and when the server stops."""

import contextlib
import gzip
import http.client
import re
import socket
import ssl
import subprocess
import threading

import pytest

import http2
import rls
from harness import wait_until
from http2 import Connection, call, frame, headers, number_frame, prefixed

LIMIT = 1_000_000_000
RULES = {"shop.yaml": {"domain": "shop", "descriptors": [
    {"key": "account", "rate_limit": {"unit": "day", "requests_per_unit": LIMIT}}]}}
MESSAGE = rls.encode_request(rls.request("shop", "account=acme"))
ACME = prefixed(MESSAGE)
LARGE = prefixed(rls.encode_request(rls.request("shop", *["account=large"] * 128)))


def ids(count, first=1):
    return range(first, first + 2 * count, 2)


def hits_so_far(server):
    """Of the account acme, less the one that it takes to ask."""
    with Connection(server) as client:
        client.send(call(1, ACME))
        return LIMIT - client.remaining(1) - 1


def test_bad_calls_get_their_statuses_and_the_connection_goes_on(serve_rls):
    cases = [
        (prefixed(gzip.compress(MESSAGE), 1), http2.header_block(grpc_encoding="gzip"), 12),
        (prefixed(MESSAGE, 1), http2.CALL_BLOCK, 13),
        (ACME, http2.header_block("/other.Service/Method"), 12),
        (ACME, http2.header_block(content_type="text/plain"), 13),
        (ACME, http2.header_block(padding="a" * 17_000), 8),
        (b"\0\0\1\0\1", http2.CALL_BLOCK, 8),
        (b"", http2.CALL_BLOCK, 12),
        (ACME * 2, http2.CALL_BLOCK, 12),
        (ACME[:-1], http2.CALL_BLOCK, 13),
        (prefixed(b"\xff"), http2.CALL_BLOCK, 13),
        (prefixed(b""), http2.CALL_BLOCK, 2),
    ]
    server = serve_rls(RULES)
    with Connection(server) as client:
        for stream, (body, block, status) in zip(ids(len(cases)), cases):
            client.send(call(stream, body, block))
            assert client.status(stream) == status, client.streams[stream]
        client.send(call(99, ACME))
        assert client.remaining(99) == LIMIT - 1
    assert server.stats()["errors"] == len(cases) - 1  # all but the call of another method


def test_other_protocols_are_told_what_the_port_is(serve_rls):
    server = serve_rls(RULES)
    response = server.request("rls", "POST", "/json", {"domain": "shop"})
    assert response.status == http.client.HTTP_VERSION_NOT_SUPPORTED and b"gRPC" in response.body
    with socket.create_connection(("127.0.0.1", server.port["rls"]), 30) as plain, pytest.raises(ssl.SSLError):
        ssl.create_default_context().wrap_socket(plain, server_hostname="localhost")


FLOODS = {
    "pings": frame(http2.PING, 0, bytes(8)),
    "settings": http2.window_setting(70_000),
    "empty data": frame(http2.DATA, 1),
    "priorities": frame(http2.PRIORITY, 3, b"\0\0\0\1\7"),
    "window updates": number_frame(http2.WINDOW_UPDATE, 0, 1),
    "continuations": frame(http2.CONTINUATION, 1),
}


def test_floods_are_cut_off_and_logged(serve_rls):
    server = serve_rls(RULES, "--shards", 1)
    with Connection(server) as bystander:
        for stream, (name, one) in zip(ids(len(FLOODS)), FLOODS.items()):
            with Connection(server) as client:
                client.send((frame(http2.HEADERS, 1) if name == "continuations" else headers(1)) + one * 50_000)
                bystander.send(call(stream, ACME))
                assert bystander.status(stream) == 0
                client.read_to_end()
                assert client.goaway.error == http2.ENHANCE_YOUR_CALM, name
    assert server.stats()["shed"] == len(FLOODS)
    wait_until(lambda: "flooded the gRPC port" in server.log())


def test_any_number_of_resets_leaves_the_connection_open_and_charges_nothing(serve_rls):
    server = serve_rls(RULES)
    with Connection(server) as client:
        client.send(b"".join(headers(stream) + frame(http2.DATA, stream, ACME)
                             + number_frame(http2.RST_STREAM, stream, http2.CANCEL) for stream in ids(50_000)))
        client.send(call(100_001, ACME))
        assert client.remaining(100_001) == LIMIT - 1


@pytest.mark.unsanitized
def test_clients_that_take_no_responses_hold_bounded_memory(serve_rls):
    server = serve_rls(RULES, "--shards", 1)
    before = server.stats()["resident_bytes"]
    with Connection(server) as shut, Connection(server) as deaf:
        shut.send(http2.window_setting(0) + b"".join(call(stream, LARGE) for stream in ids(3_000)))
        assert shut.status(5_999) == 8 and not shut.streams[1].body
        deaf.socket.settimeout(0.5)
        with pytest.raises(TimeoutError):  # the server has stopped reading it
            for stream in ids(50_000):
                deaf.send(call(stream, LARGE))
        assert hits_so_far(server) == 0
        assert server.stats()["resident_bytes"] - before < 32 << 20


def test_allow_and_max_connections_guard_the_port(serve_rls):
    server = serve_rls(RULES, "--allow", "127.0.0.1", "--max-connections", 1)
    with Connection(server) as first:
        first.synchronize()
        for source, flag in [("127.0.0.2", "--allow"), ("127.0.0.1", "--max-connections")]:
            with Connection(server, source) as other:
                other.read_until(lambda: other.goaway)
                assert other.goaway.last_stream == 0 and flag in other.goaway.cause
        first.send(call(1, ACME))
        assert first.status(1) == 0


@pytest.mark.parametrize("shards", [1, 4])
def test_many_streams_are_counted_exactly_through_reloads(serve_rls, tmp_path, shards):
    server = serve_rls(RULES, "--shards", shards, "--rls-refusals", "free")
    (tmp_path / "body").write_bytes(prefixed(rls.encode_request(rls.request("shop", "account=acme", "account=b"))))
    command = ["h2load", "-n", "40000", "-c", "4", "-m", "1000", "-d", tmp_path / "body", "-H",
               "content-type: application/grpc", f"http://{server.address['rls']}{rls.SHOULD_RATE_LIMIT}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
        while load.poll() is None:
            assert server.request("admin", "POST", "/v1/reload").status == 200
        assert re.search(r" 40000 succeeded, 0 failed", load.stdout.read())
    assert hits_so_far(server) == 40_000


def test_a_stop_tells_watchers_and_refuses_unfinished_calls(serve_rls):
    server = serve_rls(RULES)
    with Connection(server) as client, Connection(server) as shut:
        client.send(call(1, prefixed(b""), http2.header_block(http2.HEALTH_WATCH)) + call(3, ACME) + headers(5))
        shut.send(http2.window_setting(0) + call(1, ACME))
        client.synchronize()
        shut.synchronize()
        server.process.terminate()
        client.read_to_end()
        assert client.last_kind == http2.GOAWAY
        assert (client.goaway.last_stream, client.goaway.error) == (3, http2.NO_ERROR)
        assert client.streams[1].body == prefixed(b"\x08\x01") + prefixed(b"\x08\x02")  # SERVING, NOT_SERVING
        assert (client.status(1), client.status(3), client.streams[5].reset) == (14, 0, http2.REFUSED_STREAM)
        assert server.process.wait(30) == 0  # though neither client has hung up
        shut.read_to_end()
        assert shut.goaway.last_stream == 1


@pytest.mark.parametrize("shards", [1, 4])
def test_a_stop_under_load_answers_exactly_the_calls_that_it_charged(serve_rls, state, shards):
    server = serve_rls(RULES, "--shards", shards, "--state", state)
    room = threading.Semaphore(20)

    def keep_calling(client):
        with contextlib.suppress(OSError):
            for first in range(1, 200_000, 50):
                if not room.acquire(timeout=30) or client.goaway:
                    return
                client.send(b"".join(call(stream, ACME) for stream in ids(25, first)))

    with Connection(server) as client:
        caller = threading.Thread(target=keep_calling, args=[client])
        caller.start()
        for stream in range(49, 2_000, 50):
            client.status(stream)
            room.release()
        room.release(5)
        server.process.terminate()
        client.read_to_end()
        room.release()
        caller.join()
    served = range(1, client.goaway.last_stream + 1, 2)
    assert [stream for stream in sorted(client.streams) if client.streams[stream].body] == list(served)
    assert all(client.status(stream) == 0 for stream in served)
    assert server.process.wait(30) == 0
    assert hits_so_far(serve_rls(RULES, "--shards", shards, "--state", state)) == len(served)


@pytest.mark.unsanitized
@rls.one_loop
def test_the_memory_of_a_burst_goes_back_to_the_system(serve_rls):
    def resident_mb():
        return server.stats()["resident_bytes"] >> 20

    server = serve_rls(RULES, "--shards", 1)
    before_mb = resident_mb()
    unfinished = b"".join(headers(stream) for stream in ids(1000))
    with contextlib.ExitStack() as burst:
        for _ in range(80):
            client = burst.enter_context(Connection(server))
            client.send(unfinished + call(2001, ACME))
            assert client.status(2001) == 0
        assert resident_mb() > before_mb + 30
        with Connection(server) as latest:  # its memory lies above theirs, so that the heap cannot simply shrink
            latest.send(call(1, ACME))
            assert latest.status(1) == 0
            burst.close()
            wait_until(lambda: resident_mb() < before_mb + 15)
