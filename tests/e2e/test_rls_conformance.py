"""The rate-limit service answers as envoyproxy/ratelimit was recorded to, and as a plain model of it does."""

import collections
import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import grpc
import pytest
import yaml

from harness import shared_file, wait_until
from host import wall_clock_from
from native import connect
from rls import descriptor, one_loop, outcomes, request, rule, rules, with_resets_as_days, without_resets, write_rules
from rls_model import LENGTHS_S, Model
from rls_random import as_folder, change_limits, random_file, random_request

DOORS = ["json", "grpc"]
REFUSALS = ["charged", "free"]


def recording():
    lines = [json.loads(line) for line in shared_file("rls/recorded.jsonl").read_text().splitlines()]
    assert len(lines) == 600
    return lines


def look(client, *entries):
    return outcomes(client.call(request("d", *[descriptor(entry, hitsAddend=0) for entry in entries])))


@pytest.mark.parametrize("shards", [1, 4])
@pytest.mark.parametrize("door", DOORS)
def test_the_recorded_answers(serve_rls, rls_client, door, shards):
    server = serve_rls(shared_file("rls/config"), "--shards", shards)
    client = rls_client(server, door)
    for number, line in enumerate(recording(), 1):
        if line["status"] != 400:
            assert without_resets(client.call(line["request"])) == line["response"], f"line {number}"
        elif door == "json":
            assert server.request("http", "POST", "/json", line["request"]).status == 400, f"line {number}"
        else:
            with pytest.raises(grpc.RpcError) as error:
                client.call(line["request"])
            assert error.value.code() == grpc.StatusCode.UNKNOWN, f"line {number}"


def test_the_model_gives_the_recorded_answers():
    model = Model([yaml.safe_load(shared_file("rls/config/shop.yaml").read_text())])
    for number, line in enumerate(recording(), 1):
        if line["status"] == 400:
            assert not (line["request"]["domain"] and line["request"]["descriptors"])
        else:
            assert without_resets(model.call(line["request"], now_s=0)) == line["response"], f"line {number}"


def hit_metrics(server):
    page = server.request("admin", "GET", "/metrics").body.decode()
    metrics = collections.Counter()
    for name, text, hits in re.findall(r"^ratelimit_service_rate_limit_(\w+)\{(.*)\} (\S+)$", page, re.M):
        # A label is escaped twice: to be safe to print, and then for Prometheus.
        labels = {label: json.loads(value).encode("latin-1").decode("unicode_escape")
                  for label, value in re.findall(r'(\w+)=("(?:[^"\\]|\\.)*")', text)}
        metrics[name, labels["domain"], labels["key1"], labels.get("key2", "")] += int(hits)
    return +metrics


@one_loop
@pytest.mark.parametrize("refusals, shadow, headers, shards, seed", [
    ("charged", False, False, 1, 1), ("charged", False, True, 4, 2), ("charged", True, True, 2, 3),
    ("free", False, True, 1, 4), ("free", False, False, 4, 5), ("free", True, True, 4, 6),
])
def test_random_rules_and_requests_agree_with_the_model(serve_rls, rls_client, refusals, shadow, headers, shards, seed):
    random = Random(seed)
    files = [random_file(random, domain) for domain in ("d", "d_a", "D", "e", "f", "g")]
    model = Model(files, refusals, shadow, headers)
    server = serve_rls(as_folder(files), "--rls-refusals", refusals, "--shards", shards,
                       *["--shadow"] * shadow, *["--rls-headers"] * headers)
    clients = [rls_client(server, door) for door in DOORS]
    for _ in range(4):
        for _ in range(300):
            asked = random_request(random, files)
            expected = with_resets_as_days(model.call(asked, int(time.time())))
            assert with_resets_as_days(random.choice(clients).call(asked)) == expected, asked
        assert hit_metrics(server) == +model.metrics
        for file in files:
            change_limits(random, file)
        write_rules(server.rules, as_folder(files))
        assert server.request("admin", "POST", "/v1/reload").status == 200


