#!/usr/bin/env python3
"""A client for Sluice's native protocol, written from docs/protocol.md with the standard library alone.

    native_client.py udp|tcp HOST PORT POLICY SUBSCRIPTION [RESOURCE]
"""

import io
import random
import socket
import struct
import sys
from typing import NamedTuple, Optional

HEADER = struct.Struct("<2sBBIQHH")
ANSWER = struct.Struct("<BBBxiiQ")
LONG_ANSWER = struct.Struct("<BBBxIqqQQ")
CHECKS, ROUTE, LONG_CHECKS, LONG_ROUTE, ERROR = 1, 2, 3, 4, 255
CHARGE, REFUND, SETTLE, ACQUIRE, RELEASE, RENEW = range(6)
HAS_POLICY, HAS_REGION, HAS_COST, IS_REFUND = 1, 2, 4, 8
VERDICTS = ("admitted", "throttled", "too-costly", "overloaded", "error", "blocked")
GRAVEST_FIRST = ("error", "blocked", "too-costly", "throttled", "overloaded", "admitted")
UDP_TRIES = 10
NO_LEADER = 6  # a fault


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
    hold_id: int = 0
    hold_ends_in_ms: int = 0


class Group(NamedTuple):
    verdict: str
    retry_after_ms: int
    answers: list[Answer]


class Routed(NamedTuple):
    answer: Answer
    flags: int
    route: str
    policy: str
    subscription: str
    resource: str


class Limit(NamedTuple):
    answer: Answer
    flags: int
    policy: str
    subscription: str
    resource: str


class RoutedGroup(NamedTuple):
    verdict: str
    route: str
    limits: list[Limit]


class Refused(Exception):
    """The server could not read the frame. The arguments are the error's code and its cause."""


def text(value: str) -> bytes:
    encoded = value.encode()
    return struct.pack("<H", len(encoded)) + encoded


def read_text(data: io.BytesIO) -> str:
    return data.read(int.from_bytes(data.read(2), "little")).decode(errors="replace")


def check_bytes(check: Check, flags: int = 0) -> bytes:
    return (bytes([HAS_POLICY | HAS_REGION | HAS_COST | flags]) + text(check.policy) + text(check.region) +
            text(check.subscription) + text(check.resource) + struct.pack("<Q", check.cost))


def request_bytes(method: str, url: str, headers: Optional[dict[str, str]]) -> bytes:
    pairs = [text(name) + text(value) for name, value in (headers or {}).items()]
    return b"\0" + text(method) + text(url) + bytes([len(pairs)]) + b"".join(pairs)


def read_long_answer(data: io.BytesIO) -> Answer:
    verdict, refused_by, fault, ends_in_ms, resource, subscription, wait_ms, hold_id = LONG_ANSWER.unpack(
        data.read(LONG_ANSWER.size))
    return Answer(VERDICTS[verdict], refused_by, fault, resource, subscription, wait_ms, hold_id, ends_in_ms)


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
        """Independent checks, in a short frame."""
        body = b"".join(check_bytes(check, IS_REFUND * check.refund) for check in checks)
        reply = self.exchange(CHECKS, len(checks), body)
        return [read_answer(reply, offset) for offset in range(0, len(reply), ANSWER.size)]

    def decide_all(self, *checks: Check) -> Group:
        """Checks that are admitted together or not at all."""
        answers = self.exchange_long(*(
            bytes([REFUND if check.refund else CHARGE, 0 if at else len(checks), 0]) + check_bytes(check)
            for at, check in enumerate(checks)))
        deciding = min(answers, key=lambda answer: (GRAVEST_FIRST.index(answer.verdict), -answer.retry_after_ms))
        return Group(deciding.verdict, deciding.retry_after_ms, answers)

    def settle(self, check: Check) -> Answer:
        return self.exchange_long(bytes([SETTLE, 0, 0]) + check_bytes(check))[0]

    def acquire(self, check: Check) -> Answer:
        return self.exchange_long(bytes([ACQUIRE, 0, 0]) + check_bytes(check))[0]

    def renew(self, hold_id: int) -> bool:
        return self.was_held(RENEW, hold_id)

    def release(self, hold_id: int) -> bool:
        return self.was_held(RELEASE, hold_id)

    def was_held(self, operation: int, hold_id: int) -> bool:
        answer = self.exchange_long(struct.pack("<BxxQ", operation, hold_id))[0]
        if answer.fault == NO_LEADER:
            raise ConnectionError("the node cannot reach a leader")
        return answer.verdict == "admitted"

    def route(self, method: str, url: str, headers: Optional[dict[str, str]] = None) -> Routed:
        """Charges all of the route's limits, and describes the one that matters most."""
        reply = self.exchange(ROUTE, 1, request_bytes(method, url, headers))
        texts = io.BytesIO(reply[ANSWER.size + 1:])
        return Routed(read_answer(reply, 0), reply[ANSWER.size], *(read_text(texts) for _ in range(4)))

    def route_all(self, method: str, url: str, headers: Optional[dict[str, str]] = None, client: str = "",
                  host: str = "") -> RoutedGroup:
        """The same, and describes them all."""
        body = text(client) + text(host) + request_bytes(method, url, headers)
        reply = io.BytesIO(self.exchange(LONG_ROUTE, 1, body))
        routed = RoutedGroup(VERDICTS[reply.read(3)[0]], read_text(reply), [])
        while reply.tell() < len(reply.getvalue()):
            answer, flags = read_long_answer(reply), reply.read(1)[0]
            routed.limits.append(Limit(answer, flags, *(read_text(reply) for _ in range(3))))
        return routed

    def exchange_long(self, *checks: bytes) -> list[Answer]:
        reply = io.BytesIO(self.exchange(LONG_CHECKS, len(checks), b"".join(checks)))
        return [read_long_answer(reply) for _ in checks]

    def exchange(self, kind: int, count: int, body: bytes) -> bytes:
        """Sends one frame, and returns the body of its reply."""
        self.last_id += 1
        frame = HEADER.pack(b"SL", 1, kind, HEADER.size + len(body), self.last_id, count, 0) + body
        reply = self.over_udp(frame) if self.udp else self.over_tcp(frame)
        if reply[3] == ERROR:
            code, = struct.unpack_from("<H", reply, HEADER.size)
            raise Refused(code, read_text(io.BytesIO(reply[HEADER.size + 2:])))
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
