"""What `sluice pool size` advises, and `sluice pool simulate` with a pool's every setting."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

import released_sizing
from harness import ROOT, SLUICE, run, shared_file
from harness import one_back_end  # noqa: F401 (a fixture)
from pools import pool

MANUAL = ROOT / "docs/pool-sizing.md"


@pytest.fixture
def demand(tmp_path):
    """For two weeks, over a change of Berlin's clocks: each half hour six instances in office hours, and else one."""
    rows = ["time,instances", "2026-03-22T23:00:00Z,0"]
    for half_hours in range(14 * 48):
        at = datetime(2026, 3, 22, 23, 5, tzinfo=timezone.utc) + timedelta(minutes=30 * half_hours)
        at = at.astimezone(ZoneInfo("Europe/Berlin"))
        rows += [f"{at.isoformat()},{6 if at.weekday() < 5 and 8 <= at.hour < 18 else 1}",
                 f"{(at + timedelta(minutes=10)).isoformat()},0"]
    path = tmp_path / "demand.csv"
    path.write_text("\n".join(rows))
    return path


def said(*arguments):
    done = run("pool", *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def answer(*arguments):
    return json.loads(said(*arguments, "--json"))


def apply(command, server):
    done = subprocess.run(f"{command} --json --admin {server.address['admin']}", shell=True, capture_output=True,
                          text=True, env={"PATH": str(SLUICE.parent)}, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["pool"]["properties"]


def test_the_released_answers_stay_but_for_ties(tmp_path):
    def quicker_state_first(row):
        return round(row["cost"], 7), row["cold"], row["powerState"] == "Deallocated"

    released = [json.loads(line) for line in released_sizing.ANSWERS.read_text().splitlines()]
    for now, then in zip(released_sizing.answers_of(SLUICE, tmp_path), released, strict=True):
        if then["question"].startswith("size") and then["rows"][0]["warm"] > 0:
            then["rows"].sort(key=quicker_state_first)
        assert json.dumps(now) == json.dumps(then)


def test_a_tie_goes_to_the_quicker_state_on_the_real_trace():
    found = answer("size", shared_file("pools/demand.csv"), "--warm-percent", 99)
    assert (found["max"], found["min"], found["powerState"]) == (132, 10, "Hibernated")


@pytest.mark.parametrize("wait, state, keep", [("10s", "Running", 6), ("45", "Hibernated", 6), ("5m", "Running", 0)])
def test_size_takes_a_goal_for_the_wait(demand, wait, state, keep):
    found = answer("size", demand, "--p95-wait", wait)
    assert (found["powerState"], found["max"]) == (state, keep)


def test_size_leads_with_a_command_that_makes_that_pool(demand, serve):
    lines = said("size", demand, "--warm-percent", 99, "--probe-on-claim", "--max-age", "30 days", "--zone", 1,
                 "--max-unavailable", "25%").splitlines()
    assert lines[0].startswith("The cheapest pool found to serve 99% warm: --max 6 --min 0 --power-state Hibernated")
    server = serve("--simulate-machines")
    made = apply(lines[2], server)
    assert (made["virtualMachineState"], made["elasticityProfile"]["maxReadyCapacity"]) == ("Hibernated", 6)
    assert (made["healthProfile"]["probeOnClaim"], made["rolloutPolicy"]["maxUnavailable"]) == (True, "25%")
    assert {machine["zone"] for machine in pool(server, "show", "my-pool", "--json")["machines"]} == {"1"}


def test_each_compared_command_gives_the_pool_that_was_judged(demand, serve):
    flags = "size", demand, "--warm-percent", 100, "--compare", "--time-zone", "Europe/Berlin"
    found = answer(*flags)
    fixed, schedule, dynamic = found["pools"]
    assert schedule["command"] == ("sluice pool create my-pool --max 1 --min 1 --schedule "
                                   "'Mon-Fri 08:00-18:00 Europe/Berlin keep=6' --power-state Hibernated")
    assert (found["kind"], schedule["cold"], found["judgedFromSeconds"]) == ("schedule", 0, 7 * 86_400)
    assert said(*flags).splitlines()[2].strip() == schedule["command"]
    for one in found["pools"]:
        again = answer("simulate", demand, "--judge-from", "7d", *shlex.split(one["command"])[4:])["states"][0]
        assert again.items() < one.items()

    server = serve("--simulate-machines")
    assert apply(dynamic["command"], server)["elasticityProfile"]["dynamicSizing"]["enabled"]
    changes = answer(*flags, "--for-pool", "my-pool")["pools"]
    for change in changes[1], changes[0], changes[2]:
        profile = apply(change["command"], server)["elasticityProfile"]
        assert (profile["maxReadyCapacity"], profile["minReadyCapacity"]) == (change["max"], change["min"])
        assert bool(profile.get("schedules")) == (change["kind"] == "schedule")
        assert profile["dynamicSizing"]["enabled"] == (change["kind"] == "dynamic")


def test_a_much_cheaper_near_miss_comes_right_under_the_answer(demand, tmp_path):
    flags = "size", demand, "--warm-percent", 100, "--compare"
    assert "The schedule is in UTC" in said(*flags)
    flags += "--time-zone", "Europe/Berlin"
    assert not re.search("near miss|in UTC", said(*flags))
    demand.write_text(demand.read_text().replace("2026-04-04T03:05:00+02:00,1", "2026-04-04T03:05:00+02:00,4"))
    schedule = answer(*flags)["pools"][1]
    assert schedule["nearMiss"] and not schedule["reachesGoal"]
    lines = said(*flags, "--html", tmp_path / "page.html").splitlines()
    assert lines[0].endswith("the fixed pool:") and lines[4].startswith("A near miss is the schedule, which serves 99.")
    assert lines[6].strip() == schedule["command"] and lines[4] in (tmp_path / "page.html").read_text()


def test_a_schedule_goes_by_the_dates_of_the_file(demand, tmp_path):
    flags = "--keep", 1, "--power-state", "Running", "--schedule", "Mon-Fri 08:00-18:00 Europe/Berlin keep=6"
    assert answer("simulate", demand, *flags)["cold"] == 0
    undated = tmp_path / "undated.csv"
    undated.write_text(f"time,instances\n0,0\n{12 * 3600},6\n")
    assert answer("simulate", undated, *flags)["cold"] == 0
    assert answer("simulate", undated, *flags, "--start", "2026-03-28")["cold"] == 5


def test_simulate_shows_what_the_settings_do(demand):
    def outcome(*flags):
        state = () if "--mix" in flags else ("--power-state", "Running")
        return answer("simulate", demand, "--keep", 8, *state, *flags)

    assert outcome("--death-every", "6h")["deadHandedOut"] > 40
    assert 0 < outcome("--death-every", "6h", "--probe-every", "1h")["deadHandedOut"]
    probed = outcome("--death-every", "6h", "--probe-on-claim")
    assert (probed["deadHandedOut"], probed["waitSeconds"]["median"]) == (0, 2)
    assert outcome("--max-age", "1h")["idleMachineHours"] < outcome()["idleMachineHours"]
    mixed = outcome("--mix", "running=25,deallocated=75")
    assert (mixed["powerState"], len(mixed["states"]), mixed["waitSeconds"]["worst"]) == ("Mix", 1, 60)
    cold = [answer("simulate", demand, "--max", 6, "--provision-seconds", 3000, *reuse)["cold"]
            for reuse in ((), ("--reuse-on-scale-in",))]
    assert cold[1] < cold[0] / 2

    outage = outcome("--zone", 1, "--zone", 2, "--zone-outage", 1, "2026-03-24T06:00Z", "2d")
    assert outage["failedOrders"] > 0 and outage["warmPercent"] > 99
    assert outcome("--rollout", "25h20m")["rollout"] == {"finished": True, "seconds": 300, "leastReady": 0}
    rolled = outcome("--rollout", "25h20m", "--max-unavailable", 2)["rollout"]
    assert rolled["finished"] and rolled["seconds"] > 300 and rolled["leastReady"] >= 5
    bad = "--bad-rollout", "1d", "2d"
    assert outcome(*bad)["cold"] > 100 > outcome(*bad, "--max-unavailable", 2)["cold"]
    assert "least ready" in said("simulate", demand, "--keep", 8, *bad)


def test_the_page_marks_the_choice_and_has_dates(demand, tmp_path):
    path = tmp_path / "page.html"
    said("size", demand, "--warm-percent", 99, "--html", path)
    page = path.read_text()
    costs = re.findall("<figure>.*", page)[0]
    assert re.search('class="mark".*max 6, min 0, Hibernated', costs) and "Deallocated or Hibernated" in costs
    lines = re.findall(r'class="line[^"]*" d="([^"]*)"', costs)
    assert len(set(lines)) == len(lines) == 2
    assert "<pre>sluice pool create my-pool --max 6" in page and ">2026-03-2" in page
    said("size", demand, "--warm-percent", 99, "--compare", "--html", path)
    assert all(f"Pool size: {kind}" in path.read_text() for kind in ("fixed", "schedule", "dynamic"))


def test_a_long_search_shows_progress_on_a_terminal(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("time,instances\n" + "".join(f"{60 * at},{at * at % 97}\n" for at in range(2000)))
    terminal, other_end = pty.openpty()
    # With two zones the fleet runs every trial, so the search outlasts the bar's delay on any machine.
    with subprocess.Popen([SLUICE, "pool", "size", path, *"--warm-percent 99 --zone 1 --zone 2".split()],
                          stdout=subprocess.DEVNULL, stderr=other_end) as search:
        os.close(other_end)
        try:
            assert b"Trying pools [" in os.read(terminal, 4096)
        finally:
            search.kill()
            os.close(terminal)


def test_a_wrong_question_is_refused_with_the_cause(demand, tmp_path):
    short = tmp_path / "short.csv"
    short.write_text("time,instances\n0,1\n3600,2\n")
    size, simulate = ("size", demand, "--warm-percent", 99), ("simulate", demand, "--keep", 1)
    for cause, *arguments in [
        ("--warm-percent P, --p95-wait", "size", demand),
        ("not a duration", "size", demand, "--p95-wait", "soon"),
        ("quicker state", "size", demand, "--p95-wait", "1s", "--power-state", "Hibernated"),
        ("Mars/Base", *size, "--compare", "--time-zone", "Mars/Base"),
        ("need --compare", *size, "--time-zone", "UTC"),
        ("nothing to fit", *size, "--compare", "--judge-from", 0),
        ("a pool's name", *size, "--for-pool", "a b; c"),
        ("covers 1h", "size", short, "--warm-percent", 99, "--compare"),
        ("with --zone", *simulate, "--zone-outage", 1, "1h", "2h"),
        ("not after", *simulate, "--bad-rollout", "2h", "1h"),
        ("after the demand ends", *simulate, "--rollout", "15d"),
        ("nor a date after it", *simulate, "--rollout", "2020-01-01"),
        ("at least 1m", *simulate, "--death-every", "1s"),
        ("--start", *simulate, "--start", "Monday"),
    ]:
        done = run("pool", *arguments)
        assert done.returncode == 2 and cause in done.stderr, done


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["office.csv", "demand.csv"])
def test_the_published_figures_are_what_the_commands_give(name, tmp_path):
    """With SLUICE_REWRITE_DOCS=1, this writes the figures into the page."""
    if name == "demand.csv":
        (tmp_path / name).symlink_to(shared_file("pools/demand.csv"))
    transcripts = [text for text in re.findall(r"^```console\n(.*?)^```", MANUAL.read_text(), re.M | re.S)
                   if name in text]
    assert transcripts
    for shown in transcripts:
        given = ""
        for command in re.findall(r"^\$ (.*)", shown, re.M):
            typed = command.replace("examples/", f"{sys.executable} {ROOT}/examples/")
            given += f"$ {command}\n" + subprocess.run(
                typed, shell=True, check=True, capture_output=True, text=True, cwd=tmp_path,
                env={"PATH": str(SLUICE.parent)}, timeout=300).stdout
        if os.environ.get("SLUICE_REWRITE_DOCS"):
            MANUAL.write_text(MANUAL.read_text().replace(shown, given))
        else:
            assert given == shown, "run this test with SLUICE_REWRITE_DOCS=1, and check the text around the figures"