@one_loop
@pytest.mark.parametrize("door", DOORS)
def test_the_two_quirks_are_gone(serve_rls, rls_client, door):
    client = rls_client(serve_rls(rules(rule("a", 5), rule("a_b", 5))), door)
    assert outcomes(client.call(request("d", "a=b_c", "a_b=c", "a=b_c"))) == [("OK", 4), ("OK", 4), ("OK", 3)]
    units = [descriptor("a=x", limit={"requestsPerUnit": 5, "unit": unit}) for unit in LENGTHS_S]
    assert outcomes(client.call(request("d", *units))) == [("OK", 4)] * 7


@one_loop
@pytest.mark.parametrize("door", DOORS)
def test_the_largest_costs_stop_a_count_at_its_ceiling(serve_rls, rls_client, door):
    client = rls_client(serve_rls(rules(rule("k", 2**32 - 1))), door)
    assert outcomes(client.call(request("d", "k=v", hitsAddend=2**32 - 1))) == [("OK", 0)]
    for cost in [1, 2**32, 2**33, 2**63, 2**63, 2**64 - 1] * 50:
        assert outcomes(client.call(request("d", descriptor("k=v", hitsAddend=str(cost))))) == [("OVER_LIMIT", 0)]
    nearly_all_back = descriptor("k=v", hitsAddend=str(2**33 - 11), isNegativeHits=True)
    assert outcomes(client.call(request("d", nearly_all_back))) == [("OK", 2**32 - 11)]
    everything_back = descriptor("k=v", hitsAddend=str(2**64 - 1), isNegativeHits=True)
    assert outcomes(client.call(request("d", everything_back, "k=v"))) == [("OK", 2**32 - 1), ("OK", 2**32 - 2)]


@one_loop
@pytest.mark.unsanitized
def test_each_window_ends_at_a_multiple_of_its_length(serve_rls, rls_client, tmp_path):
    def set_wall(unix_s):
        (tmp_path / "draft").write_text(time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(unix_s)))
        (tmp_path / "draft").replace(tmp_path / "wall")

    def charge_each_unit():
        """The time, as the window of a year tells it, and the statuses."""
        statuses = client.call(asked)["statuses"]
        return year_end_s - int(statuses[-1]["durationUntilReset"][:-1]), statuses

    # No other window ends with this year's but the day's and shorter ones. The steps go to just past each end.
    year_end_s = 65 * LENGTHS_S["YEAR"]
    start_s = year_end_s - 100 * LENGTHS_S["DAY"] + 7205
    set_wall(start_s)
    files = rules(*[rule(unit, 3, unit) for unit in LENGTHS_S])
    server = serve_rls(files, "--shards", 1, env={**wall_clock_from(tmp_path / "wall"), "TZ": "UTC"})
    client, model = rls_client(server), Model(files.values())
    asked = request("d", *[f"{unit}=v" for unit in LENGTHS_S], hitsAddend=2)
    ends_s = sorted(start_s - start_s % length_s + length_s for length_s in list(LENGTHS_S.values())[1:])
    for wall_s in [start_s, *ends_s]:
        set_wall(wall_s)
        year_end_s = wall_s - wall_s % LENGTHS_S["YEAR"] + LENGTHS_S["YEAR"]
        clock = request("d", descriptor("YEAR=clock", hitsAddend=0))
        wait_until(lambda: 0 <= year_end_s - wall_s
                   - int(client.call(clock)["statuses"][0]["durationUntilReset"][:-1]) < 50)
        for _ in range(2):
            now_s, statuses = charge_each_unit()
            assert statuses == model.call(asked, now_s)["statuses"]


