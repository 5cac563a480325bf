"""What RFC 9110 and RFC 9112 ask of both HTTP ports."""

import email.utils
import re
import socket
import time

import pytest

from shop import SHOP

TARGETS = {"http": "/v1/gate/tenants/acme/hat", "admin": "/v1/reload"}
both_ports = pytest.mark.parametrize("port", TARGETS)


@pytest.fixture
def server(serve):
    return serve(config=SHOP)


def statuses(server, port, requests):
    """Of all the responses that come before the server closes the connection."""
    with socket.create_connection(("127.0.0.1", server.port[port]), timeout=5) as connection:
        connection.sendall(requests.encode())
        return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", connection.makefile("rb").read())]


def done_count(server):
    return server.stats()["admitted"] + server.stats()["reloads"]


@both_ports
def test_every_response_has_the_date(server, port):
    for target in [TARGETS[port]] * 3 + ["/absent", "/v1/auth/403", "/v1/admit", "/healthz"]:
        before = int(time.time())
        date = server.request(port, "POST", target).getheader("Date")
        assert date in [email.utils.formatdate(second, usegmt=True)
                        for second in range(before - 1, int(time.time()) + 1)], target


@both_ports
@pytest.mark.parametrize("headers", ["Host: localhost\r\nHost: localhost", "Transfer-Encoding: gzip",
                                     "Transfer-Encoding: chunked, gzip", "Transfer-Encoding: gzip, chunked",
                                     "Transfer-Encoding: chunked\r\nContent-Length: 5"])
def test_a_request_that_can_be_read_in_two_ways_is_refused_and_closed(server, port, headers):
    expected = 501 if port == "admin" and headers.endswith(", chunked") else 400
    assert statuses(server, port, f"POST {TARGETS[port]} HTTP/1.1\r\n{headers}\r\n\r\n0\r\n\r\n") == [expected]
    assert done_count(server) == 0


@both_ports
def test_chunks_in_http_10_close_the_connection(server, port):
    request = f"POST {TARGETS[port]} HTTP/1.0\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
    assert statuses(server, port, request * 2) == [200]
    assert done_count(server) == 1


@both_ports
def test_an_absolute_target_an_empty_line_and_http_10s_expect_are_understood(server, port):
    request = f"\r\nPOST http://localhost:1{TARGETS[port]}?a=b HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 1"
    assert statuses(server, port, request + "\r\n\r\n!") == [200]
    assert done_count(server) == 1


def test_the_host_of_an_absolute_target_is_the_one_that_must_be_trusted(server):
    assert statuses(server, "admin", "POST http://else.example/v1/reload HTTP/1.0\r\nHost: localhost\r\n\r\n") == [403]


def test_a_405_says_what_is_allowed(serve):
    server = serve("--simulate-machines")
    for port, target, allowed in [("http", "/v1/admit", "POST"), ("admin", "/v1/reload", "POST"),
                                  ("admin", "/metrics", "GET, HEAD"), ("admin", "/healthz", "GET, HEAD"),
                                  ("admin", "/v1/pools", "GET, HEAD"), ("admin", "/v1/orders/lease", "POST")]:
        response = server.request(port, "PUT", target)
        assert (response.status, response.getheader("Allow")) == (405, allowed), target
