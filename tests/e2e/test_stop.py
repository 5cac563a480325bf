"""SIGTERM: /readyz fails, the requests under way are finished, and then the server closes."""

import concurrent.futures
import http.client
import json
import os
import signal
import socket
import threading

import pytest

from harness import Server, pause, wait_until
from native import CHARGES, connect, limited_to, read_to_end, remaining

CAPACITY = 10_000_000
CONFIG = limited_to(CAPACITY)
STATS = b"GET /v1/stats HTTP/1.1\r\nHost: localhost\r\n\r\n"
REQUESTS = {**CHARGES, "admin": (STATS, b"HTTP/1.1 200")}


def begin_stop(server):
    server.process.terminate()
    wait_until(lambda: server.request("admin", "GET", "/readyz").status == 503)


def half_a_request(server, listener):
    """A connection that has sent all but the last byte of a request, and that byte."""
    request = REQUESTS[listener][0]
    connection = connect(server, listener)
    connection.sendall(request[:-1])
    return connection, request[-1:]


def test_readyz_needs_no_token_and_fails_from_the_signal_on(serve, tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(30)
        server = serve("--operator-token-file", tmp_path / "token", config=CONFIG,
                       env={**os.environ, "NOTIFY_SOCKET": str(tmp_path / "notify")})
        assert [server.request("admin", method, "/readyz").status for method in ("GET", "HEAD")] == [200, 200]
        token = {"Authorization": "Bearer 0123456789abcdef"}
        assert server.request("admin", "POST", "/readyz", headers=token).status == 405
        held, _ = half_a_request(server, "http")
        with held:
            begin_stop(server)
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"STOPPING=1"]
            error = json.loads(server.request("admin", "GET", "/readyz").body)["error"]
            assert error == {"code": "NotReady", "message": "the server is stopping"}
            assert server.request("admin", "GET", "/healthz").status == 200
            assert server.request("admin", "GET", "/v1/stats", headers=token).status == 200
            late = server.request("http", "GET", "/v1/gate/t/s/x")
            assert (late.status, late.getheader("Connection")) == (200, "close")
    assert server.process.wait(30) == 0


@pytest.mark.parametrize("listener", REQUESTS)
def test_a_half_received_request_is_finished_after_an_idle_client_is_closed(serve, listener):
    server = serve(config=CONFIG)
    with connect(server, "redis") as idle:
        connection, rest = half_a_request(server, listener)
        begin_stop(server)
        assert read_to_end(idle) == b""
        assert server.request("admin", "GET", "/readyz").status == 503
        with connection:
            connection.sendall(rest)
            reply = read_to_end(connection)
        assert REQUESTS[listener][1] in reply
        assert (b"Connection: close" in reply) == (listener in ("http", "admin"))
        assert server.process.wait(30) == 0  # though the idle client has not hung up
    assert "cut off" not in server.log()


def test_an_open_transaction_is_finished(serve):
    server = serve(config=CONFIG)
    with connect(server, "redis") as client:
        client.sendall(b"MULTI\r\n")
        assert client.recv(99) == b"+OK\r\n"
        with connect(server, "redis") as idle:
            begin_stop(server)
            assert read_to_end(idle) == b""
        client.sendall(CHARGES["redis"][0] + b"EXEC\r\n")
        assert b"+admitted" in read_to_end(client)


def test_pipelines_that_wait_in_the_accept_queue_are_answered_whole(serve):
    server = serve(config=CONFIG)
    pause(server.process)
    clients = [(connect(server, name), name) for name in REQUESTS for _ in range(20)]
    counts = {"native": 600, "http": 600, "redis": 600, "admin": 3}
    for client, name in clients:
        client.sendall(REQUESTS[name][0] * counts[name])
    server.process.terminate()
    server.process.send_signal(signal.SIGCONT)
    for client, name in clients:
        with client:
            assert read_to_end(client).count(REQUESTS[name][1]) == counts[name], name
    assert server.process.wait(30) == 0


def test_replies_that_are_not_sent_yet_are_delivered(serve):
    count = 300_000  # their replies are more than the sockets hold
    server = serve(config=CONFIG)
    with connect(server, "redis") as client, connect(server, "redis") as idle:
        sender = threading.Thread(target=client.sendall, args=[CHARGES["redis"][0] * count])
        sender.start()
        wait_until(lambda: server.stats()["admitted"] > count // 10)
        begin_stop(server)
        assert read_to_end(idle) == b""
        assert read_to_end(client).count(b"+admitted") == count
        sender.join()


def ask_until_closed(server, listener):
    """Sends one request after another on one connection, and counts the admissions. A reset raises."""
    request, admission = CHARGES[listener]
    with connect(server, listener) as client:
        for count in range(CAPACITY):
            client.sendall(request)
            if not (reply := client.recv(4096)):
                return count
            assert admission in reply


def ask_until_refused(server):
    """A keep-alive client that connects again when it is told to. Any failure but a refused connection raises."""
    client = http.client.HTTPConnection(server.address["http"], timeout=60)
    for count in range(CAPACITY):
        try:
            client.request("GET", "/v1/gate/t/s/x")
        except ConnectionRefusedError:
            return count
        response = client.getresponse()
        response.read()
        assert response.status == 200


def test_busy_clients_get_an_answer_for_every_charge_and_are_never_reset(serve, state):
    server = serve("--state", state, config=CONFIG)
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        clients = [pool.submit(ask_until_closed, server, name) for name in ("native", "redis")]
        clients += [pool.submit(ask_until_refused, server) for _ in range(4)]
        try:
            wait_until(lambda: server.stats()["admitted"] > 500)
        finally:
            server.process.terminate()
        answered = sum(client.result() for client in clients)
    assert server.process.wait(30) == 0 and "cut off" not in server.log()
    assert remaining(serve("--state", state, config=CONFIG)) == CAPACITY - answered


def test_a_second_signal_cuts_the_drain_short(serve):
    server = serve(config=CONFIG)
    connection, _ = half_a_request(server, "admin")
    with connection:
        assert server.request("admin", "GET", "/readyz").status == 200  # so the earlier connection has been accepted
        begin_stop(server)
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
    assert "cut off" not in server.log()


def test_clients_that_never_finish_hold_up_the_stop_only_until_its_limit():
    server = Server(io="epoll")
    try:
        with half_a_request(server, "admin")[0], half_a_request(server, "native")[0] as native:
            begin_stop(server)
            assert read_to_end(native) == b""
            assert server.process.wait(30) == 0
        assert "have not finished within 5 seconds" in server.log()
    finally:
        server.stop()
