"""Starts `sluice emulate` or `sluice proxy`, and calls it as Azure's clients do."""

import http.client
import json
import re
import ssl

from harness import RunningCommand


class Endpoint(RunningCommand):
    """The command on a free port. `url`, `address` and `certificate` (None without TLS) are as it printed them."""

    def __init__(self, command, *flags, **options):
        flags = [*map(str, flags), *([] if "--port" in flags else ["--port", "0"])]
        super().__init__(command, flags, **options)
        printed = dict(re.findall(r"^  (endpoint|certificate) +(.+)", self.banner, re.M))
        self.url, self.certificate = printed["endpoint"], printed.get("certificate")
        self.address = self.url.split("//")[1]
        self.tls = self.certificate and ssl.create_default_context(cafile=self.certificate)

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(self.address, timeout=60, context=self.tls)
        return http.client.HTTPConnection(self.address, timeout=60)

    def call(self, method, target, body=None, headers=None, connection=None):
        """One request, with a dummy token. `target` may be a link to this endpoint. A header that is None is left out.

        Returns the response, with its bytes in `body` and, if they are JSON, their value in `json`.
        """
        sender = connection or self.connect()
        headers = {"Authorization": "Bearer dummy", "Content-Type": "application/json", **(headers or {})}
        try:
            sender.request(method, target.removeprefix(self.url),
                           json.dumps(body) if isinstance(body, (dict, list)) else body,
                           {name: value for name, value in headers.items() if value is not None})
            response = sender.getresponse()
            response.body = response.read()
            is_json = response.body and "json" in response.getheader("Content-Type", "")
            response.json = json.loads(response.body) if is_json else None
            return response
        finally:
            if connection is None:
                sender.close()
