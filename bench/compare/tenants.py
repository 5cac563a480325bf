"""Many tenants under --state: importing them, changing one more, and starting again."""

import http.client
import os
import random
import statistics
import time
import uuid
from pathlib import Path
from typing import Callable

import servers
from results import Results, Row, Target, count, figure
from rig import Failure, Rig, Server, output_of

FLUSHES_PER_CHANGE = 2  # the database's log, and its receipt
CHANGES_PER_ROUND = 100


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def put_plan(admin: http.client.HTTPConnection, name: str) -> None:
    admin.request("PUT", f"/v1/tenants/{name}", b'{"plan":"pro"}')
    response = admin.getresponse()
    body = response.read()
    if response.status != 200:
        raise Failure(f"a change of plan was refused: {body!r}")


def change_and_flush_ms(server: Server, folder: Path, names: list[str]) -> tuple[float, float]:
    """The median times of a change, and of as many bare flushes as it makes, measured by turns."""
    admin = http.client.HTTPConnection(server.address["admin"], timeout=60)
    with open(folder / "probe", "wb", buffering=0) as probe:
        def flush() -> None:
            for _ in range(FLUSHES_PER_CHANGE):
                os.pwrite(probe.fileno(), bytes(4096), 0)
                os.fdatasync(probe.fileno())

        pairs = [(seconds_of(lambda: put_plan(admin, name)), seconds_of(flush)) for name in names]
    admin.close()
    changes, flushes = zip(*pairs)
    return 1000 * statistics.median(changes), 1000 * statistics.median(flushes)


def many_tenants(rig: Rig, wanted: set[str], results: Results) -> None:
    tenants = rig.scale.keys
    draw = random.Random(1)
    names = [str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(tenants + CHANGES_PER_ROUND * rig.scale.repeats)]
    folder = rig.folder(rig.build)
    (folder / "tenants.csv").write_text("tenant,plan\n" + "".join(f"{name},pro\n" for name in names[:tenants]))

    def start() -> Server:
        return servers.empty_sluice(rig, 1000, "--state", folder / "state", config="plans.toml", shards=2,
                                    both_cores=True)

    server = start()
    empty_bytes = server.resident_bytes()
    import_s = seconds_of(lambda: output_of(
        [rig.build / "sluice", "tenant", "import", folder / "tenants.csv", "--admin", server.address["admin"]]))
    change_ms, flush_ms = change_and_flush_ms(server, folder, names[tenants:])
    bytes_each = (server.resident_bytes() - empty_bytes) / tenants
    server.process.kill()
    server.process.wait()
    started = time.perf_counter()
    server = start()
    restart_s = time.perf_counter() - started
    if servers.statistics_of(rig, server)["tenants"] != len(names):
        raise Failure("tenants were lost")
    results.rows += [
        Row(f"importing {count(tenants)} tenants with `--state`", f"{figure(bytes_each)} B of memory each", "",
            import_s, " s", Target(10, at_least=False)),
        Row("one more change, beyond the disk's flush", f"{figure(change_ms)} ms",
            f"its flushes alone: {figure(flush_ms)} ms", change_ms - flush_ms, " ms", Target(5, at_least=False)),
        Row(f"a start with {count(tenants)} tenants, after `kill -9`", "", "", restart_s, " s")]