@pytest.mark.parametrize("refusals", REFUSALS)
def test_racing_clients_on_four_shards_are_counted_exactly(serve_rls, rls_client, refusals):
    server = serve_rls(rules(rule("scarce", 700), rule("ample", 10_000)), "--shards", 4, "--rls-refusals", refusals)
    ample = [f"ample={number}" for number in range(7)]

    def race(client, seed):
        random, scarce_left = Random(seed), []
        for _ in range(200):
            entries = random.sample(["scarce=v", *ample], 8)
            code, left = outcomes(client.call(request("d", *entries)))[entries.index("scarce=v")]
            scarce_left += [left] * (code == "OK")
        return scarce_left

    clients = [rls_client(server, door) for door in DOORS * 3]
    with ThreadPoolExecutor(6) as threads:
        assert sorted(sum(threads.map(race, clients, range(6)), [])) == list(range(700))
    charged = {"charged": 1200, "free": 700}[refusals]
    assert look(clients[0], *ample) == [("OK", 10_000 - charged)] * 7
    raised = descriptor("scarce=v", hitsAddend=0, limit={"requestsPerUnit": 10_000, "unit": "DAY"})
    assert outcomes(clients[0].call(request("d", raised))) == [("OK", 10_000 - charged)]


@one_loop
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
def test_saved_counts_outlive_restarts_and_changes_of_shards(serve_rls, rls_client, state, stop):
    random = Random(7)
    files = [random_file(random, domain) for domain in "def"]
    model = Model(files)
    for shards in (2, 2, 4, 1):
        server = serve_rls(as_folder(files), "--state", state, "--shards", shards)
        client = rls_client(server, "json")
        for _ in range(300):
            asked = random_request(random, files)
            assert without_resets(client.call(asked)) == without_resets(model.call(asked, int(time.time()))), asked
        client.close()
        server.process.send_signal(stop)
        server.process.wait(60)
        random.shuffle(files)
        change_limits(random, files[0])


@one_loop
@pytest.mark.parametrize("refusals", REFUSALS)
@pytest.mark.parametrize("on_full, newcomer", [("deny", ("OVER_LIMIT", 0)), ("admit", ("OK", 4))])
def test_a_full_table_follows_on_full_and_forgets_nobody(serve_rls, rls_client, refusals, on_full, newcomer):
    server = serve_rls(rules(rule("k", 5)), "--buckets", 1000, "--shards", 1, "--rls-refusals", refusals,
                       config=f'on_full = "{on_full}"\n')
    client = rls_client(server, "json")
    assert outcomes(client.call(request("d", "k=early", hitsAddend=4))) == [("OK", 1)]
    for number in range(3000):
        client.call(request("d", f"k={number}"))
    for door in DOORS:
        assert outcomes(rls_client(server, door).call(request("d", "k=late"))) == [newcomer]
        assert outcomes(rls_client(server, door).call(request("d", "k=late", hitsAddend=6))) == [("OVER_LIMIT", 0)]
    assert [outcomes(client.call(request("d", "k=early"))) for _ in range(2)] == [[("OK", 0)], [("OVER_LIMIT", 0)]]


def test_callers_outside_allow_are_turned_away_and_charge_nothing(serve_rls, rls_client):
    server = serve_rls(rules(rule("k", 5)), "--allow", "127.0.1.1")
    with pytest.raises(grpc.RpcError) as error:
        rls_client(server).call(request("d", "k=v"))
    assert error.value.code() == grpc.StatusCode.UNAVAILABLE
    assert server.stats()["shed"] < 100, "the client must back off"
    with connect(server, "rls") as stranger:
        assert b"--allow" in stranger.recv(65536)
    friend = rls_client(server, "json")
    friend.connection.source_address = ("127.0.1.1", 0)
    assert outcomes(friend.call(request("d", "k=v"))) == [("OK", 4)]
    allowing = serve_rls(server.rules, "--allow", "127.0.0.1")
    assert outcomes(rls_client(allowing).call(request("d", "k=v"))) == [("OK", 4)]
