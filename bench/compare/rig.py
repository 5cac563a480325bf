"""Runs servers on one core and `sluice load` on another, and alternates the runs that are to be compared."""

import contextlib
import ctypes
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Iterator, Optional, Sequence

from results import Estimate, ratio_of

Figures = dict[str, float]
LEAST_ADMITTED = 0.9
ONE_AT_A_TIME = ("--batch", 1, "--connections", 1, "--depth", 1)


class Failure(Exception):
    """A measurement that cannot be made, or cannot be trusted."""


@dataclass(frozen=True)
class Scale:
    rounds: int
    seconds: float
    repeats: int  # of what is timed once and takes seconds, such as a node's start
    # A tail or a narrow ratio is spoilt by one stall of the host, so it comes from many short runs.
    short_rounds: int
    short_seconds: float
    keys: int
    many_keys: int
    table_sizes: tuple[int, ...]
    idle_time_scale: int
    suite_seconds: float


FULL = Scale(9, 0.8, 5, 101, 0.1, 1_000_000, 10_000_000, tuple(10 ** power for power in range(4, 9)), 1, 0.1)
BRIEF = Scale(1, 0.1, 1, 1, 0.1, 10_000, 10_000, (10_000,), 600, 0.001)


@dataclass
class Server:
    process: subprocess.Popen[str]
    address: dict[str, str]  # by transport
    # One whose clock runs fast works while it has no load, so it is stopped during the others' turns.
    restless: bool = False

    def cpu_seconds(self) -> float:
        """Of all its threads. /proc counts in ticks of 10 ms, which is too coarse for a light load."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)) != 0:
            raise Failure(f"this has ended: {self.process.args!r}")
        return time.clock_gettime(clock.value)

    def resident_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGCONT)
        yield
        if self.restless:
            self.process.send_signal(signal.SIGSTOP)


@dataclass
class Trial:
    """One way to load one server, and what its runs gave."""

    name: str
    server: Server
    transport: str
    flags: Sequence[object] = ()  # in pairs; a switch is followed by None
    spin: bool = True
    rival: Sequence[object] = ()  # the flags of another `sluice load` that runs meanwhile
    runs: list[Figures] = field(default_factory=list)
    control: Optional["Trial"] = None  # for a yardstick: the same trial again, which takes turns with it

    def figures(self, figure: str) -> list[float]:
        return [run[figure] for run in self.runs]

    def median(self, figure: str = "decisions_per_second") -> float:
        return statistics.median(self.figures(figure))

    def ratio_to(self, yardstick: "Trial", figure: str = "decisions_per_second") -> Estimate:
        control = yardstick.control.figures(figure) if yardstick.control else []
        return ratio_of(self.figures(figure), yardstick.figures(figure), control)


def controlled(yardstick: Trial) -> Trial:
    return replace(yardstick, control=replace(yardstick, name=f"{yardstick.name}, again", runs=[]))


def output_of(command: Sequence[object]) -> str:
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, timeout=900)
    if done.returncode != 0:
        raise Failure(f"{' '.join(words)}: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


class Rig(contextlib.ExitStack):
    """Owns the servers and folders of one experiment, and ends them when it is left."""

    def __init__(self, build: Path, scale: Scale) -> None:
        super().__init__()
        self.build = build
        self.scale = scale
        cpus = sorted(os.sched_getaffinity(0))[-2:]
        self.client_cpu, self.server_cpu = cpus[0], cpus[-1]

    def folder(self, within: Optional[Path] = None) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sluice-bench-", dir=within)))

    def pinned(self, command: Sequence[object], both_cores: bool = False) -> list[str]:
        cpus = f"{self.client_cpu},{self.server_cpu}" if both_cores else self.server_cpu
        return [str(word) for word in ("taskset", "-c", cpus, *command)]

    def start(self, command: Sequence[object], both_cores: bool = False) -> subprocess.Popen[str]:
        process = self.enter_context(
            subprocess.Popen(self.pinned(command, both_cores), stdout=subprocess.PIPE, text=True))
        self.callback(process.kill)
        return process

    def load_command(self, trial: Trial) -> list[object]:
        return ["taskset", "-c", self.client_cpu, self.build / "sluice", "load", "--json",
                "--transport", trial.transport, "--server", trial.server.address[trial.transport]]

    @contextlib.contextmanager
    def rival_of(self, trial: Trial) -> Iterator[None]:
        """The rival shares the client's core, and runs there only while the client sleeps."""
        if not trial.rival:
            yield
            return
        command = [str(word) for word in ("chrt", "--idle", 0, *self.load_command(trial), *trial.rival)]
        cpu_before = trial.server.cpu_seconds()
        with subprocess.Popen([*command, "--seconds", "600"], stdout=subprocess.DEVNULL) as rival:
            try:
                while rival.poll() is None and trial.server.cpu_seconds() - cpu_before < self.scale.seconds / 2:
                    time.sleep(0.01)
                yield
                rival.send_signal(signal.SIGINT)
                if rival.wait(60) != 0:
                    raise Failure(f"this failed: {' '.join(command)}")
            finally:
                rival.kill()

    def load(self, trial: Trial, *flags: object) -> Figures:
        """One run. A flag given here replaces the trial's own."""
        words = [*trial.flags, *flags]
        options = dict(zip(words[::2], words[1::2]))
        spin = ["--spin"] if trial.spin and self.client_cpu != self.server_cpu else []
        with trial.server.turn(), self.rival_of(trial):
            cpu_before = trial.server.cpu_seconds()
            figures: Figures = json.loads(output_of([
                *self.load_command(trial), *spin,
                *(word for option in options.items() for word in option if word is not None)]))
            cpu_seconds = trial.server.cpu_seconds() - cpu_before
        figures["server_busy"] = cpu_seconds / figures["seconds"]
        figures["server_ns"] = cpu_seconds * 1e9 / figures["decisions"]
        return figures

    def admitted_load(self, trial: Trial, *flags: object) -> Figures:
        figures = self.load(trial, *flags)
        share = figures["admitted"] / (figures["decisions"] + figures["lost"])
        if share < LEAST_ADMITTED:
            raise Failure(f"{trial.name}: only {share:.0%} of the checks were admitted, and refusals are cheaper")
        return figures

    def fill(self, trial: Trial, keys: int) -> None:
        """Charges every key, so that no timed run pays for creating one."""
        self.admitted_load(trial, "--keys", keys, "--distribution", "sequential", "--decisions", keys,
                           "--connections", 4, "--depth", 16)

    @staticmethod
    def turns(trials: Sequence[Trial], rounds: int) -> Iterator[Trial]:
        everyone = [*(trial.control for trial in trials if trial.control), *trials]
        for number in range(rounds):
            yield from everyone if number % 2 == 0 else reversed(everyone)

    def race(self, trials: Sequence[Trial], keys: int, short: bool = False) -> None:
        scale = self.scale
        rounds, seconds = (scale.short_rounds, scale.short_seconds) if short else (scale.rounds, scale.seconds)
        for trial in self.turns(trials, rounds):
            run = self.admitted_load(trial, "--keys", keys, "--seconds", seconds)
            trial.runs.append(run)
            print(f"  {trial.name}: {run['decisions_per_second']:,}/s, p50 {run['p50_us']:.1f} µs, "
                  f"p99 {run['p99_us']:.1f} µs, lost {run['lost']:,}, server {run['server_busy']:.0%} busy",
                  file=sys.stderr)
