"""What a caller can ask for to leave room: a reserve, and the margin of `check --wait`."""

import json
import time

import pytest

from harness import run

VM = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/vm"
TEN = """
    [policy.ten]
    period = "1h"
    subscription = { refill = 1, capacity = 10 }
    [[route]]
    path = "/ten/{tenant}"
    policy = "ten"
    subscription = "{tenant}"
"""


def check(server, *words):
    return run("check", *words, "--server", server.address["native"])


@pytest.mark.parametrize("words", [
    ["ten", "s"], ["ten", "s", "--transport", "tcp"], ["--url", "GET", "/ten/s"],
    ["UpdateVM", "s", "--and", "ten", "s"],
])
def test_check_leaves_a_reserve_that_others_can_spend(serve, words):
    server = serve(config=TEN)
    assert check(server, "ten", "s", "--cost", 5).returncode == 0
    assert [check(server, *words, "--reserve", 25).returncode for _ in range(3)] == [0, 0, 1]
    assert check(server, "ten", "s", "--cost", 3).stdout == "admitted; tokens left: subscription 0\n"


def test_a_refusal_names_the_reserve_which_may_have_a_percent_sign(serve):
    server = serve(config=TEN)
    assert check(server, "ten", "s", "--cost", 8, "--reserve", "20%").returncode == 0
    for words in ["ten", "s"], ["--url", "GET", "/ten/s"], ["UpdateVM", "s", "--and", "ten", "s"]:
        assert "so as to leave a reserve of 20%" in check(server, *words, "--reserve", "20%").stdout.splitlines()[0]
    assert "reserve" not in check(server, "ten", "s", "--cost", 3).stdout
    assert "from 0 to 100, such as 20 or 20%" in check(server, "ten", "s", "--reserve", 0.2).stderr


@pytest.mark.parametrize("command", [["emulate"], ["proxy", "--upstream", "http://127.0.0.1:1"]], ids=lambda it: it[0])
def test_a_bad_time_scale_is_told_no_range_but_its_own(command):
    for value, words in ("0.5", "is not a whole number"), ("9" * 30, "is too large"), ("0", "from 1 to"):
        done = run(*command, "--time-scale", value)
        assert done.returncode == 2 and "--time-scale" in done.stderr and words in done.stderr


def test_admit_leaves_a_reserve_and_waits_until_it_can(serve):
    server = serve(config=TEN)
    ten = {"policy": "ten", "subscription": "s"}

    def admit(body):
        return server.request("http", "POST", "/v1/admit", body)

    assert [admit({**ten, "cost": 4, "reserve": 50}).status for _ in range(2)] == [200, 429]
    assert 2 * 3600 < int(admit({**ten, "cost": 4, "reserve": 50}).getheader("Retry-After")) <= 3 * 3600
    assert admit({"all": [{"policy": "UpdateVM", "subscription": "s"}, {**ten, "reserve": 60}]}).status == 429
    answers = json.loads(admit([{**ten, "reserve": percent} for percent in (100, 50, 50, 0, None)]).body)
    assert [answer["subscription_remaining"] for answer in answers] == [6, 5, 5, 4, 3]


def test_a_bad_reserve_or_margin_is_named_and_charges_nothing(serve):
    server = serve(config=TEN)
    for reserve in (101, 256, -1, 0.2, "20", True, [20]):
        body = {"policy": "ten", "subscription": "s", "reserve": reserve}
        response = server.request("http", "POST", "/v1/admit", body)
        assert response.status == 400 and b"reserve is not a whole number from 0 to 100" in response.body
    for flag, value in [("--reserve", 101), ("--reserve", 256), ("--reserve", 0.2), ("--margin", -1)]:
        done = check(server, "ten", "s", flag, value)
        assert done.returncode == 2 and flag in done.stderr
    assert server.stats()["buckets_live"] == 0


@pytest.mark.parametrize("io", ["epoll"])
def test_a_paced_script_meets_no_429_although_its_first_call_was_slow(serve):
    pacer, service = serve("--time-scale", 20), serve("--time-scale", 20)
    statuses, seconds = [], []
    began_at = time.monotonic()
    for call in range(16):
        assert check(pacer, "--url", "PATCH", VM, "--wait", 60).returncode == 0
        if call == 0:
            time.sleep(0.4)
        statuses.append(service.request("http", "PATCH", "/v1/gate" + VM).status)
        seconds.append(time.monotonic() - began_at)
    if seconds[0] > 1 or pacer.stats()["throttled"] == 0:
        pytest.skip("this machine was too slow to keep the first call within the margin, or to drain the bucket")
    assert statuses == [200] * 16


@pytest.mark.parametrize("io", ["epoll"])
def test_the_margin_is_slept_only_after_a_refusal_and_does_not_count_against_the_wait(serve):
    server = serve(config='[policy.one]\nperiod = "1s"\nsubscription = { refill = 1, capacity = 1 }\n')
    began_at = time.monotonic()
    assert check(server, "one", "s", "--wait", 1, "--margin", 3600).returncode == 0
    assert check(server, "one", "s", "--wait", 2, "--margin", 2).returncode == 0
    assert server.stats()["throttled"] == 0 or time.monotonic() - began_at > 2.99
