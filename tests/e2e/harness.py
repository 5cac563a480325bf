"""Starts and stops the real binary for the end-to-end tests."""

import contextlib
import http.client
import itertools
import json
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SLUICE_BUILD", ROOT / "build")).resolve()
SLUICE = BUILD / "sluice"
BACK_ENDS = os.environ.get("SLUICE_IO", "uring,epoll").split(",")
PORT_FLAGS = {"native": "--port", "http": "--http-port", "redis": "--resp-port", "admin": "--admin-port"}


@pytest.fixture(name="io")
def one_back_end():
    """A file whose tests do not depend on the event loop imports this, and they then run on the first back end only."""
    return BACK_ENDS[0]


def port_flags_for(flags):
    return [*PORT_FLAGS.values(), *["--rls-port"] * ("--rls-config" in flags)]


def shared_file(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path


def run(*arguments, **options):
    """Runs a sluice command to its end."""
    return subprocess.run([SLUICE, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options)


def refusal_to_serve(*flags, **options):
    """The one line with which `sluice serve` must decline to start. Ports not among the flags are free ones."""
    ports = [word for flag in port_flags_for(flags) if flag not in flags for word in (flag, 0)]
    done = run("serve", *flags, *ports, **options)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def wait_until(condition, seconds=30):
    """Polls for something that another process does, and returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def own_ports():
    """Ports below those that Linux gives out by itself, which no other worker of this run uses, again and again."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = range(20_000 + worker, 32_768, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)))
    # The order keeps two runs on one machine apart.
    return itertools.cycle(random.Random(os.getpid()).sample(ports, len(ports)))


OWN_PORTS = own_ports()


def free_port():
    """For programs that cannot choose their own, or that restart. No other test takes it while it is unused."""
    for port in itertools.islice(OWN_PORTS, 100):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    pytest.fail("found no free port")


def lasting_ports(flags=()):
    """The flags for a server whose successor is to take its ports."""
    return [word for flag in port_flags_for(flags) for word in (flag, free_port())]


def pause(process):
    """Sends SIGSTOP, and waits until it has taken effect, since a process's threads run on for a moment."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


@contextlib.contextmanager
def paused(process):
    pause(process)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class RunningCommand:
    """A sluice command that serves until it is stopped. It has printed its `banner` by the time this is made."""

    def __init__(self, command, flags, **options):
        self.errors = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            [SLUICE, command, *flags], stdout=subprocess.PIPE, stderr=self.errors, text=True, **options)
        self.banner = ""
        while "Try:" not in self.banner:
            line = self.process.stdout.readline()
            assert line, f"sluice {command} did not start: {self.log()}"
            self.banner += line

    def log(self):
        # The command shares this file's position, so a seek would make it write over its own log.
        descriptor = self.errors.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Fails the test if the command crashed, or does not stop cleanly."""
        if self.process.poll() is None:
            self.process.terminate()
        try:
            assert self.process.wait(60) in (0, -signal.SIGKILL), self.log()
        finally:
            self.kill()
            self.process.stdout.close()


class Server(RunningCommand):
    """`sluice serve` on free ports. `address[name]` is as printed at start-up, and `port[name]` is its number."""

    def __init__(self, *flags, io="uring", **options):
        flags = list(map(str, flags))
        defaults = {**dict.fromkeys(port_flags_for(flags), "0"), "--io": io, "--shards": "2", "--buckets": "100000"}
        for flag, value in defaults.items():
            if flag not in flags:
                flags += [flag, value]
        super().__init__("serve", flags, **options)
        self.address = dict(re.findall(r"^  (native|http|redis|rls|admin|peer) +(\S+)", self.banner, re.M))
        self.port = {name: int(at.rsplit(":")[-1]) for name, at in self.address.items() if not at.startswith("unix:")}

    def request(self, listener, method, target, body=None, headers=None):
        """One HTTP request to "http" or "admin". Returns the response, with its bytes in `body`."""
        connection = http.client.HTTPConnection(self.address[listener], timeout=60)
        try:
            connection.request(method, target, json.dumps(body) if isinstance(body, (dict, list)) else body,
                               headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def stats(self):
        return json.loads(self.request("admin", "GET", "/v1/stats").body)
