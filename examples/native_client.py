#!/usr/bin/env python3
"""A client for Sluice's native protocol, written from docs/protocol.md with the standard library alone.

    native_client.py udp|tcp HOST PORT POLICY SUBSCRIPTION [RESOURCE]
"""

import random
import socket
import struct
import sys
from typing import NamedTuple, Optional

HEADER = struct.Struct("<2sBBIQHH")
ANSWER = struct.Struct("<BBBxiiQ")
CHECKS, ROUTE, ERROR = 1, 2, 255
HAS_POLICY, HAS_REGION, HAS_COST, IS_REFUND = 1, 2, 4, 8
VERDICTS = ("admitted", "throttled", "too-costly", "overloaded", "error")
UDP_TRIES = 10


class Check(NamedTuple):
    policy: str
    subscription: str
    resource: str = ""
    cost: int = 1
    region: str = ""
    refund: bool = False


class Answer(NamedTuple):
    verdict: str
    refused_by: int
    fault: int
    resource_remaining: int
    subscription_remaining: int
    retry_after_ms: int


class Routed(NamedTuple):
    answer: Answer
    flags: int
    route: str
    policy: str
    subscription: str
    resource: str


class Refused(Exception):
    """The server could not read the frame. The arguments are the error's code and its cause."""


def text(value: str) -> bytes:
    encoded = value.encode()
    return struct.pack("<H", len(encoded)) + encoded


def read_texts(data: bytes) -> list[str]:
    texts = []
    while data:
        end = 2 + int.from_bytes(data[:2], "little")
        texts.append(data[2:end].decode(errors="replace"))
        data = data[end:]
    return texts


def read_answer(data: bytes, offset: int) -> Answer:
    verdict, *rest = ANSWER.unpack_from(data, offset)
    return Answer(VERDICTS[verdict], *rest)


class Client:
    def __init__(self, transport: str, host: str, port: int) -> None:
        self.udp = transport == "udp"
        family, kind, _, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_DGRAM if self.udp else socket.SOCK_STREAM)[0]
        self.socket = socket.socket(family, kind)
        self.socket.settimeout(0.5 if self.udp else 5)
        self.socket.connect(address)
        self.last_id = random.getrandbits(63)

    def close(self) -> None:
        self.socket.close()

    def decide(self, *checks: Check) -> list[Answer]:
        body = b"".join(
            bytes([HAS_POLICY | HAS_REGION | HAS_COST | IS_REFUND * check.refund]) + text(check.policy) +
            text(check.region) + text(check.subscription) + text(check.resource) + struct.pack("<Q", check.cost)
            for check in checks)
        reply = self.exchange(CHECKS, len(checks), body)
        return [read_answer(reply, offset) for offset in range(0, len(reply), ANSWER.size)]

    def route(self, method: str, url: str, headers: Optional[dict[str, str]] = None) -> Routed:
        pairs = [text(name) + text(value) for name, value in (headers or {}).items()]
        reply = self.exchange(ROUTE, 1, b"\0" + text(method) + text(url) + bytes([len(pairs)]) + b"".join(pairs))
        return Routed(read_answer(reply, 0), reply[ANSWER.size], *read_texts(reply[ANSWER.size + 1:]))

    def exchange(self, kind: int, count: int, body: bytes) -> bytes:
        """Sends one frame, and returns the body of its reply."""
        self.last_id += 1
        frame = HEADER.pack(b"SL", 1, kind, HEADER.size + len(body), self.last_id, count, 0) + body
        reply = self.over_udp(frame) if self.udp else self.over_tcp(frame)
        if reply[3] == ERROR:
            code, = struct.unpack_from("<H", reply, HEADER.size)
            raise Refused(code, *read_texts(reply[HEADER.size + 2:]))
        return reply[HEADER.size:]

    def over_udp(self, frame: bytes) -> bytes:
        for _ in range(UDP_TRIES):
            self.socket.send(frame)  # the same bytes from the same socket are charged once
            try:
                while True:
                    reply = self.socket.recv(65536)
                    if HEADER.unpack_from(reply)[4] == self.last_id:
                        return reply
            except socket.timeout:
                continue
        raise TimeoutError("the server did not answer")

    def over_tcp(self, frame: bytes) -> bytes:
        self.socket.sendall(frame)
        header = self.receive(HEADER.size)
        return header + self.receive(HEADER.unpack(header)[3] - HEADER.size)

    def receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            more = self.socket.recv(size - len(data))
            if not more:
                raise ConnectionError("the server hung up")
            data += more
        return data


def main(arguments: list[str]) -> int:
    if len(arguments) not in (5, 6):
        print(__doc__, file=sys.stderr)
        return 2
    transport, host, port, policy, subscription = arguments[:5]
    answer, = Client(transport, host, int(port)).decide(Check(policy, subscription, "".join(arguments[5:])))
    print(answer)
    return {"admitted": 0, "error": 2}.get(answer.verdict, 1)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
