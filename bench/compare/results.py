"""What the experiments find, and how it is judged."""

import statistics
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Optional, Sequence, Union


@dataclass(frozen=True)
class Target:
    bound: float
    at_least: bool = True

    def met_by(self, value: float) -> bool:
        return value >= self.bound if self.at_least else value <= self.bound


@dataclass(frozen=True)
class Estimate:
    """A figure from many rounds. The middle half of the rounds lay between `low` and `high`."""

    value: float
    low: float
    high: float
    control: Optional[float] = None  # the yardstick's ratio to itself, which would be 1 on a quiet machine


def quartiles(values: Sequence[float]) -> tuple[float, float]:
    if len(values) < 2:
        return values[0], values[0]
    low, _, high = statistics.quantiles(values, n=4, method="inclusive")
    return low, high


def median_of(values: Sequence[float]) -> Estimate:
    return Estimate(statistics.median(values), *quartiles(values))


def ratio_of(ours: Sequence[float], yardstick: Sequence[float], control: Sequence[float] = (),
             scale: float = 1) -> Estimate:
    """Each sequence has a figure for each round. `control` is from other runs of the yardstick, in the same rounds."""
    ratios = [scale * one / other for one, other in zip(ours, yardstick)]
    return replace(median_of(ratios), control=ratio_of(control, yardstick).value if control else None)


def factor_between(one: float, other: float) -> float:
    return max(one / other, other / one)


class Verdict(Enum):
    MET = "met"
    MISSED = "missed"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Row:
    workload: str
    sluice: str
    beside: str
    result: Union[float, Estimate]
    unit: str = " ×"
    target: Optional[Target] = None
    headline: bool = False

    @property
    def value(self) -> float:
        return self.result.value if isinstance(self.result, Estimate) else self.result

    @property
    def control(self) -> Optional[float]:
        return self.result.control if isinstance(self.result, Estimate) else None

    @property
    def verdict(self) -> Optional[Verdict]:
        """A run proves nothing if the yardstick is further from itself than the target allows Sluice to be from it,
        or than Sluice is from the target."""
        if self.target is None:
            return None
        if self.control is not None:
            allowed = factor_between(self.target.bound, 100 if self.unit == "%" else 1)
            if factor_between(self.control, 1) > min(allowed, factor_between(self.value, self.target.bound)):
                return Verdict.INCONCLUSIVE
        return Verdict.MET if self.target.met_by(self.value) else Verdict.MISSED


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    text: str
    ours: bool


@dataclass
class Results:
    rows: list[Row] = field(default_factory=list)
    charts: dict[str, list[Bar]] = field(default_factory=dict)
    topics: dict[str, list[Row]] = field(default_factory=dict)  # the same rows, by the heading that they stand under

    def plot(self, chart: str, bar: Bar) -> None:
        self.charts.setdefault(chart, []).append(bar)


def figure(value: float) -> str:
    """Three significant digits, which is more than two runs agree on."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def rate(per_second: float) -> str:
    return f"{figure(per_second / 1e6)} M/s" if per_second >= 1e6 else f"{figure(per_second / 1e3)} k/s"


def count(number: int) -> str:
    return f"{number // 1_000_000} M" if number >= 1_000_000 else f"{number // 1000} k"
