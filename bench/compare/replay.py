"""How long `sluice replay` takes over a million requests of JSON, and how much memory it needs."""

import json
import os
import subprocess
import time
from pathlib import Path

from results import Results, Row, Target
from rig import BRIEF, Failure, Rig

CONFIGURATION = """
[policy.api]
subscription = { refill = 5, capacity = 10 }
[[route]]
path = "/v1/**"
policy = "api"
subscription = "{header:X-Tenant}"
"""
# An entry of Caddy's access log, with a client's usual headers.
ENTRY = ('{"level":"info","ts":%d.%06d,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":'
         '"192.0.2.%d","remote_port":"50001","proto":"HTTP/2.0","method":"GET","host":"api.example","uri":'
         '"/v1/items/%d?page=2","headers":{"User-Agent":["shop-client/2.4 (Linux; x86_64)"],"Accept":'
         '["application/json"],"Accept-Encoding":["gzip, br"],"X-Tenant":["tenant-%d"]},"tls":{"resumed":false,'
         '"version":772,"cipher_suite":4865,"proto":"h2","server_name":"api.example"}},"user_id":"","duration":'
         '0.002135,"size":1090,"status":200,"resp_headers":{"Server":["Caddy"],"Content-Type":["application/json"]}}')


def write_log(path: Path, count: int) -> None:
    with path.open("w") as log:
        for number in range(count):
            second, step = divmod(number, 1000)
            print(ENTRY % (1_735_732_800 + second, step * 1000, number % 250, number, number * 7919 % 10_000), file=log)


def a_million_rows(rig: Rig, wanted: set[str], results: Results) -> None:
    count = 10_000 if rig.scale is BRIEF else 1_000_000
    folder = rig.folder()
    write_log(folder / "access.log", count)
    (folder / "sluice.toml").write_text(CONFIGURATION)
    command = [rig.build / "sluice", "replay", folder / "access.log", "--config", folder / "sluice.toml", "--json"]
    started = time.perf_counter()
    with subprocess.Popen(rig.pinned(command), stdout=subprocess.PIPE) as process:
        usage = os.wait4(process.pid, 0)[2]  # the summary is short enough to wait in the pipe
        elapsed = time.perf_counter() - started
        said = process.communicate()[0]
    if not said or json.loads(said)["admitted"] + json.loads(said)["throttled"] != count:
        raise Failure("the replay did not judge every request")
    text_bytes = (folder / "access.log").stat().st_size
    results.rows.append(Row(f"`replay` of {count:,} JSON lines from Caddy, {text_bytes / 1e6:.0f} MB",
                            f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB of memory", "", elapsed, " s",
                            Target(5, at_least=False)))
