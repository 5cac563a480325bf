"""Plain sockets and native frames, for tests that must control every byte."""

import socket
import struct
import sys

from harness import ROOT

sys.path.append(str(ROOT / "examples"))
from native_client import ANSWER, HEADER, Check, Client, Refused, read_answer, text  # noqa: E402, F401


def limited_to(capacity):
    """A configuration whose policy `p` gains nothing while a test runs."""
    refill = capacity // 30_000 + 1
    return f"""
azure_catalogue = false
[policy.p]
period = "24h"
subscription = {{ refill = {refill}, capacity = {capacity} }}
[[route]]
path = "/t/{{tenant}}/**"
policy = "p"
subscription = "{{tenant}}"
"""


def client_of(server, transport="tcp"):
    client = Client(transport, "127.0.0.1", server.port["native"])
    client.socket.settimeout(2 if client.udp else 60)
    return client


def remaining(server, subscription="s"):
    client = client_of(server)
    with client.socket:
        return client.decide(Check("p", subscription, cost=0))[0].subscription_remaining


def connect(server, listener, kind=socket.SOCK_STREAM, source=None, host="127.0.0.1"):
    connection = socket.socket(socket.AF_INET, kind)
    connection.settimeout(60)
    if source:
        connection.bind((source, 0))
    connection.connect((host, server.port[listener]))
    return connection


def frame(request_id, *subscriptions, cost=1):
    body = b"".join(b"\5" + text("p") + text(name) + text("") + struct.pack("<Q", cost) for name in subscriptions)
    return HEADER.pack(b"SL", 1, 1, HEADER.size + len(body), request_id, len(subscriptions), 0) + body


def read_to_end(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def reply_to(server, listener, request, **options):
    """All that the server sends to a client that says this and no more."""
    with connect(server, listener, **options) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return read_to_end(connection)


# For each decision port: a request that charges subscription `s` once, and bytes that an admission contains.
CHARGES = {
    "native": (frame(1, "s"), HEADER.pack(b"SL", 1, 129, 40, 1, 1, 0) + b"\0"),
    "http": (b"GET /v1/gate/t/s/x HTTP/1.1\r\nHost: localhost\r\n\r\n", b"HTTP/1.1 200"),
    "redis": (b'ADMIT p s ""\r\n', b"+admitted"),
}
