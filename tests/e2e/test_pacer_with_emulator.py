"""`sluice proxy` in front of `sluice emulate`."""

import contextlib
import csv
import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from emulator import VMS, WEST, with_group
from upstreams import jittery_relay

TIME_SCALE = 25
PERIOD_SECONDS = 60 / TIME_SCALE


def sent_span_ms(row):
    arrived_ms = round(datetime.fromisoformat(row["time"]).timestamp() * 1000)
    return arrived_ms, arrived_ms + int(row["waited_ms"])


@pytest.mark.unsanitized
@pytest.mark.parametrize("vm_count, refill", [(0, 300), (50, 4 * 50)], ids=["one bucket", "a bucket for each VM"])
def test_three_callers_and_a_fourth_that_goes_round(endpoint, tmp_path, vm_count, refill):
    emulator = with_group(endpoint("emulate", "--no-tls", "--arm-limits", "--time-scale", TIME_SCALE))
    for number in range(vm_count):
        assert emulator.call("PUT", f"{VMS}/vm-{number}", WEST).status == 201

    def request_for(number):
        return ("POST", f"{VMS}/vm-{number % vm_count}/start") if vm_count else ("GET", VMS)

    with jittery_relay(emulator.address, 0.4, seed=15) as relay, ThreadPoolExecutor(500) as pool:
        proxy = endpoint("proxy", "--upstream", relay.url, "--no-tls", "--time-scale", TIME_SCALE, "--log",
                         tmp_path / "calls.csv", config='[[caller]]\nname = "urgent"\npriority = 1\n')
        has_ended = threading.Event()

        def call(caller, number):
            return proxy.call(*request_for(number), headers={"X-Sluice-Caller": caller}).status

        def steadily(percent_of_refill, act):
            draw, results = random.Random(percent_of_refill), []
            while not has_ended.wait(draw.uniform(0, 2 * PERIOD_SECONDS * 100 / (refill * percent_of_refill))):
                results.append(act(draw.randrange(1000)))
            return results

        with ThreadPoolExecutor(100) as side, contextlib.ExitStack() as ending:
            ending.callback(has_ended.set)
            urgent = side.submit(steadily, 10, lambda number: side.submit(call, "urgent", number))
            direct = side.submit(steadily, 20, lambda n: (emulator.call(*request_for(n)).status, time.monotonic()))
            statuses = list(pool.map(call, itertools.cycle(["one", "two", "two"]), range(2000)))
            has_ended.set()
            statuses += [future.result() for future in urgent.result()]

    assert set(statuses) <= {200, 202}
    assert sum(request.status == 429 for request in relay.requests) < len(relay.requests) / 100

    # The budget is taken just before the last refill that still left many calls waiting.
    admitted = sorted(request.time for request in relay.requests if request.status != 429)
    periods = int((admitted[-refill] - admitted[0]) / PERIOD_SECONDS)
    end = admitted[0] + periods * PERIOD_SECONDS
    budget = (3 + periods - 1) * refill - sum(status != 429 and at < end for status, at in direct.result())
    used = sum(at < end for at in admitted)
    print(f"{used} of {budget} in {periods} periods; {len(relay.requests) - len(admitted)} 429s of {len(relay.requests)}")
    assert periods >= 3 and used >= 0.9 * budget

    rows = [row for row in csv.DictReader((tmp_path / "calls.csv").open()) if row["attempts"] == "1"]
    assert sum(row["caller"] == "urgent" for row in rows) > 50
    for row in rows:
        if row["caller"] == "urgent":
            arrived_ms, sent_ms = sent_span_ms(row)
            assert not [other for other in rows if other["caller"] != "urgent" and other["url"] == row["url"]
                        and arrived_ms + 2 < sent_span_ms(other)[1] < sent_ms - 2]
