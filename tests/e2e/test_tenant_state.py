"""Tenants and quotas across restarts, damage, a full disk and a wall clock that is set."""

import os
import resource
import shutil
import sqlite3
import threading
from http.client import HTTPException

import pytest

from harness import ROOT, refusal_to_serve, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from host import wall_clock_from
from state_folder import halve
from tenants import RULES, call, charge, listed, put, put_all, redis_of, usage


def tenant_files(state):
    return {path.name: path.read_bytes() for path in state.glob("tenants.*")}


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_settings_quotas_and_holds_survive_with_other_shards(serve, state, end):
    server = serve("--state", state, config=RULES)
    call(server, "GET", "acme")
    call(server, "DELETE", "acme")
    assert tenant_files(state) == {}
    put(server, "acme", plan="pro")
    put(server, "spam", blocked=True)
    charge(server, "rate", "acme", 60)
    charge(server, "yearly", "acme", 5000)
    hold = redis_of(server).execute_command("ACQUIRE", "jobs", "acme", "")[2]
    assert {path.stat().st_mode & 0o777 for path in state.glob("tenants.*")} == {0o600}
    getattr(server, end)()

    server = serve("--state", state, "--shards", 3, config=RULES)
    assert charge(server, "rate", "spam") == "blocked" and server.stats()["tenants"] == 2
    assert [usage(server, "acme", policy)[:2] for policy in ("rate", "yearly", "jobs")] == [
        (100, 60), (1_000_000, 5000), (2, 1)]
    redis_of(server).execute_command("RELEASE", hold)
    assert usage(server, "acme", "jobs")[1] == 0
    assert put(server, "acme", exempt=True)["plan"] == "pro" and server.log() == ""


def test_every_answered_change_survives_a_kill_in_mid_stream(serve, state):
    answered = set()

    def change(server, turn):
        try:
            for number in range(10_000):
                names = [f"{turn}-{number}-{each}" for each in range(20)]
                put_all(server, [{"name": name, "blocked": True} for name in names])
                answered.update(names)
        except (OSError, HTTPException):
            pass

    for turn in range(6):
        server = serve("--state", state, config=RULES)
        saved = listed(server)
        assert answered <= saved.keys() and len(saved) % 20 == 0
        thread = threading.Thread(target=change, args=(server, turn))
        thread.start()
        wait_until(lambda: len(answered) > len(saved) + 400)
        server.kill()
        thread.join()


def unblock_behind_its_back(path):
    database = sqlite3.connect(path)
    database.execute("UPDATE tenants SET blocked = 0, exempt = 1 WHERE folded = '7'")
    database.commit()
    database.close()


@pytest.mark.parametrize("end, name, damage", [
    ("stop", "tenants.db", os.unlink),
    ("stop", "tenants.db", halve),
    ("stop", "tenants.db", lambda path: path.write_text("text")),
    ("stop", "tenants.db", unblock_behind_its_back),
    ("kill", "tenants.db-wal", halve),
    ("kill", "tenants.db-wal", os.unlink),
])
def test_a_damaged_file_stops_the_start_and_is_left_alone(serve, state, end, name, damage):
    server = serve("--state", state)
    for number in range(20):
        put(server, str(number), blocked=True)
    getattr(server, end)()
    damage(state / name)
    files = tenant_files(state)
    assert "are damaged" in refusal_to_serve("--state", state, "--shards", 2, "--buckets", 100_000)
    assert tenant_files(state) == files
    for each in files:
        (state / each).unlink()
    assert listed(serve("--state", state)) == {}


def test_a_change_that_cannot_be_written_is_refused_and_not_made(serve, state):
    saved = {}
    for name in ("first", "second"):  # before the file exists, and then before and after it is opened for writing
        server = serve("--state", state, config=RULES)
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        for blocked in (name, name + " again"):
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1000, limits[1]))
            error = call(server, "PUT", blocked, {"blocked": True}, status=503)["error"]
            assert "cannot write the tenants" in error["message"] and "not made" in error["message"]
            assert charge(server, "rate", blocked) == "admitted" and listed(server) == saved
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
            put(server, blocked, blocked=True)
            saved[blocked] = (None, True, False)
        server.kill()
    assert listed(serve("--state", state, config=RULES)) == saved


def test_a_start_on_a_full_disk_still_blocks_and_takes_changes_once_there_is_room(disk, serve):
    server = serve("--state", disk.state, executable=disk.sluice, config=RULES)
    put(server, "spam", blocked=True)
    server.stop()
    disk.fill()
    server = serve("--state", disk.state, executable=disk.sluice, config=RULES)
    assert "make room" in call(server, "DELETE", "spam", status=507)["error"]["message"]
    assert charge(server, "rate", "spam") == "blocked" and call(server, "GET", "spam")["blocked"]
    disk.make_room()
    call(server, "DELETE", "spam")
    assert charge(server, "rate", "spam") == "admitted"


@pytest.mark.parametrize("sample", sorted((ROOT / "tests/state/samples/tenants").iterdir()), ids=lambda path: path.name)
def test_the_file_of_every_release_opens(serve, state, sample):
    shutil.copytree(sample, state)
    server = serve("--state", state, config=RULES)
    assert listed(server) == {"acme": ("pro", False, False), "Acme": ("tiny", False, True),
                              "2001:db8::/64": (None, True, False)}
    assert put(server, "acme", blocked=True)["plan"] == "pro"


def test_a_newer_file_is_refused(serve, state):
    shutil.copytree(ROOT / "tests/state/samples/tenants/1", state)
    database = sqlite3.connect(state / "tenants.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    assert "run a newer Sluice" in refusal_to_serve("--state", state, "--buckets", 1000)


@pytest.mark.unsanitized
def test_quotas_follow_the_wall_clock_forward_and_never_back(serve, state, tmp_path):
    def set_wall(time):
        (tmp_path / "draft").write_text("@" + time)
        (tmp_path / "draft").replace(tmp_path / "wall")

    def month_ends():
        return call(server, "GET", "acme")["policies"]["monthly"]["resets_at"][:10]

    set_wall("2031-01-31 12:00:00")
    server = serve("--state", state, env={**wall_clock_from(tmp_path / "wall"), "TZ": "UTC"}, config="""
[policy.monthly]
window = "month"
subscription = { quota = 100 }
[policy.each_second]
window = "second"
subscription = { quota = 1 }
""")
    assert charge(server, "monthly", "acme", 100) == "admitted" and month_ends() == "2031-02-01"
    set_wall("2031-02-01 12:00:00")
    wait_until(lambda: month_ends() == "2031-03-01")
    assert charge(server, "monthly", "acme", 100) == "admitted"
    set_wall("2031-01-31 12:00:00")
    wait_until(lambda: "the wall clock has gone back" in server.log())
    assert charge(server, "monthly", "acme") == "throttled" and month_ends() == "2031-03-01"
    assert charge(server, "each_second", "acme") == "admitted"
    wait_until(lambda: charge(server, "each_second", "acme") == "admitted")
