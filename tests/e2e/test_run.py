"""`sluice run`."""

import contextlib
import os
import signal
import subprocess

import pytest

from api_rules import RULES, command, left
from harness import SLUICE, free_port, run, wait_until
from test_retries import Relay

# Under this scale a hold of `jobs` lasts 0.9 s.
FAST = ["--time-scale", 4000]


@contextlib.contextmanager
def running(address, *words, script="echo started; read line"):
    """A job that has its place, and by default lasts until it is sent a line."""
    with subprocess.Popen([SLUICE, "run", "jobs", "s", "--server", address, *map(str, words), "--", "sh", "-c", script],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        try:
            assert job.stdout.readline() == "started\n"
            yield job
        finally:
            job.kill()


def finish(job):
    errors = job.communicate("\n", timeout=60)[1]
    return job.returncode, errors


def test_the_command_gets_its_words_and_its_input_and_gives_its_status(serve):
    server = serve(config=RULES)
    words = ["[a,b]", "$HOME; x", "", "--help", "--", "check"]
    done = run("run", "jobs", "s", "r", "--server", server.address["native"], "--", "sh", "-c",
               'cat; printf "%s|" "$@"; exit 9', "sh", *words, input="in|")
    assert (done.returncode, done.stdout.split("|"), done.stderr) == (9, ["in", *words, ""], "")
    assert left(server, "jobs", "s") == 1


@pytest.mark.parametrize("words, status, cause", [
    (["jobs", "s", "--", "no-such-program"], 127, "no-such-program"), (["jobs", "s", "--", "/"], 126, "cannot run"),
    (["jobs", "s", "--", "sh", "-c", "kill -9 $$"], 137, ""), (["jobs", "s", "true"], 2, "-- COMMAND"),
    (["jobs", "s", "r", "true"], 2, "put -- before"), (["jobs", "--", "true"], 2, "SUBSCRIPTION"),
    (["rate", "s", "--", "true"], 2, "concurrent"),
])
def test_a_failure_has_its_status_and_leaves_no_hold(serve, words, status, cause):
    server = serve(config=RULES)
    done = command(server, "run", *words)
    assert done.returncode == status and cause in done.stderr
    assert left(server, "jobs", "s") == 1


def test_without_a_place_it_refuses_or_waits(serve):
    server = serve(config=RULES)
    with running(server.address["native"], "--and", "rate", "s") as first:
        done = command(server, "run", "jobs", "s", "--and", "rate", "s", "--", "echo", "ran")
        assert (done.returncode, done.stdout) == (75, "") and "retry in 3" in done.stderr
        waiting = ["jobs", "s", "--server", server.address["native"], "--wait", "60", "--", "echo", "ran"]
        with subprocess.Popen([SLUICE, "run", *waiting], stdout=subprocess.PIPE, text=True) as second:
            wait_until(lambda: server.stats()["throttled"] > 1)
            assert finish(first) == (0, "")
            assert second.stdout.read() == "ran\n"
    assert [left(server, policy, "s") for policy in ("jobs", "rate")] == [1, 4]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_command_and_the_hold_is_released(serve, number):
    server = serve(config=RULES)
    with running(server.address["native"], script=f"trap 'exit 3' {number:d}; echo started; read line") as job:
        job.send_signal(number)
        assert job.wait(60) == 3
    assert left(server, "jobs", "s") == 1


def test_the_command_does_not_outlive_a_runner_that_is_killed(serve):
    script = "trap 'echo stopped; exit' TERM; echo started; read line"
    with running(serve(config=RULES).address["native"], script=script) as job:
        job.kill()
        assert job.stdout.read() == "stopped\n"


def test_the_hold_is_renewed_over_a_bad_network(serve):
    server = serve("--time-scale", 2000, config=RULES)
    with contextlib.closing(Relay(server)) as relay, running(relay.address, "--timeout", 60) as job:
        assert command(server, "run", "jobs", "s", "--wait", 2, "--", "true").returncode == 75
        assert finish(job) == (0, "")
    assert left(server, "jobs", "s") == 1


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_the_hold_survives_a_restart_with_saved_state(serve, tmp_path, transport):
    flags = ["--port", free_port(), "--state", tmp_path / "state"]
    server = serve(*flags, config=RULES)
    with running(server.address["native"], "--transport", transport) as job:
        server.stop()
        server = serve(*flags, config=RULES)
        assert left(server, "jobs", "s") == 0
        assert finish(job) == (0, "")
    assert left(server, "jobs", "s") == 1


def test_a_lost_hold_is_reported_and_taken_again(serve):
    flags = ["--port", free_port(), *FAST]
    server = serve(*flags, config=RULES)
    with running(server.address["native"]) as job:
        server.kill()
        serve(*flags, config=RULES)
        assert "is lost" in job.stderr.readline() and "in force again" in job.stderr.readline()
        assert finish(job)[0] == 0


def test_a_lost_hold_can_stop_the_command(serve):
    server = serve(*FAST, config=RULES)
    with running(server.address["native"], "--on-loss", "stop", "--timeout", 1) as job:
        server.kill()
        assert job.wait(60) == 128 + signal.SIGTERM
        assert "could not be renewed in time" in job.stderr.read()


@pytest.mark.parametrize("choice, status, output", [("fail", 2, ""), ("admit", 0, "ran\n")])
def test_the_caller_chooses_what_silence_means(tmp_path, choice, status, output):
    done = run("run", "jobs", "s", "--server", f"unix:{tmp_path}/none", "--on-silence", choice, "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (status, output) and done.stderr


def test_the_command_can_use_the_terminal_and_its_interrupt_key(serve):
    server = serve(config=RULES)
    keyboard, terminal = os.openpty()
    script = "trap 'exit 4' INT; read line < /dev/tty; echo $line; read line"
    words = [SLUICE, "run", "jobs", "s", "--server", server.address["native"], "--", "sh", "-c", script]
    with subprocess.Popen(["env", "--default-signal=INT", "setsid", "--ctty", *words], stdin=terminal,
                          stdout=subprocess.PIPE) as job, open(keyboard, "wb", 0) as keys:
        os.close(terminal)
        keys.write(b"typed\n")
        assert job.stdout.readline() == b"typed\n"
        keys.write(b"\3")
        assert job.wait(60) == 4
    assert left(server, "jobs", "s") == 1
