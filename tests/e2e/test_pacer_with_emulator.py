"""`sluice proxy` in front of `sluice emulate`."""

import contextlib
import csv
import random
import re
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from emulator import VMS, banner_lines, run_node_sdk, run_python_sdk, with_group
from upstreams import jittery_relay

TIME_SCALE = 25
PERIOD_SECONDS = 60 / TIME_SCALE
REFILL, CAPACITY = 300, 900  # of lists


def wait_span_ms(row):
    arrived_ms = round(datetime.fromisoformat(row["time"]).timestamp() * 1000)
    return arrived_ms, arrived_ms + int(row["waited_ms"])


@pytest.mark.unsanitized
def test_three_callers_and_a_fourth_that_goes_round(endpoint, tmp_path):
    emulator = with_group(endpoint("emulate", "--no-tls", "--arm-limits", "--time-scale", TIME_SCALE))
    with jittery_relay(emulator.address, 0.4, seed=15) as relay, ThreadPoolExecutor(500) as pool:
        proxy = endpoint("proxy", "--upstream", relay.url, "--no-tls", "--time-scale", TIME_SCALE, "--log",
                         tmp_path / "calls.csv", config='[[caller]]\nname = "urgent"\npriority = 1\n')
        has_ended = threading.Event()

        def call(caller):
            return proxy.call("GET", VMS, headers={"X-Sluice-Caller": caller}).status

        def steadily(percent_of_refill, act):
            draw, results = random.Random(percent_of_refill), []
            while not has_ended.wait(draw.uniform(0, 2 * PERIOD_SECONDS * 100 / (REFILL * percent_of_refill))):
                results.append(act())
            return results

        with ThreadPoolExecutor(100) as side, contextlib.ExitStack() as ending:
            ending.callback(has_ended.set)
            urgent = side.submit(steadily, 10, lambda: side.submit(call, "urgent"))
            direct = side.submit(steadily, 20, lambda: (emulator.call("GET", VMS).status, time.monotonic()))
            statuses = list(pool.map(call, ["one", "two", "two", "two"] * 500))
            has_ended.set()
            statuses += [future.result() for future in urgent.result()]

    assert set(statuses) == {200}
    assert sum(request.status == 429 for request in relay.requests) < len(relay.requests) / 100

    # The budget is taken just before the last refill that still left many calls waiting.
    admitted = sorted(request.time for request in relay.requests if request.status != 429)
    periods = int((admitted[-REFILL] - admitted[0]) / PERIOD_SECONDS)
    end = admitted[0] + periods * PERIOD_SECONDS
    budget = CAPACITY + (periods - 1) * REFILL - sum(status != 429 and at < end for status, at in direct.result())
    assert periods >= 3 and sum(at < end for at in admitted) >= 0.9 * budget

    rows = [row for row in csv.DictReader((tmp_path / "calls.csv").open()) if row["attempts"] == "1"]
    urgent_waits = [wait_span_ms(row) for row in rows if row["caller"] == "urgent"]
    others_sent_ms = [wait_span_ms(row)[1] for row in rows if row["caller"] != "urgent"]
    assert len(urgent_waits) > 50
    assert not [at for start, end in urgent_waits for at in others_sent_ms if start + 2 < at < end - 2]


@pytest.mark.parametrize("run_sdk, language, suffix", [(run_python_sdk, "Python", "py"), (run_node_sdk, "Node", "js")],
                         ids=["py", "js"])
def test_an_sdk_polls_and_pages_through_the_proxy(endpoint, tmp_path, run_sdk, language, suffix):
    emulator = with_group(endpoint("emulate", "--time-scale", 20, config="[emulate]\npage_size = 2\n"))
    proxy = endpoint("proxy", "--upstream", emulator.url, "--upstream-ca", emulator.certificate, "--time-scale", 20,
                     "--log", tmp_path / "calls.csv")
    # The proxy's lines leave the credential to the user.
    dummy = textwrap.indent(re.split("^(?:const )?client = ", banner_lines(emulator, language)[1], flags=re.M)[0], "  ")
    proxy.banner = re.sub(f"^{language}.*:\n", lambda heading: heading[0] + dummy, proxy.banner, flags=re.M)
    assert run_sdk(proxy, f"vms.{suffix}") == {"left": list("bcde"), "error": "ResourceNotFound"}
    rows = list(csv.DictReader((tmp_path / "calls.csv").open()))
    assert any("/operations/" in row["url"] for row in rows) and any("skip" in row["url"].lower() for row in rows)
    assert {row["region"] for row in rows if "/virtualMachines/a" in row["url"]} == {"westus"}
