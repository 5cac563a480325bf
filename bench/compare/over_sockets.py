"""The rows that load a running server."""

import time
from dataclasses import replace
from pathlib import Path

import servers
from results import Bar, Results, Row, Target, count, figure, rate
from rig import BRIEF, ONE_AT_A_TIME, Failure, Rig, Server, Trial, controlled, output_of

PIPELINED = ("--connections", 8, "--depth", 64)
UNPIPELINED = ("--connections", 32, "--depth", 1)
# Lone checks come from many clients, so they cannot travel together. Nor does the echo let them.
LONE_DATAGRAMS = ("--batch", 1, "--connections", 1, "--no-offload", None)
SECONDS_BETWEEN_PASSES = 60


def shaped(trial: Trial, shape: tuple[object, ...]) -> Trial:
    return replace(trial, flags=[*trial.flags, *shape], runs=[])


def speed(trial: Trial) -> str:
    """A server that is not kept busy was waiting for the client, and could do more."""
    busy = trial.median("server_busy")
    return rate(trial.median()) + (f" ({busy:.0%} busy)" if busy < 0.9 else "")


def versus(workload: str, ours: Trial, peer: Trial, least: float = 0, headline: bool = False) -> Row:
    return Row(workload, speed(ours), f"{peer.name}: {speed(peer)}", ours.ratio_to(peer),
               target=Target(least) if least else None, headline=headline)


def plot(results: Results, chart: str, trials: list[Trial]) -> None:
    for trial in trials:
        label = trial.name.replace("`", "")
        results.plot(chart, Bar(label, trial.median(), rate(trial.median()), label.startswith("Sluice")))


def batched(rig: Rig, wanted: set[str], results: Results) -> None:
    keys = rig.scale.keys
    server = servers.sluice(rig, keys)
    tcp = Trial("Sluice, native TCP", server, "tcp", ["--batch", 256])
    udp = Trial("Sluice, native UDP", server, "udp")
    plain_udp = Trial("Sluice, UDP, no offload", server, "udp", ["--no-offload", None])
    admit = Trial("Sluice, `ADMIT`", server, "redis", PIPELINED)
    floor = Trial("the Redis floor", servers.floor(rig, "redis"), "redis", PIPELINED)
    script = controlled(shaped(servers.limiting(rig, servers.redis_script), PIPELINED))
    incr = controlled(shaped(servers.redis_incr(rig), PIPELINED))
    rig.fill(incr, keys)
    by_row = {"tcp": [tcp], "udp": [udp, plain_udp], "admit": [admit, floor, incr]}
    trials = [*(trial for row in by_row if row in wanted for trial in by_row[row]), script]
    rig.race(trials, keys)
    if "tcp" in wanted:
        results.rows.append(versus("native TCP, batches of 256", tcp, script, 180, headline=True))
    if "udp" in wanted:
        results.rows += [versus("native UDP, datagrams of 1,400 bytes", udp, script, 90, headline=True),
                         versus("the same, from a client without GSO and GRO", plain_udp, script, 25)]
    if "admit" in wanted:
        workload = "`ADMIT`, pipeline depth 64"
        results.rows += [versus(workload, admit, script, 65, headline=True), versus(workload, admit, incr, 2),
                         versus(workload, admit, floor)]
    plot(results, "batched", [trial for trial in trials if trial is not floor])


def admit_unpipelined(rig: Rig, wanted: set[str], results: Results) -> None:
    admit = Trial("Sluice, `ADMIT`", servers.sluice(rig, rig.scale.keys), "redis", UNPIPELINED)
    floor = Trial("the Redis floor", servers.floor(rig, "redis"), "redis", UNPIPELINED)
    script = controlled(shaped(servers.limiting(rig, servers.redis_script), UNPIPELINED))
    rig.race([admit, floor, script], rig.scale.keys)
    workload = "`ADMIT`, no pipelining"
    results.rows += [versus(workload, admit, script, 2.5), versus(workload, admit, floor)]
    plot(results, "unpipelined", [admit, floor, script])


def http(rig: Rig, wanted: set[str], results: Results) -> None:
    gate = Trial("Sluice, HTTP", servers.sluice(rig, rig.scale.keys), "http", UNPIPELINED)
    floor = Trial("the HTTP floor", servers.floor(rig, "http"), "http", UNPIPELINED)
    proxies = [controlled(shaped(servers.limiting(rig, peer), UNPIPELINED))
               for peer in (servers.haproxy, servers.nginx)]
    rig.race([gate, floor, *proxies], rig.scale.keys)
    slower, faster = sorted(proxies, key=Trial.median)
    workload = "HTTP `/v1/gate`, no pipelining"
    results.rows += [versus(workload, gate, faster, 1.7, headline=True), versus(workload, gate, floor)]
    plot(results, "unpipelined", [gate, floor, faster, slower])


