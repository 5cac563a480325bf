"""Starts Sluice, its floors and its peers on loopback. Their set-ups are the files beside this one."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path
from string import Template
from typing import Any, Callable, NamedTuple

from rig import Failure, Rig, Server, Trial, output_of


class Limits(NamedTuple):
    resource_capacity: int = 100_000
    subscription_capacity: int = 800_000


Peer = Callable[[Rig, Limits], Trial]


def program(name: str) -> str:
    path = shutil.which(name, path=os.environ.get("PATH", "") + ":/usr/sbin")
    if path is None:
        raise Failure(f"{name} is not installed; `tools/dev bench` installs it")
    return path


def written(rig: Rig, name: str, limits: Limits, address: str = "") -> Path:
    path = rig.folder() / name
    template = Template((Path(__file__).parent / name).read_text())
    path.write_text(template.substitute(limits._asdict(), address=address, folder=path.parent))
    return path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def await_port(process: subprocess.Popen[str], port: int) -> None:
    deadline = time.monotonic() + 30
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise Failure(f"this did not start: {process.args!r}")


def buckets_for(keys: int) -> int:
    """A bucket for each resource, and one for each hundred of them, which share a subscription."""
    return keys + keys // 100


def keys_for(buckets: int) -> int:
    return buckets * 100 // 101


def sluice(rig: Rig, keys: int, *flags: object, io: str = "uring") -> Server:
    """A server with a bucket for each of `keys` resources and for their subscriptions, all of them charged."""
    server = empty_sluice(rig, buckets_for(keys), *flags, io=io)
    rig.fill(Trial("Sluice", server, "tcp"), keys)
    return server


def empty_sluice(rig: Rig, buckets: int, *flags: object, shards: int = 1, both_cores: bool = False,
                 io: str = "uring", config: str = "sluice.toml") -> Server:
    ports = [word for flag in ("--port", "--http-port", "--resp-port", "--admin-port") for word in (flag, 0)]
    process = rig.start([rig.build / "sluice", "serve", "--io", io, "--shards", shards, "--buckets", buckets,
                         "--config", written(rig, config, Limits()), *ports, *flags], both_cores)
    assert process.stdout is not None
    address: dict[str, str] = {}
    for line in process.stdout:
        address.update(re.findall(r"^  (native|http|redis|rls|admin) +(\S+)", line))
        if "Try:" in line:
            return Server(process, {**address, "udp": address["native"], "tcp": address["native"]})
    raise Failure("sluice serve did not start")


def statistics_of(rig: Rig, server: Server) -> Any:
    with server.turn():
        return json.loads(output_of([rig.build / "sluice", "stats", "--json", "--admin", server.address["admin"]]))


def shard_total(rig: Rig, server: Server, counter: str) -> int:
    return sum(int(shard[counter]) for shard in statistics_of(rig, server)["shards"])


def printing_its_address(process: subprocess.Popen[str], transport: str) -> Server:
    assert process.stdout is not None
    return Server(process, {transport: process.stdout.readline().strip()})


def floor(rig: Rig, transport: str) -> Server:
    return printing_its_address(rig.start([rig.build / "uring_floor", transport]), transport)


def grpc_floor(rig: Rig) -> Server:
    return printing_its_address(rig.start([rig.build / "grpc_floor"]), "rls")


def redis(rig: Rig) -> Server:
    port = free_port()
    process = rig.start([program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "",
                         "--appendonly", "no", "--latency-tracking", "no", "--dir", rig.folder(), "--logfile", "log"])
    await_port(process, port)
    return Server(process, {"redis": f"127.0.0.1:{port}"})


def redis_incr(rig: Rig) -> Trial:
    return Trial("Redis `INCR`", redis(rig), "redis", ["--request", "INCR {subscription}/{resource}"])


def redis_script(rig: Rig, limits: Limits) -> Trial:
    server = redis(rig)
    host, port = server.address["redis"].split(":")
    script = written(rig, "two_level.lua", limits).read_text()
    digest = output_of([program("redis-cli"), "-h", host, "-p", port, "SCRIPT", "LOAD", script]).strip()
    command = f"EVALSHA {digest} 2 {{subscription}}/{{resource}} {{subscription}}"
    return Trial("Redis script", server, "redis", ["--request", command])


def proxy(rig: Rig, limits: Limits, name: str, config: str, *flags: str) -> Trial:
    port = free_port()
    address = f"127.0.0.1:{port}"
    process = rig.start([program(name.lower()), *flags, written(rig, config, limits, address)])
    await_port(process, port)
    return Trial(name, Server(process, {"http": address}), "http")


def nginx(rig: Rig, limits: Limits) -> Trial:
    return proxy(rig, limits, "nginx", "nginx.conf", "-e", "stderr", "-c")


def haproxy(rig: Rig, limits: Limits) -> Trial:
    return proxy(rig, limits, "HAProxy", "haproxy.cfg", "-db", "-f")


def limiting(rig: Rig, peer: Peer) -> Trial:
    """Starts and fills a peer, once its set-up has been seen to limit at each level."""
    for limits, expected in ((Limits(resource_capacity=5), 10), (Limits(subscription_capacity=7), 7)):
        with Rig(rig.build, rig.scale) as small:
            trial = peer(small, limits)
            run = small.load(trial, "--keys", 2, "--distribution", "sequential", "--decisions", 40, "--connections", 1)
        if not expected <= run["admitted"] <= expected + 2:  # nginx allows one more than its burst
            raise Failure(f"{trial.name} admitted {run['admitted']} checks where its limits allow {expected}")
    trial = peer(rig, Limits())
    rig.fill(trial, rig.scale.keys)
    return trial


def versions() -> str:
    found = []
    for name, command in (("Redis", "redis-server"), ("nginx", "nginx"), ("HAProxy", "haproxy")):
        said = subprocess.run([program(command), "-v"], capture_output=True, text=True)
        found.append(name + " " + re.findall(r"\d+\.\d+\.\d+", said.stdout + said.stderr)[0])
    return ", ".join(found)
