"""The soak in short form. SLUICE_SOAK_DECISIONS makes it longer."""

import json
import os
import subprocess

import pytest

from harness import SLUICE

DECISIONS = int(os.environ.get("SLUICE_SOAK_DECISIONS", 400_000))
CONFIG = """
[policy.soaked]
refill = "{refill}"
resource = {{ refill = 4, capacity = {capacity} }}
subscription = {{ refill = 100, capacity = 300 }}
"""


def soak(server, *flags):
    done = subprocess.run(list(map(str, [
        SLUICE, "load", "--soak", "--server", server.address["native"], "--admin", server.address["admin"],
        "--config", server.config, "--policy", "soaked", "--keys", 5000, "--json", *flags])),
        capture_output=True, text=True, timeout=120 + DECISIONS / 10_000)
    print(done.stdout, done.stderr)
    return done.returncode, json.loads(done.stdout)


@pytest.mark.unsanitized
@pytest.mark.parametrize("refill", ["stepped", "smooth"])
def test_no_bucket_admits_too_much_and_memory_stays_flat(serve, tmp_path, refill):
    server = serve("--time-scale", 600, "--state", tmp_path / "state", config=CONFIG.format(refill=refill, capacity=12))
    status, report = soak(server, "--time-scale", 600, "--decisions", DECISIONS)
    assert (status, report["exact"], report["flat"], report["lost"]) == (0, True, True, 0)
    assert report["decisions"] >= DECISIONS
    assert min(report["admitted"], report["throttled"], report["refunds"]) > 0
    assert server.stats()["admitted"] == report["admitted"]


def test_the_soak_catches_a_server_that_admits_too_much(serve):
    server = serve(config=CONFIG.format(refill="stepped", capacity=200))
    server.config.write_text(CONFIG.format(refill="stepped", capacity=12))
    status, report = soak(server, "--decisions", 20_000)
    assert (status, report["exact"]) == (2, False) and report["resource"]["over"] > 0