def three_limits(rig: Rig, wanted: set[str], results: Results) -> None:
    keys = rig.scale.keys
    server = servers.empty_sluice(rig, keys + keys // 20, config="three_limits.toml")
    one, three = (Trial(name, server, "http", [*UNPIPELINED, "--request", path + "/{subscription}/{name}"])
                  for name, path in (("one limit", "/v1/gate/1"), ("three limits", "/v1/gate/3")))
    one = controlled(one)
    rig.fill(three, keys)
    rig.race([one, three], keys, short=True)
    if any(policy["admitted"] == 0 for policy in servers.statistics_of(rig, server)["policies"]
           if policy["name"] in ("rate", "monthly", "database")):
        raise Failure("a limit of the route was never charged")
    results.rows.append(versus("HTTP `/v1/gate` with three limits, no pipelining", three, one, 0.85))


def half_of_top_rate(rig: Rig, server: Server, keys: int) -> int:
    top = Trial("top rate", server, "udp", [*LONE_DATAGRAMS, "--depth", 128])
    rig.race([top], keys)
    return int(top.median()) // 2


def paced(name: str, server: Server, per_second: int) -> Trial:
    return Trial(name, server, "udp", [*LONE_DATAGRAMS, "--depth", 4096, "--rate", per_second])


def p99(trial: Trial) -> str:
    lost = sum(run["lost"] + run["unsent"] for run in trial.runs)
    return f"{figure(trial.median('p99_us'))} µs" + (f" ({lost:,} unanswered)" if lost else "")


def race_the_echo(rig: Rig, server: Server, keys: int, condition: str, results: Results) -> None:
    per_second = half_of_top_rate(rig, server, keys)
    ours = paced("Sluice", server, per_second)
    echo = controlled(paced("the UDP echo", servers.floor(rig, "udp"), per_second))
    rig.race([ours, echo], keys, short=True)
    results.rows.append(Row(f"p99, one check a datagram at {rate(per_second)}{condition}", p99(ours),
                            f"{echo.name}: {p99(echo)}", ours.ratio_to(echo, "p99_us"),
                            target=Target(1.25, at_least=False)))
    for name in ("p50", "p99", "p999"):
        for trial in (ours, echo):
            label = f"{name.replace('999', '99.9')}{', in a pass' if condition else ''}: {trial.name}"
            value = trial.median(f"{name}_us")
            results.plot("latency", Bar(label, value, f"{figure(value)} µs", trial is ours))


def latency(rig: Rig, wanted: set[str], results: Results) -> None:
    race_the_echo(rig, servers.sluice(rig, rig.scale.keys), rig.scale.keys, "", results)


def latency_in_pass(rig: Rig, wanted: set[str], results: Results) -> None:
    """The server's clock runs so fast that a pass falls due in every run."""
    keys = rig.scale.many_keys
    server = servers.sluice(rig, keys, "--time-scale", round(SECONDS_BETWEEN_PASSES / rig.scale.short_seconds))
    server.restless = True
    before = servers.shard_total(rig, server, "passes")
    race_the_echo(rig, server, keys, f", across refill passes over {count(keys)} buckets", results)
    passes = servers.shard_total(rig, server, "passes") - before
    live = servers.statistics_of(rig, server)["buckets_live"]
    if rig.scale is not BRIEF and (passes < 2 or live < keys):
        raise Failure(f"{passes} refill passes ended, and left {live:,} of {keys:,} buckets")


def fairness(rig: Rig, wanted: set[str], results: Results) -> None:
    """One client asks one check at a time, while another keeps frames of 1,000 checks in flight."""
    keys = rig.scale.keys
    loops = [(io, servers.sluice(rig, keys, io=io)) for io in ("uring", "epoll")]
    for heavy, connections, depth in (("one heavy connection", 1, 64), ("200 heavy connections", 200, 16)):
        rival = ["--keys", keys, "--batch", 1000, "--connections", connections, "--depth", depth]
        uring, epoll = (Trial(f"{io}, beside {heavy}", server, "tcp", ONE_AT_A_TIME,
                              spin=False, rival=rival) for io, server in loops)
        epoll = controlled(epoll)
        rig.race([uring, epoll], keys)
        for name in ("p50", "p99"):
            ours_us, epoll_us = (trial.median(f"{name}_us") for trial in (uring, epoll))
            results.rows.append(Row(f"{name} of a light client beside {heavy}", f"{figure(ours_us)} µs",
                                    f"`--io epoll`: {figure(epoll_us)} µs", uring.ratio_to(epoll, f"{name}_us"),
                                    target=Target(2, at_least=False)))


def memory_and_idle(rig: Rig, wanted: set[str], results: Results) -> None:
    buckets, time_scale = rig.scale.many_keys, rig.scale.idle_time_scale
    server = servers.empty_sluice(rig, buckets, "--time-scale", time_scale)
    rig.fill(Trial("Sluice", server, "tcp"), servers.keys_for(buckets))
    if "memory" in wanted:
        ours = server.resident_bytes() / servers.statistics_of(rig, server)["buckets_live"]
        script = servers.redis_script(rig, servers.Limits())
        empty_bytes = script.server.resident_bytes()
        rig.fill(script, rig.scale.keys)
        theirs = (script.server.resident_bytes() - empty_bytes) / servers.buckets_for(rig.scale.keys)
        results.rows.append(Row(f"memory per bucket, the whole process with {count(buckets)}", f"{figure(ours)} B",
                                f"{script.name}: {figure(theirs)} B", ours, " B", Target(22, at_least=False), True))
    if "idle" in wanted:
        seconds = SECONDS_BETWEEN_PASSES / time_scale
        before = server.cpu_seconds()
        time.sleep(seconds)
        used = server.cpu_seconds() - before
        results.rows.append(Row(f"idle with {count(buckets)} buckets, from one pass to the next",
                                f"{used * 1000:.0f} ms in {seconds:g} s", "one core", 100 * used / seconds, "%",
                                Target(1, at_least=False)))


def eight_shards(rig: Rig, wanted: set[str], results: Results) -> None:
    """The same paced load costs a server with eight shards, and one with one, so much processor time."""
    keys = rig.scale.keys
    # The table is roomy, since few keys do not spread evenly over the shards.
    one, eight = (servers.empty_sluice(rig, 2 * keys, shards=shards, both_cores=True) for shards in (1, 8))
    for server in (one, eight):
        rig.fill(Trial("Sluice", server, "tcp"), keys)
    for workload, transport, batch, per_second in (("lone checks", "udp", 1, 5_000),
                                                   ("batches of 256", "tcp", 256, 500_000)):
        flags = ["--batch", batch, "--rate", per_second, "--connections", 8]
        on_one, on_eight = (Trial(f"{name}, {workload}", server, transport, flags, spin=False)
                            for name, server in (("one shard", one), ("eight shards", eight)))
        on_one = controlled(on_one)
        for _ in range(2):  # a light load's cost varies with where the scheduler puts each wake-up
            rig.race([on_one, on_eight], keys)
        results.rows.append(Row(f"processor time with eight shards, {workload} at {rate(per_second)}",
                                f"{figure(on_eight.median('server_ns'))} ns a check",
                                f"one shard: {figure(on_one.median('server_ns'))} ns",
                                on_eight.ratio_to(on_one, "server_ns"), target=Target(1.2, at_least=False)))


def crossing(rig: Rig, wanted: set[str], results: Results) -> None:
    keys = rig.scale.keys
    # The table is roomy, since few keys do not spread evenly over two shards.
    one, two = (servers.empty_sluice(rig, 2 * keys, shards=shards, both_cores=True) for shards in (1, 2))
    bulk = [Trial(f"{name}, batches", server, "tcp", ["--connections", 1, "--depth", 8], spin=False)
            for name, server in (("one shard", one), ("two shards", two))]
    lone = [Trial(f"{name}, single checks", server, "udp", ONE_AT_A_TIME, spin=False)
            for name, server in (("one shard", one), ("two shards", two))]
    for trial in bulk:
        rig.fill(trial, keys)
    rig.race(bulk + lone, keys)
    share = servers.shard_total(rig, two, "forwarded") / servers.statistics_of(rig, two)["admitted"]
    if share == 0:
        raise Failure("no check crossed to another shard")
    local_ns, mixed_ns = (trial.median("server_ns") for trial in bulk)
    results.rows.append(Row("processor time added to a check that crosses shards, in batches",
                            f"{figure(mixed_ns)} ns a check, {share:.0%} crossing", f"one shard: {figure(local_ns)} ns",
                            (mixed_ns - local_ns) / share, " ns"))
    local_us, mixed_us = (trial.median("p90_us") for trial in lone)
    results.rows.append(Row("latency added to a lone check that crosses shards", f"p90 {figure(mixed_us)} µs",
                            f"one shard: {figure(local_us)} µs", mixed_us - local_us, " µs"))


def state(rig: Rig, wanted: set[str], results: Results) -> None:
    keys = rig.scale.keys
    started = [("no `--state`", servers.sluice(rig, keys))]
    for within in (Path("/dev/shm"), rig.build):
        file_system = output_of(["df", "--output=fstype", within]).split()[-1]
        started.append((f"`--state` on {file_system}", servers.sluice(rig, keys, "--state", rig.folder(within))))
    per_second = half_of_top_rate(rig, started[0][1], keys)
    bulk = [Trial(name, server, "tcp") for name, server in started]
    lone = [paced(name, server, per_second) for name, server in started]
    rig.race(bulk, keys)
    rig.race(lone, keys, short=True)
    results.rows += [versus(f"native TCP with {trial.name}", trial, bulk[0]) for trial in bulk[1:]]
    results.rows += [Row(f"p99 at {rate(per_second)} with {trial.name}", p99(trial), f"{lone[0].name}: {p99(lone[0])}",
                         trial.ratio_to(lone[0], "p99_us")) for trial in lone[1:]]
