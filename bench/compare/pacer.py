"""`sluice proxy` in front of `sluice emulate`, with TLS on both sides: the time that it adds, and its memory."""

import http.client
import json
import re
import resource
import ssl
import statistics
import time

from results import Results, Row, Target, figure
from rig import Failure, Rig, Server

GROUP = "/subscriptions/s/resourceGroups/g"
VMS = f"{GROUP}/providers/Microsoft.Compute/virtualMachines"
# As long as one of Azure's, and with the claims that the proxy reads.
TOKEN = "Bearer e30.eyJhcHBpZCI6ImEiLCJvaWQiOiJwIn0." + "s" * 1500
ROOMY = "{ refill = 100000000, capacity = 100000000 }"
LIMITS = "".join(f"[policy.{name}]\nresource = {ROOMY}\nsubscription = {ROOMY}\n"
                 for name in ("LowCostGet", "ArmReads", "ArmWrites"))


class Endpoint:
    def __init__(self, rig: Rig, *command: object) -> None:
        process = rig.start([rig.build / "sluice", *command, "--port", 0, "--cert-out", rig.folder() / "port.pem"],
                            both_cores=True)
        banner = ""
        while "Try:" not in banner:
            if not (line := process.stdout.readline() if process.stdout else ""):
                raise Failure(f"sluice {command[0]} did not start")
            banner += line
        printed = dict(re.findall(r"^  (endpoint|certificate) +(.+)", banner, re.M))
        self.url, self.certificate = printed["endpoint"], printed["certificate"]
        self.server = Server(process, {})
        self.rig = rig
        self.tls = ssl.create_default_context(cafile=self.certificate)
        self.connection = self.connect()

    def connect(self) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection(self.url.removeprefix("https://"), timeout=60, context=self.tls)
        self.rig.callback(connection.close)
        return connection

    def call(self, method: str, target: str, body: str = "") -> bytes:
        self.connection.request(method, target, body or None, {"Authorization": TOKEN})
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise Failure(f"{method} {target} got {response.status}: {answer!r}")
        return answer

    def milliseconds_to_read_a_vm(self) -> float:
        started = time.perf_counter()
        self.call("GET", f"{VMS}/vm")
        return 1000 * (time.perf_counter() - started)


def megabytes_while_waiting(proxy: Endpoint, call_count: int) -> float:
    """Each call has its own connection, and a small body. Twenty wait for each VM."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    body = json.dumps({"location": "westus", "tags": {"owner": "benchmark"}})
    for number in range(call_count // 20):
        proxy.call("PUT", f"{VMS}/{number}", body)
    for number in range(call_count):
        proxy.connect().request("PUT", f"{VMS}/{number // 20}", body, {"Authorization": TOKEN})
    deadline = time.monotonic() + 30
    while (waiting := json.loads(proxy.call("GET", "/v1/stats"))["waiting"]) != call_count:
        if time.monotonic() > deadline:
            raise Failure(f"{waiting} calls wait, and not {call_count}")
    return proxy.server.resident_bytes() / 1e6


def added_time_and_memory(rig: Rig, wanted: set[str], results: Results) -> None:
    config = rig.folder() / "limits.toml"
    config.write_text(LIMITS + '[policy.PutVM]\nperiod = "1h"\nresource = { refill = 1, capacity = 1 }\n')
    emulator = Endpoint(rig, "emulate", "--config", config, "--arm-limits")
    proxy = Endpoint(rig, "proxy", "--config", config, "--upstream", emulator.url,
                     "--upstream-ca", emulator.certificate, "--max-wait", "24h", "--log", rig.folder() / "calls.csv")
    proxy.call("PUT", GROUP, '{"location":"westus"}')
    proxy.call("PUT", f"{VMS}/vm", '{"location":"westus"}')
    call_count = 1000 * rig.scale.repeats
    pairs = [(proxy.milliseconds_to_read_a_vm(), emulator.milliseconds_to_read_a_vm()) for _ in range(call_count)]
    through_ms = statistics.median(pair[0] for pair in pairs)
    direct_ms = statistics.median(pair[1] for pair in pairs)
    idle_megabytes = proxy.server.resident_bytes() / 1e6
    results.rows += [
        Row("time that `sluice proxy` adds to a call that need not wait", f"p50 {figure(through_ms)} ms",
            f"without it: {figure(direct_ms)} ms", through_ms - direct_ms, " ms", Target(1, at_least=False)),
        Row(f"memory of `sluice proxy` with {call_count:,} calls waiting", "",
            f"with none: {figure(idle_megabytes)} MB", megabytes_while_waiting(proxy, call_count), " MB",
            Target(100, at_least=False))]
