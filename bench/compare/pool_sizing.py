"""How long `sluice pool size` takes over ten weeks of demand that peaks at 1,000 instances."""

import json
import math
import random
import time
from typing import Iterator

from results import Results, Row, Target
from rig import BRIEF, Rig, output_of

PEAK = 1000
DAY_SECONDS = 86_400
JOB_SECONDS = 3600  # on average


def share_of_peak(second: float) -> float:
    """A daily wave from a tenth of the peak, which is half as high at weekends."""
    return (0.55 - 0.45 * math.cos(2 * math.pi * second / DAY_SECONDS)) * (1 if second // DAY_SECONDS % 7 < 5 else 0.5)


def counts(seconds: int, noise: float) -> Iterator[str]:
    draw = random.Random(1)
    yield "time,instances"
    for second in range(0, seconds, 60):
        share = share_of_peak(second) * (1 - 2 * noise) + draw.gauss(0, noise)
        yield f"{second},{round(PEAK * min(max(share, 0), 1))}"


def jobs(seconds: int) -> Iterator[str]:
    draw = random.Random(1)
    yield "start,end"
    second = 0.0
    while (second := second + draw.expovariate(0.92 * PEAK / JOB_SECONDS)) < seconds:
        if draw.random() < share_of_peak(second):
            yield f"{second:.0f},{second + draw.expovariate(1 / JOB_SECONDS):.0f}"


def long_traces(rig: Rig, wanted: set[str], results: Results) -> None:
    seconds = DAY_SECONDS // 8 if rig.scale is BRIEF else 70 * DAY_SECONDS
    path = rig.folder() / "demand.csv"
    for name, rows in (("a smooth count each minute", counts(seconds, 0)),
                       ("a noisy count each minute", counts(seconds, 0.03)), ("jobs of about an hour", jobs(seconds))):
        path.write_text("\n".join(rows))
        started = time.perf_counter()
        said = output_of(rig.pinned([rig.build / "sluice", "pool", "size", path, "--warm-percent", 99, "--json"]))
        elapsed = time.perf_counter() - started
        best = json.loads(said)
        results.rows.append(Row(f"`pool size`, ten weeks peaking at {PEAK:,}: {name}",
                                f"{best['warm'] + best['cold']:,} scale-outs", "", elapsed, " s",
                                Target(30, at_least=False)))
