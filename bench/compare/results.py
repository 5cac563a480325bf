"""What the experiments find."""

from dataclasses import dataclass, field
from typing import Optional


@dataclass(frozen=True)
class Target:
    bound: float
    at_least: bool = True

    def met_by(self, value: float) -> bool:
        return value >= self.bound if self.at_least else value <= self.bound


@dataclass(frozen=True)
class Row:
    workload: str
    sluice: str
    beside: str
    value: float
    unit: str = " ×"
    target: Optional[Target] = None
    headline: bool = False

    @property
    def missed(self) -> bool:
        return self.target is not None and not self.target.met_by(self.value)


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
    suites: list[tuple[str, str, str]] = field(default_factory=list)  # program, benchmark, figure

    def plot(self, chart: str, bar: Bar) -> None:
        self.charts.setdefault(chart, []).append(bar)


def figure(value: float) -> str:
    """Three significant digits, which is more than two runs agree on."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def rate(per_second: float) -> str:
    return f"{figure(per_second / 1e6)} M/s" if per_second >= 1e6 else f"{figure(per_second / 1e3)} k/s"


def count(number: int) -> str:
    return f"{number // 1_000_000} M" if number >= 1_000_000 else f"{number // 1000} k"
