"""`sluice check` and `sluice refund`, and a client in another language."""

import json
import os
import socket
import subprocess
import sys

import pytest

from harness import ROOT, run
from native import Check, client_of

VM = "/subscriptions/S/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/vm"
both_transports = pytest.mark.parametrize("transport", ["udp", "tcp"])


def asker(server, *common):
    return lambda *words, command="check": run(command, *words, "--server", server.address["native"], *common)


@both_transports
def test_the_exit_status_and_the_sentence_give_the_verdict(serve, transport):
    ask = asker(serve(), "--transport", transport)
    done = ask("UpdateVM", "s", "vm", "--cost", 12)
    assert (done.returncode, done.stdout) == (0, "admitted; tokens left: resource 0, subscription 1488\n")
    done = ask("updatevm", "S", "VM")
    assert done.returncode == 1 and done.stdout.startswith("throttled by the resource, retry in ")
    done = ask("UpdateVM", "s", "other", "--cost", 13)
    assert done.returncode == 1 and done.stdout.startswith("too-costly by the resource")
    assert ask("UpdateVM", "s", "vm", "--region", "elsewhere").returncode == 0


def test_a_look_changes_nothing_and_a_refund_stops_at_the_capacity(serve):
    server = serve()
    ask = asker(server, "--json")
    assert json.loads(ask("UpdateVM", "s", "vm", "--cost", 0).stdout)["resource_remaining"] == 12
    assert server.stats()["buckets_live"] == 0
    ask("UpdateVM", "s", "vm", "--cost", 5)
    left = [json.loads(ask("UpdateVM", "s", "vm", "--cost", 3, command="refund").stdout) for _ in range(2)]
    assert [(each["resource_remaining"], each["subscription_remaining"]) for each in left] == [(10, 1498), (12, 1500)]


def test_a_url_names_its_route_policy_and_override(serve):
    ask = asker(serve(config="""
        [[override]]
        policy = "UpdateVM"
        for = ["s"]
        subscription = { refill = 1500, capacity = 4500 }
    """))
    answer = json.loads(ask("--url", "POST", f"https://example.com{VM}/start?api-version=1", "--json").stdout)
    assert (answer["policy"], answer["override"], answer["subscription_remaining"]) == ("UpdateVM", True, 4499)
    assert answer["route"].endswith("/start")
    assert ask("--url", "GET", "/elsewhere").stdout == "admitted: no route matches\n"


def test_a_name_cannot_drive_the_terminal(serve):
    done = asker(serve())("--url", "GET", VM + "%1b%5b2J")
    assert done.returncode == 0 and "[2J" in done.stdout and "\x1b" not in done.stdout


def test_wait_sleeps_out_a_refusal_only_if_it_ends_in_time(serve):
    ask = asker(serve("--time-scale", 100, config="""
        [policy.minute]
        subscription = { refill = 1, capacity = 1 }
        [policy.day]
        period = "24h"
        subscription = { refill = 1, capacity = 1 }
    """))
    assert [ask("minute", "s", "--wait", 60).returncode for _ in range(2)] == [0, 0]
    assert [ask("day", "s", "--wait", 60).returncode for _ in range(2)] == [0, 1]


@pytest.mark.parametrize("words, cause", [
    (["Nope", "s"], "policy"), (["UpdateVM"], "SUBSCRIPTION"), (["UpdateVM", "s" * 513], "512"),
    (["UpdateVM", "s", "--cost", "-1"], "--cost"), (["UpdateVM", "s", "--header", "a: b"], "--url"),
])
def test_a_bad_check_names_its_cause_and_charges_nothing(serve, words, cause):
    server = serve()
    done = asker(server)(*words)
    assert done.returncode == 2 and cause in done.stderr and not done.stdout
    assert server.stats()["buckets_live"] == 0


def test_a_server_that_is_down_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        done = run("check", "UpdateVM", "s", "--server", address, "--transport", "tcp", "--timeout", 0.2)
    assert done.returncode == 2 and address in done.stderr and "sluice serve" in done.stderr


@both_transports
def test_the_python_client_gets_right_answers(serve, transport):
    server = serve()
    client = client_of(server, transport)
    answers = client.decide(*[Check("UpdateVM", "s", "vm")] * 13, Check("Nope", "s"), Check("UpdateVM", "t"))
    assert [answer.verdict for answer in answers] == ["admitted"] * 12 + ["throttled", "error", "admitted"]
    assert [answer.resource_remaining for answer in answers[:13]] == [*range(11, -1, -1), 0]
    assert 0 < answers[12].retry_after_ms <= 60_000
    routed = client.route("GET", VM)
    assert (routed.policy, routed.subscription, routed.answer.resource_remaining) == ("LowCostGet", "S", 35)
    client.close()
    program = [sys.executable, ROOT / "examples/native_client.py", transport, *server.address["native"].split(":")]
    assert [subprocess.run([*program, "UpdateVM", "s", name]).returncode for name in ("vm", "other")] == [1, 0]


def test_a_stray_argument_is_quoted_as_text():
    done = run(os.fsdecode(b"a\x1b[1m\xff\x80b"))
    assert (done.returncode, r"a\x1b[1m\xff\x80b" in done.stderr) == (2, True), done.stderr
