#!/usr/bin/env python3
"""Measures Sluice beside Redis, nginx, HAProxy and its own floors, and writes the figures into the docs.

The exit status is 1 if a target is missed, and 2 if a measurement fails. A row that is inconclusive is not missed.
"""

import argparse
import signal
import sys
from pathlib import Path
from typing import Callable

import cluster
import in_process
import over_grpc
import over_sockets
import pacer
import pool_sizing
import publish
import replay
import servers
import tenants
from results import Results, Verdict
from rig import BRIEF, FULL, Failure, Rig

ROOT = Path(__file__).resolve().parents[2]

Experiment = Callable[[Rig, set[str], Results], None]

# By topic, the rows that each experiment can give.
TOPICS: dict[str, dict[tuple[str, ...], Experiment]] = {
    "Over sockets": {
        ("tcp", "udp", "admit"): over_sockets.batched,
        ("admit-unpipelined",): over_sockets.admit_unpipelined,
        ("http",): over_sockets.http,
        ("three-limits",): over_sockets.three_limits,
        ("codecs",): in_process.codecs,
        tuple(over_grpc.SHAPES): over_grpc.cost_of_a_call,
    },
    "Latency": {
        ("latency",): over_sockets.latency,
        ("latency-pass",): over_sockets.latency_in_pass,
        ("fairness",): over_sockets.fairness,
    },
    "The engine": {
        ("engine-small", "engine", "engine-huge"): in_process.table_sizes,
        ("new-names",): in_process.new_names,
        ("overrides",): in_process.overrides,
        ("groups",): in_process.groups,
        ("rules",): in_process.rules,
        ("routes",): in_process.routes,
    },
    "Several shards": {
        ("threads",): in_process.threads,
        ("borrowing",): in_process.borrowing,
        ("eight-shards",): over_sockets.eight_shards,
        ("crossing",): over_sockets.crossing,
    },
    "Memory and state": {
        ("memory", "idle"): over_sockets.memory_and_idle,
        ("state",): over_sockets.state,
        ("tenants",): tenants.many_tenants,
    },
    "A cluster": {
        ("forwarding",): cluster.forwarding,
        ("joining",): cluster.joining,
        ("failover",): cluster.changing_leaders,
    },
    "The proxy and the pools": {
        ("proxy",): pacer.added_time_and_memory,
        ("pools",): in_process.pools,
        ("pool-size",): pool_sizing.long_traces,
        ("replay",): replay.a_million_rows,
        ("suites",): in_process.suites,
    },
}
EXPERIMENTS = [(topic, rows, run) for topic, experiments in TOPICS.items() for rows, run in experiments.items()]
ROWS = [row for _, rows, _ in EXPERIMENTS for row in rows]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, metavar="DIR", help="a build with the benchmarks")
    parser.add_argument("--brief", action="store_true", help="run everything tiny; judge no timing, write nothing")
    parser.add_argument("--only", action="append", choices=ROWS, metavar="ROW",
                        help=f"run only this row, and print it; may be repeated. One of: {', '.join(ROWS)}")
    parser.add_argument("--publish", action="store_true",
                        help="with --only: write those rows into docs/performance.md, as a table of their own")
    arguments = parser.parse_args()
    if arguments.publish and (arguments.brief or not arguments.only):
        parser.error("--publish needs --only, and a run that is not --brief")
    return arguments


def compare(arguments: argparse.Namespace) -> int:
    results = Results()
    if not arguments.only:
        publish.files(ROOT, results, "")  # a missing marker is better found now
    try:
        for topic, rows, experiment in EXPERIMENTS:
            if wanted := set(rows).intersection(arguments.only or rows):
                print(", ".join(row for row in rows if row in wanted), file=sys.stderr)
                earlier_count = len(results.rows)
                with Rig(arguments.build.resolve(), BRIEF if arguments.brief else FULL) as rig:
                    experiment(rig, wanted, results)
                results.topics.setdefault(topic, []).extend(results.rows[earlier_count:])
    finally:
        print(publish.rows_table(results.rows, with_targets=not arguments.brief))
    if not arguments.only:
        texts = publish.files(ROOT, results, servers.versions())
        for path, text in ({} if arguments.brief else texts).items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
    if arguments.publish:
        publish.add_table(ROOT, results, [row for row in ROWS if row in arguments.only])
    return int(not arguments.brief and any(row.verdict is Verdict.MISSED for row in results.rows))


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are ended
    try:
        return compare(parse_arguments())
    except (Failure, OSError, KeyboardInterrupt) as failure:
        print(f"bench: {str(failure) or 'interrupted'}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
