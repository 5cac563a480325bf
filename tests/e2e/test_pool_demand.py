"""Schedules and dynamic sizing in the real server, in a cluster and in the emulator."""

import contextlib
import datetime
import json
import os
import shutil
import sqlite3

import pytest

from azure_pools import POOL, assert_shape
from harness import ROOT, run, shared_file, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from host import wall_clock_from
from pools import WEB, attempt, call, pool, view

OFFICE = "Mon-Fri 08:00-18:00 Europe/Berlin keep=27"


class Wall:
    """A wall clock, in UTC, for the servers that are given `env`."""

    def __init__(self, folder, time):
        self.path = folder / "wall"
        self.env = {**wall_clock_from(self.path), "TZ": "UTC"}
        self.set(time)

    def set(self, time):
        self.path.with_name("draft").write_text("@" + time)
        self.path.with_name("draft").replace(self.path)


def settings_of(server):
    return pool(server, "show", "web", "--json")["pool"]["properties"]["elasticityProfile"]


def info_of(properties):
    return json.loads(properties["prediction"]["forecastInfo"])


def seconds_from_now(time):
    return datetime.datetime.fromisoformat(time).timestamp() - datetime.datetime.now().timestamp()


def test_settings_are_made_shown_changed_and_turned_off(serve):
    server = serve("--simulate-machines")
    shown = pool(server, "create", "web", "--schedule", "weekdays 8am-6pm europe/berlin keep=27",
                 "--schedule", "Sat 22:00-06:00 keep=2")
    assert OFFICE in shown and "Sat 22:00-06:00 UTC keep=2" in shown and "next      keeps" in shown
    assert view(server)["warning"] is None and "prediction" not in view(server)

    refused = attempt(server, "scale", "web", "--dynamic", "--max", 20)
    assert refused.returncode == 2 and "keeps more than maxReadyCapacity (20)" in refused.stderr
    shown = pool(server, "scale", "web", "--dynamic", "--max", 40, "--warm-percent", 99.5, "--schedule", OFFICE)
    assert "aims for 99.5% warm" in shown and "scale-outs in each hour from" in shown
    assert settings_of(server) == {"maxReadyCapacity": 40, "minReadyCapacity": 0, "schedules": [OFFICE],
                                   "dynamicSizing": {"enabled": True, "warmPercent": 99.5}}
    assert view(server)["warning"] is None

    pool(server, "scale", "web", "--no-dynamic", "--no-schedule", "--keep", 3)
    assert view(server)["target"] == 3 and not {"prediction", "schedule"} & view(server).keys()


@pytest.mark.parametrize("flags, cause", [
    (["--dynamic"], "--dynamic needs --max"),
    (["--dynamic", "--keep", 3], "no room"),
    (["--max", 3, "--warm-percent", 90], "needs --dynamic"),
    (["--max", 3, "--dynamic", "--warm-percent", 0.99], "from 50 to 99.99"),
    (["--max", 3, "--dynamic", "--warm-percent", 100], "from 50 to 99.99"),
    (["--schedule", "Mon-Fri 08:00-18:00 Berlin keep=2"], "but Europe/Berlin is"),
    (["--schedule", OFFICE, "--no-schedule"], "not both")])
def test_a_mistake_is_named_and_makes_nothing(serve, flags, cause):
    server = serve("--simulate-machines")
    done = attempt(server, "create", "web", *flags)
    assert done.returncode == 2 and cause in done.stderr
    assert "error" in call(server, "GET", WEB)


@pytest.mark.unsanitized
def test_a_schedule_follows_the_wall_clock_through_steps_and_restarts(serve, tmp_path):
    wall = Wall(tmp_path, "2041-03-29 06:00:00")  # a Friday, and summer time starts that weekend
    server = serve("--state", tmp_path / "state", env=wall.env)
    pool(server, "create", "web", "--keep", 2, "--schedule", OFFICE)
    assert view(server)["target"] == 2
    assert view(server)["schedule"]["next"] == {
        "start": "2041-03-29T07:00:00Z", "end": "2041-03-29T17:00:00Z", "keep": 27}
    wall.set("2041-03-29 16:30:00")
    wait_until(lambda: view(server)["target"] == 27)
    assert "keeps 27 until 2041-03-29T17:00:00Z" in pool(server, "show", "web")
    for time, target in (("2041-03-30 12:00:00", 2), ("2041-04-01 06:00:00", 27), ("2041-04-01 16:30:00", 2)):
        server.kill()
        wall.set(time)
        server = serve("--state", tmp_path / "state", env=wall.env)
        assert view(server)["target"] == target


def test_a_fast_clock_runs_the_calendar_and_a_later_start_is_back_on_the_date(serve, tmp_path):
    flags = ("--simulate-machines", "--state", tmp_path / "state")
    server = serve(*flags, "--time-scale", 50_000)
    pool(server, "create", "web", "--dynamic", "--max", 9, "--schedule", "00:00-12:00 Asia/Tokyo keep=7")
    wait_until(lambda: view(server)["ready"] == 7)
    wait_until(lambda: view(server)["ready"] < 7)
    wait_until(lambda: info_of(view(server))["HoursOfWeekLearned"] >= 24)
    assert seconds_from_now(view(server)["schedule"]["time"]) > 20 * 3600
    server.stop()

    server = serve(*flags)
    after = view(server)
    assert abs(seconds_from_now(after["schedule"]["time"])) < 600
    pool(server, "scale", "web", "--max", 8)
    assert abs(seconds_from_now(pool(server, "events", "web", "--json")["value"][-1]["time"])) < 600
    assert -4200 < seconds_from_now(after["prediction"]["forecastStartTime"]) < 600
    assert info_of(after)["HoursOfWeekLearned"] >= 24 and info_of(after)["RefillSeconds"] == 2


