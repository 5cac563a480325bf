"""The rows that come from the Google Benchmark programs."""

import json
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from statistics import median
from typing import Any, Optional

from results import Bar, Estimate, Results, Row, Target, count, figure, median_of, rate, ratio_of
from rig import BRIEF, Failure, Rig, output_of

MILLIONS = "/[0-9]{7,}"


def benchmarks(rig: Rig, program: str, pattern: str, seconds: float, rounds: int, both_cores: bool) -> list[list[Any]]:
    """The runs of each benchmark. They take turns, in random order."""
    said = output_of(rig.pinned([rig.build / program, "--benchmark_format=json", f"--benchmark_filter={pattern}",
                                 f"--benchmark_min_time={seconds}", f"--benchmark_repetitions={rounds}",
                                 "--benchmark_enable_random_interleaving"], both_cores))
    runs = [run for run in json.loads(said)["benchmarks"] if run["run_type"] == "iteration"] if said else []
    faults = [f"{run['name']}: {run['error_message']}" for run in runs if run.get("error_occurred")]
    if faults or not runs:
        raise Failure(f"{program}: {'; '.join(faults) or 'no benchmark matches ' + pattern}")
    place = itemgetter("family_index", "per_family_instance_index")
    return [list(group) for _, group in groupby(sorted(runs, key=place), place)]


def measured(rig: Rig, program: str, *names: str, field: str = "items_per_second", both_cores: bool = False,
             rounds: Optional[int] = None) -> list[list[float]]:
    """For each name, its figure in each round. `names` are in the order of the program."""
    groups = benchmarks(rig, program, f"^({'|'.join(names)})(/|$)", rig.scale.suite_seconds,
                        rounds or rig.scale.short_rounds, both_cores)
    return [[float(run[field]) for run in runs] for runs in groups]


def beside(ours: list[float], yardstick: list[float], scale: float = 1) -> Estimate:
    """The runs were in random order, so the control is every other run of the yardstick, beside the rest."""
    control = ratio_of(yardstick[::2], yardstick[1::2]).value if len(yardstick) > 1 else None
    return replace(ratio_of(ours, yardstick, scale=scale), control=control)


def rate_row(workload: str, ours: list[float], name: str, yardstick: list[float], least: float = 0,
             unit: str = " ×") -> Row:
    return Row(workload, rate(median(ours)), f"{name}: {rate(median(yardstick))}",
               beside(ours, yardstick, 100 if unit == "%" else 1), unit, Target(least) if least else None)


def time_row(workload: str, ours: list[float], name: str, yardstick: list[float], most: float = 0,
             unit: str = "ns") -> Row:
    return Row(workload, f"{figure(median(ours))} {unit}", f"{name}: {figure(median(yardstick))} {unit}",
               beside(ours, yardstick), target=Target(most, at_least=False) if most else None)


def ns_each(rig: Rig, program: str, *names: str, both_cores: bool = False,
            rounds: Optional[int] = None) -> list[list[float]]:
    by_name = measured(rig, program, *names, both_cores=both_cores, rounds=rounds)
    return [[1e9 / each for each in rates] for rates in by_name]


def table_sizes(rig: Rig, wanted: set[str], results: Results) -> None:
    least_percents = {10_000: 40, 10_000_000: 65, 100_000_000: 45}
    for size in rig.scale.table_sizes:
        name = {10_000_000: "engine", 100_000_000: "engine-huge"}.get(size, "engine-small")
        if name not in wanted and rig.scale is not BRIEF:
            continue
        rounds = None if size in least_percents else rig.scale.rounds  # the other sizes are only for the chart
        floor, decide = measured(rig, "engine_bench", f"floor/{size}", f"decide/{size}", rounds=rounds)
        if size in least_percents:
            row = rate_row(f"in process, {count(size)} buckets", decide, "the memory floor", floor,
                           least_percents[size], "%")
            results.rows.append(replace(row, headline=name == "engine"))
        results.plot("table-size", Bar(f"{count(size)} buckets: Sluice", median(decide), rate(median(decide)), True))
        results.plot("table-size", Bar("the memory floor", median(floor), rate(median(floor)), False))


def new_names(rig: Rig, wanted: set[str], results: Results) -> None:
    size = rig.scale.many_keys
    known, new = measured(rig, "engine_bench", f"decide_addresses/known/{size}", f"decide_addresses/new/{size}",
                          rounds=2 * rig.scale.rounds)
    results.rows.append(rate_row(f"in process, {count(size)} addresses that are all new", new, "known ones", known, 75,
                                 "%"))


def threads(rig: Rig, wanted: set[str], results: Results) -> None:
    one, two = measured(rig, "engine_bench", "decide_threads/1", "decide_threads/2", both_cores=True)
    results.rows.append(rate_row("in process, two shards on two cores", two, "one", one, 1.8))


