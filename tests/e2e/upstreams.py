"""Servers for `sluice proxy` to call: one whose answers a test writes, and a relay with delays on the way."""

import http.client
import http.server
import json
import random
import threading
import time
from types import SimpleNamespace


class ScriptedUpstream(http.server.ThreadingHTTPServer):
    """Answers with `script(request)`, which gives (status, headers, body), or None to hang up. Keeps `requests`."""

    request_queue_size = 1024

    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script = script or (lambda request: (200, {}, {}))
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A proxy that is stopped resets its connections."""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        request = SimpleNamespace(method=self.command, target=self.path, headers=self.headers, time=time.monotonic(),
                                  body=self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.server.requests.append(request)
        if (answer := self.server.script(request)) is None:
            self.close_connection = True
            return
        request.status, headers, body = answer
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(request.status)
        for name, value in {"Content-Type": "application/json", **headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = answer


def jittery_relay(address, most_seconds, seed):
    """Passes each call to a plain HTTP server. A random delay is split at random between the two ways."""
    draw, own = random.Random(seed), threading.local()

    def relay(request):
        delay, part = draw.uniform(0, most_seconds), draw.random()
        time.sleep(delay * part)
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(address, timeout=60)
        own.connection.request(request.method, request.target, request.body, dict(request.headers))
        response = own.connection.getresponse()
        body = response.read()
        request.time = time.monotonic()
        time.sleep(delay * (1 - part))
        return response.status, dict(response.getheaders()), body

    return ScriptedUpstream(relay)