def test_a_pool_whose_time_zone_has_been_removed_opens_and_says_so(serve, tmp_path, monkeypatch):
    zones = tmp_path / "zones"
    (zones / "Europe").mkdir(parents=True)
    shutil.copy("/usr/share/zoneinfo/Europe/Berlin", zones / "Europe")
    flags, env = ("--simulate-machines", "--state", tmp_path / "state"), {**os.environ, "TZDIR": str(zones)}
    server = serve(*flags, env=env)
    pool(server, "create", "web", "--schedule", OFFICE)
    server.stop()
    shutil.rmtree(zones)
    server = serve(*flags, env=env)
    assert "Europe/Berlin is not installed" in view(server)["status"]["message"]
    assert "install tzdata" in attempt(server, "scale", "web", "--schedule", OFFICE.replace("27", "28")).stderr
    monkeypatch.setenv("TZDIR", str(zones))
    pool(server, "scale", "web", "--keep", 2)
    pool(server, "scale", "web", "--keep", 3, "--schedule", OFFICE.lower())
    assert (settings_of(server)["maxReadyCapacity"], settings_of(server)["schedules"]) == (3, [OFFICE])
    pool(server, "scale", "web", "--schedule", "Mon 08:00-18:00 UTC+1 keep=1")
    assert view(server)["status"]["code"] == "HealthState/healthy"


def test_a_pool_from_before_dynamic_sizing_ignores_the_property_until_it_is_changed(serve, tmp_path):
    (tmp_path / "state").mkdir()
    shutil.copy(ROOT / "tests/pools/ledger-v1.db", tmp_path / "state/pools.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "state/pools.db")) as ledger, ledger:
        ledger.execute("""UPDATE scale_sets SET pool_document = json_set(pool_document,
                          '$.properties.elasticityProfile.dynamicSizing', json('{"enabled": true}')) WHERE has_pool""")
    server = serve("--state", tmp_path / "state")
    assert "prediction" not in view(server)
    call(server, "PATCH", call(server, "GET", "/v1/pools")["value"][0]["pool"]["id"], {"tags": {"a": "b"}})
    assert "prediction" in view(server)


@pytest.mark.unsanitized
def test_a_cluster_keeps_its_calendar_through_a_failover(cluster, tmp_path):
    wall = Wall(tmp_path, "2031-06-02 03:00:00")
    leader, *followers = cluster.start(3, env=wall.env)
    pool(leader, "create", "web", "--dynamic", "--max", 40, "--schedule", OFFICE)
    assert view(followers[0])["target"] < 27
    wall.set("2031-06-02 09:00:00")
    wait_until(lambda: view(followers[0])["target"] == 27)
    cluster.kill(leader)
    leader, follower = cluster.settle()
    assert view(follower)["target"] == 27
    assert view(follower)["prediction"]["forecastStartTime"] == "2031-06-02T09:00:00Z"
    wall.set("2031-06-02 20:00:00")
    wait_until(lambda: view(follower)["target"] < 27)


def test_a_cluster_keeps_what_it_has_learned(cluster):
    leader, *_ = cluster.start(3, "--simulate-machines", "--time-scale", 10_000)
    pool(leader, "create", "web", "--dynamic", "--max", 9)
    wait_until(lambda: info_of(view(leader))["HoursOfWeekLearned"] >= 10)
    pool(leader, "claim", "web", "--wait", 0)  # is answered once all before it has been saved
    cluster.kill(leader)
    leader, _ = cluster.settle()
    assert info_of(view(leader))["HoursOfWeekLearned"] >= 10


def test_azures_shapes_have_dynamic_sizing_a_prediction_and_schedules(azure):
    def elasticity(**members):
        return {"properties": {"elasticityProfile": members}}

    azure.make_pool()
    patched = azure.do("PATCH", POOL, elasticity(maxReadyCapacity=9, dynamicSizing={"enabled": "true"},
                                                 schedules=["daily asia/tokyo keep=8"]))
    assert patched.json["properties"]["elasticityProfile"] == {
        "maxReadyCapacity": 9, "minReadyCapacity": 2, "dynamicSizing": {"enabled": True},
        "schedules": ["Mon-Sun 00:00-24:00 Asia/Tokyo keep=8"]}
    wait_until(lambda: azure.runtime_view()["ready"] == 8)
    properties = azure.runtime_view()
    assert properties["status"]["code"] == "HealthState/healthy"
    assert_shape(properties["prediction"], {
        "forecastValues": {"instancesRequestedCount": [int]}, "forecastStartTime": str, "forecastInfo": str})
    assert len(properties["prediction"]["forecastValues"]["instancesRequestedCount"]) == 12
    assert info_of(properties)["SeriesUnitIntervalInMins"] == 60

    for members, code in (({"schedules": ["soon"]}, "InvalidSchedule"), ({"schedules": OFFICE}, "InvalidParameter"),
                          ({"maxReadyCapacity": 7}, "ScheduleAboveMax"),
                          ({"dynamicSizing": {"warmPercent": 101}}, "InvalidParameter")):
        assert azure.refusal("PATCH", POOL, elasticity(**members)) == (400, code)


@pytest.mark.parametrize("percent", [90, 95, 99])
def test_dynamic_sizing_comes_near_the_share_on_a_real_trace(percent):
    done = run("pool", "simulate", shared_file("pools/demand.csv"), "--dynamic", "--warm-percent", percent,
               "--max", 100, "--power-state", "Running", "--json")
    outcome = json.loads(done.stdout)
    assert abs(100 * outcome["warm"] / (outcome["warm"] + outcome["cold"]) - percent) < 1.5