def borrowing(rig: Rig, wanted: set[str], results: Results) -> None:
    for name, keys, least in (("uniform", "uniform keys", 1.6), ("hot", "one hot subscription", 0.8)):
        names = [f"{name}/{rig.scale.many_keys}/real_time/threads:{threads}" for threads in (1, 2)]
        one, two = measured(rig, "workers_bench", *names, both_cores=True)
        results.rows.append(rate_row(f"in process, two workers that each feed both shards, {keys}", two,
                                     "one worker with one shard", one, least))


def overrides(rig: Rig, wanted: set[str], results: Results) -> None:
    none, many = ns_each(rig, "engine_bench", "decide_overrides/0", "decide_overrides/100000")
    results.rows.append(time_row("in process, a check with 100,000 overrides", many, "none", none, 1.2))


def groups(rig: Rig, wanted: set[str], results: Results) -> None:
    for size in sorted({10_000, rig.scale.many_keys}):
        lone, *times = ns_each(rig, "rules_bench", *(f"{name}/{size}" for name in ("lone", "group", "tenant_group")))
        for whose, group in zip(("three tenants", "one tenant"), times):
            workload = f"in process, a group of three for {whose}, {count(size)} buckets"
            results.rows.append(time_row(workload, group, "one check", lone, 3.5))
    for threads, who, most in ((1, "one worker", 3.5), (2, "two workers", 0)):
        names = [f"{name}/{rig.scale.many_keys}/real_time/threads:{threads}" for name in ("lone", "group")]
        lone, group = ns_each(rig, "workers_bench", *names, both_cores=True)
        results.rows.append(time_row(f"in process, a group of three, {who} on four shards", group, "one check", lone,
                                     most))


def rules(rig: Rig, wanted: set[str], results: Results) -> None:
    size = rig.scale.many_keys
    workloads = {"quota": "a check of a quota", "hold": "a hold, acquired and released",
                 "tenants": f"a check with {count(size // 10)} tenants on a plan"}
    lone, *others = ns_each(rig, "rules_bench", *(f"{name}/{size}" for name in ("lone", *workloads)),
                            rounds=2 * rig.scale.rounds)
    for workload, times in zip(workloads.values(), others):
        results.rows.append(time_row(f"in process, {workload}", times, "one check", lone))


def codecs(rig: Rig, wanted: set[str], results: Results) -> None:
    def ns_a_request(*names: str, rounds: Optional[int] = None) -> list[list[float]]:
        seconds = measured(rig, "codec_bench", *(f"codec/{name}/decide:0" for name in names), field="per_check",
                           rounds=rounds)
        return [[1e9 * each for each in runs] for runs in seconds]

    admitted, refused = ns_a_request("http_gate", "http_gate_429")
    results.rows += [Row("reading a pipelined `/v1/gate` request and writing its 200", "", "", median_of(admitted),
                         " ns", Target(250, at_least=False)),
                     time_row("the same with a 429", refused, "a 200", admitted, 1.25)]
    others = {"native": "a check of a native frame", "redis_admit": "a pipelined `ADMIT`",
              "http_admit_array": "a check of a `/v1/admit` array"}
    for workload, times in zip(others.values(), ns_a_request(*others, rounds=rig.scale.rounds)):
        results.rows.append(Row(f"reading {workload} and writing its answer", "", "", median_of(times), " ns"))


def routes(rig: Rig, wanted: set[str], results: Results) -> None:
    few, many = measured(rig, "routing_bench", "decide_by_route/routes:87", "decide_by_route/routes:10000/.*/used:87",
                         rounds=rig.scale.rounds)
    [load_ms] = measured(rig, "routing_bench", "load_rules", field="real_time", rounds=rig.scale.repeats)
    rules = "10,000 routes and 100,000 overrides"
    results.rows += [rate_row(f"in process, from a URL to its answer, with {rules}", many, "87 routes", few),
                     Row(f"loading {rules}", "", "", median_of([ms / 1000 for ms in load_ms]), " s")]


def pools(rig: Rig, wanted: set[str], results: Results) -> None:
    one_us, many_us, restart_ms = measured(rig, "pools_bench", "claim/pools:1/ledger:1", "claim/pools:1000/ledger:1",
                                           "restart", field="real_time", both_cores=True, rounds=rig.scale.rounds)
    results.rows += [time_row("a claim and its commit, with 1,000 pools", many_us, "one pool", one_us, 2, "µs"),
                     Row("a restart with 1,000 pools and 100,000 machines", "", "",
                         median_of([ms / 1000 for ms in restart_ms]), " s", Target(2, at_least=False))]


def suites(rig: Rig, wanted: set[str], results: Results) -> None:
    """Gives no rows. It runs each small benchmark once, so that those without a row cannot rot."""
    for path in sorted(rig.build.glob("*_bench")):
        benchmarks(rig, path.name, "-" + MILLIONS, BRIEF.suite_seconds, 1, True)
