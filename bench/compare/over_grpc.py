"""The processor time of a call to Envoy's rate-limit service, under h2load, beside the gRPC floor."""

import re
import sys
from pathlib import Path
from typing import NamedTuple

import servers
from results import Results, Row, Target, figure
from rig import Failure, Figures, Rig, Server, Trial, controlled, output_of

METHOD = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit"
CONNECTIONS = 8


class Shape(NamedTuple):
    name: str
    streams: int
    calls: int  # in one run, which then takes about a tenth of a second
    most_times_floor: float


SHAPES = {"grpc": Shape("64 streams", 64, 20_000, 1.5), "grpc-one-stream": Shape("one stream", 1, 8_000, 1.25)}


def protobuf_field(number: int, content: bytes) -> bytes:
    """For content shorter than 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content


def request_body() -> bytes:
    """One descriptor for rls.yaml. bench/h2load_keys.cpp puts a key in place of the marks at the end."""
    entry = protobuf_field(1, b"user") + protobuf_field(2, b"user-########")
    message = protobuf_field(1, b"bench") + protobuf_field(2, protobuf_field(1, entry))
    return b"\0" + len(message).to_bytes(4, "big") + message


def h2load(rig: Rig, server: Server, body: Path, streams: int, calls: int) -> Figures:
    cpu_before = server.cpu_seconds()
    # LD_PRELOAD cannot hold a path with a space in it.
    report = output_of([
        "env", f"--chdir={rig.build}", "LD_PRELOAD=./h2load_keys.so", f"H2LOAD_KEYS={rig.scale.keys}",
        "taskset", "-c", rig.client_cpu, servers.program("h2load"), "--clients", CONNECTIONS,
        "--max-concurrent-streams", streams, "--requests", calls, "--data", body,
        "--header", "content-type: application/grpc", "--header", "te: trailers",
        f"http://{server.address['rls']}{METHOD}"])
    cpu_seconds = server.cpu_seconds() - cpu_before
    finished = re.search(r"^finished in \S+, ([\d.]+) req/s", report, re.M)
    if finished is None or f" {calls} succeeded," not in report:
        raise Failure(f"some calls were not answered:\n{report}")
    per_second = float(finished[1])
    return {"calls_per_second": per_second, "server_us": cpu_seconds * 1e6 / calls,
            "server_busy": cpu_seconds * per_second / calls}


def confirm_all_admitted(rig: Rig, server: Server, calls: int) -> None:
    """h2load sees only the HTTP status, which is 200 for a refusal and for a gRPC error too."""
    stats = servers.statistics_of(rig, server)
    found = {"calls": stats["rls"]["calls"], "errors": stats["rls"]["errors"], "counters": stats["buckets_live"],
             "hits within the limit": sum(series["within_limit"] for series in stats["rls"]["series"])}
    expected = {"calls": calls, "errors": 0, "counters": rig.scale.keys, "hits within the limit": calls}
    if found != expected:
        raise Failure(f"the server should have counted {expected}, but has {found}")


def cost_of_a_call(rig: Rig, wanted: set[str], results: Results) -> None:
    keys = rig.scale.keys
    body = rig.folder() / "request"
    body.write_bytes(request_body())
    rules = servers.written(rig, "rls.yaml", servers.Limits()).parent
    server = servers.empty_sluice(rig, servers.buckets_for(keys), "--rls-config", rules, "--rls-port", 0)
    floor_server = servers.grpc_floor(rig)
    h2load(rig, server, body, SHAPES["grpc"].streams, keys)  # so that no timed run pays for creating a counter
    calls = keys
    confirm_all_admitted(rig, server, calls)
    for shape in (shape for row, shape in SHAPES.items() if row in wanted):
        ours, floor = Trial("Sluice", server, "rls"), controlled(Trial("the gRPC floor", floor_server, "rls"))
        for trial in rig.turns([ours, floor], rig.scale.short_rounds):
            run = h2load(rig, trial.server, body, shape.streams, shape.calls)
            trial.runs.append(run)
            print(f"  {trial.name}, {shape.name}: {run['calls_per_second']:,.0f}/s, {run['server_us']:.2f} µs a call, "
                  f"server {run['server_busy']:.0%} busy", file=sys.stderr)
        calls += shape.calls * len(ours.runs)
        confirm_all_admitted(rig, server, calls)
        ours_us, floor_us = ours.median("server_us"), floor.median("server_us")
        results.rows.append(Row(f"processor time of gRPC `ShouldRateLimit`, {CONNECTIONS} connections of {shape.name}",
                                f"{figure(ours_us)} µs a call", f"{floor.name}: {figure(floor_us)} µs",
                                ours.ratio_to(floor, "server_us"),
                                target=Target(shape.most_times_floor, at_least=False), headline=shape.streams > 1))
