"""A gRPC client that writes HTTP/2 frames itself, so that it can break the rules."""

import collections
import socket
import struct
import types

import hpack

import rls

DATA, HEADERS, PRIORITY, RST_STREAM, SETTINGS, _, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = range(10)
END_STREAM, END_HEADERS = 1, 4
NO_ERROR, REFUSED_STREAM, CANCEL, ENHANCE_YOUR_CALM = 0, 7, 8, 11
INITIAL_WINDOW_SIZE = 4
HEALTH_WATCH = "/grpc.health.v1.Health/Watch"


def frame(kind, stream=0, payload=b"", flags=0):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def number_frame(kind, stream, number):
    return frame(kind, stream, struct.pack(">I", number))


def window_setting(size):
    return frame(SETTINGS, 0, struct.pack(">HI", INITIAL_WINDOW_SIZE, size))


def header_block(path=rls.SHOULD_RATE_LIMIT, **more):
    """It leaves the table alone, so it can be sent any number of times."""
    fields = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost",
              "content-type": "application/grpc", **{name.replace("_", "-"): value for name, value in more.items()}}
    return hpack.Encoder().encode([(name, value, True) for name, value in fields.items()])


CALL_BLOCK = header_block()
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS) + number_frame(WINDOW_UPDATE, 0, 1 << 30)


def headers(stream, block=CALL_BLOCK):
    return frame(HEADERS, stream, block, END_HEADERS)


def prefixed(message, compressed=0):
    return struct.pack(">BI", compressed, len(message)) + message


def call(stream, body, block=CALL_BLOCK):
    return headers(stream, block) + frame(DATA, stream, body, END_STREAM)


class Connection:
    """What the server has said is in `streams` and `goaway`."""

    def __init__(self, server, source="127.0.0.1"):
        self.socket = socket.create_connection(("127.0.0.1", server.port["rls"]), 30, (source, 0))
        self.input = self.socket.makefile("rb")
        self.decoder = hpack.Decoder()
        self.streams = collections.defaultdict(lambda: types.SimpleNamespace(headers={}, body=b"", reset=None))
        self.goaway = None
        self.last_kind = None
        self.ping_count = 0
        self.send(PREFACE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.input.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def read_frame(self):
        """False at the end of the connection."""
        if not (head := self.input.read(9)):
            return False
        self.last_kind, _, stream = struct.unpack(">BBI", head[3:])
        payload = self.input.read(int.from_bytes(head[:3], "big"))
        if self.last_kind == HEADERS:
            self.streams[stream].headers.update(self.decoder.decode(payload))
        elif self.last_kind == DATA:
            self.streams[stream].body += payload
        elif self.last_kind == RST_STREAM:
            self.streams[stream].reset = int.from_bytes(payload, "big")
        elif self.last_kind == GOAWAY:
            last_stream, error = struct.unpack(">II", payload[:8])
            self.goaway = types.SimpleNamespace(last_stream=last_stream, error=error, cause=payload[8:].decode())
        self.ping_count += self.last_kind == PING
        return True

    def read_until(self, condition):
        while not condition():
            assert self.read_frame(), self.goaway

    def read_to_end(self):
        while self.read_frame():
            pass

    def synchronize(self):
        """Returns when the server has read all that was sent."""
        goal = self.ping_count + 1
        self.send(frame(PING, 0, bytes(8)))
        self.read_until(lambda: self.ping_count == goal)

    def status(self, stream):
        self.read_until(lambda: "grpc-status" in self.streams[stream].headers)
        return int(self.streams[stream].headers["grpc-status"])

    def remaining(self, stream):
        """What the first descriptor of a successful call has left."""
        assert self.status(stream) == 0
        return rls.Response.FromString(self.streams[stream].body[5:]).statuses[0].limit_remaining
