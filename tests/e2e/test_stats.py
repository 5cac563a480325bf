"""/v1/stats, /metrics, and the commands that show them."""

import contextlib
import http.server
import itertools
import json
import re
import shlex
import socket
import subprocess
import threading

import pytest

import rls
from cluster import Cluster
from etcd_cluster import EtcdCluster
from harness import SLUICE, paused, run, wait_until
from native import CHARGES, connect, frame, limited_to, reply_to

CONFIG = """
[policy.search]
period = "24h"
resource = { refill = 1, capacity = 2 }
subscription = { refill = 1, capacity = 100 }

[policy.trial]
period = "24h"
shadow = true
subscription = { refill = 1, capacity = 1 }
"""


def admit(server, count, subscription="acme", resource="index", policy="search", cost=1):
    check = {"policy": policy, "subscription": subscription, "resource": resource, "cost": cost}
    assert server.request("http", "POST", "/v1/admit", [check] * count).status == 200


def stats(*servers, flags=()):
    return run("stats", *[word for server in servers for word in ("--admin", server.address["admin"])], *flags)


def rows(text):
    return [line.split() for line in text.splitlines()]


def metrics(server):
    text = server.request("admin", "GET", "/metrics").body.decode()
    text = re.sub(r"^(# \w+ )?ratelimit_.*\n", "", text, flags=re.M)  # these names are not ours to choose
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    return {name: float(value) for name, value in re.findall(r"^(sluice_.*) (\S+)$", text, re.M)}


@pytest.fixture
def busy(serve):
    server = serve(config=CONFIG)
    admit(server, 9)
    admit(server, 5, "globex")
    admit(server, 1, cost=3)
    admit(server, 3, policy="trial")
    admit(server, 4, cost=0)
    return server


def test_the_json_counts_every_verdict(busy, io):
    page = busy.stats()
    assert [page[key] for key in ("io", "admitted", "throttled", "too_costly", "overloaded", "buckets_live")] == [
        io, 7, 10, 1, 0, 5]
    trial = next(policy for policy in page["policies"] if policy["name"] == "trial")
    assert (trial["shadow"], trial["admitted"], trial["shadow_refused"]) == (True, 3, 2)
    assert [sum(shard[key] for shard in page["shards"]) for key in ("admitted", "buckets_promised")] == [7, 100_000]
    printed = json.loads(stats(busy, flags=["--json"]).stdout)
    for varying in (page, printed):
        assert varying.pop("resident_bytes") > varying["table_bytes"]
        del varying["uptime_ms"], varying["stalled_ms"], varying["shards"]
    assert printed == page


def test_the_tables_show_policies_shards_and_the_most_throttled(busy):
    shown = rows(stats(busy).stdout)
    assert ["search", "4", "10", "1", "0"] in shown
    assert ["trial", "(shadow)", "3", "0", "0", "2"] in shown
    assert [row[0] for row in shown if len(row) == 7 and row[3].endswith("%")] == ["0", "1"]
    assert shown.index(["8", "search", "acme", "index"]) < shown.index(["3", "search", "globex", "index"])
    assert not any("UpdateVM" in row for row in shown)


def test_a_heavy_offender_stands_out_from_a_crowd(serve):
    server = serve(config=CONFIG)
    for first in range(0, 3000, 100):
        crowd = [{"policy": "search", "subscription": f"t{n}", "resource": "r", "cost": 2}
                 for n in range(first, first + 100)]
        assert server.request("http", "POST", "/v1/admit", crowd * 2).status == 200
        admit(server, 10, "noisy")
    page = server.stats()
    for top in (page["top_subscriptions"], page["top_resources"]):
        assert len(top) <= 10 and top[0]["subscription"] == "noisy" and 250 <= top[0]["throttled"] <= 298


def test_metrics_pass_promtool_and_name_no_tenant(busy):
    samples = metrics(busy)
    assert samples['sluice_decisions_total{policy="search",verdict="throttled"}'] == 10
    assert samples['sluice_shadow_refusals_total{policy="trial"}'] == 2
    assert sum(samples[f'sluice_buckets_live{{shard="{shard}"}}'] for shard in (0, 1)) == 5
    assert not any("acme" in name for name in samples)


def test_each_request_on_every_port_is_timed_once(serve_rls, rls_client):
    server = serve_rls(rls.rules(rls.rule("account", 5)), config=limited_to(100))
    assert "time:" not in stats(server).stdout
    for listener, (request, admission) in CHARGES.items():
        assert reply_to(server, listener, request * 3).count(admission) == 3
    with connect(server, "native", socket.SOCK_DGRAM) as datagrams:
        datagrams.send(b"junk")
        datagrams.send(frame(1, "a", "b", "c"))
        assert datagrams.recv(1000)
    rls_client(server).call(rls.request("d", "account=acme"))

    page, samples = server.stats(), metrics(server)
    assert (page["shed"], page["errors"]) == (1, 0)
    latency = page["latency"]
    assert latency["count"] == samples["sluice_request_duration_seconds_count"] == 11
    assert 0 < latency["total_us"] < 11 * 1000 * (page["uptime_ms"] + 1)
    assert samples["sluice_request_duration_seconds_sum"] == pytest.approx(latency["total_us"] / 1e6)
    published = [(float(name.split('"')[1]), count) for name, count in samples.items() if "seconds_bucket" in name]
    bounds = [bucket["up_to_us"] / 1e6 or float("inf") for bucket in latency["buckets"]]
    assert published == list(zip(bounds, itertools.accumulate(bucket["count"] for bucket in latency["buckets"])))
    assert re.search(r"^time:   50% within [\d.]+ [um]?s, 99% .*, 99.9% .*$", stats(server).stdout, re.M)


def test_the_nodes_times_are_summed_by_bucket(busy, serve):
    other = serve(config=CONFIG)
    admit(other, 12)
    first, second = (server.stats()["latency"] for server in (busy, other))
    total = json.loads(stats(busy, other, flags=["--json"]).stdout)["latency"]
    assert (total["count"], total["total_us"]) == (6, first["total_us"] + second["total_us"])
    assert [bucket["count"] for bucket in total["buckets"]] == [
        one["count"] + another["count"] for one, another in zip(first["buckets"], second["buckets"])]
    assert total["p99_us"] == max(first["p99_us"], second["p99_us"])


def test_times_that_leave_out_an_older_node_say_so(busy, serve):
    idle = serve(config=CONFIG)
    page = idle.stats()
    del page["latency"]

    class OlderNode(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = json.dumps(page).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), OlderNode) as older:
        threading.Thread(target=older.handle_request, daemon=True).start()
        mixed = stats(busy, flags=["--admin", f"127.0.0.1:{older.server_port}"])
    assert mixed.returncode == 0 and re.search(r"^time: .*\nThese times leave out", mixed.stdout, re.M)
    assert "leave out" not in stats(busy, idle).stdout


def stall(stopped, asked):
    """Stops one server while requests to another, or to itself, go unanswered for 0.3 s, one after another."""
    with connect(asked, "native") as client:
        client.settimeout(0.01)
        with paused(stopped.process):
            for request_id in range(30):
                client.sendall(frame(request_id, "acme"))
                with contextlib.suppress(TimeoutError):
                    client.recv(1000)


def test_the_time_for_which_a_server_was_stopped_is_counted(serve):
    server = serve(config=limited_to(100))
    before_ms = server.stats()["stalled_ms"]
    stall(server, server)
    wait_until(lambda: server.stats()["stalled_ms"] >= before_ms + 200)
    assert 0.2 <= metrics(server)["sluice_stalled_seconds_total"] <= server.stats()["uptime_ms"] / 1000


def test_a_follower_counts_the_time_for_which_a_hung_leader_kept_it_from_reading(tmp_path, io):
    with EtcdCluster(tmp_path) as etcd, Cluster(etcd, tmp_path, io) as cluster:
        leader, follower = cluster.start(2)

        def paused_ms():
            return max(shard["input_paused_ms"] for shard in follower.stats()["shards"])

        wait_until(lambda: stall(leader, follower) or paused_ms() >= 100)
        samples = metrics(follower)
        longest_s = max(samples[f'sluice_input_paused_seconds_total{{shard="{shard}"}}'] for shard in (0, 1))
        assert 0.1 <= longest_s <= follower.stats()["uptime_ms"] / 1000


def test_a_failed_reload_shows_everywhere_until_one_works(busy):
    busy.config.write_text(CONFIG + "colour = 1\n")
    failed = run("reload", "--admin", busy.address["admin"])
    assert failed.returncode == 2 and "colour" in failed.stderr and "11" in failed.stderr
    assert re.search("last reload failed.*colour", stats(busy).stdout)
    assert metrics(busy)["sluice_last_reload_successful"] == 0
    busy.config.write_text(CONFIG)
    assert run("reload", "--admin", busy.address["admin"]).returncode == 0
    samples = metrics(busy)
    assert [samples[f"sluice_{name}"] for name in ("last_reload_successful", "reload_failures_total")] == [1, 1]


def test_names_stay_text(serve):
    server = serve(config=CONFIG)
    name = 'a\x1b[2J\x9b\u202e"\\\r\nb'
    admit(server, 3, name, name)
    assert server.stats()["top_resources"][0]["resource"] == name
    assert r'a\x1b[2J\x9b\u202e"\\\r\nb' in stats(server).stdout
    for flags in ([], ["--json"]):
        assert all(" " <= c <= "~" for c in stats(server, flags=flags).stdout.replace("\n", ""))


def test_nodes_are_summed_and_a_missing_one_is_named(busy, serve):
    other = serve(config=CONFIG)
    admit(other, 12, "globex")
    total = json.loads(stats(busy, other, busy, flags=["--json"]).stdout)
    assert (total["admitted"], total["throttled"], len(total["shards"])) == (9, 20, 4)
    assert [policy["throttled"] for policy in total["policies"] if policy["name"] == "search"] == [20]
    assert (total["top_subscriptions"][0]["subscription"], total["top_subscriptions"][0]["throttled"]) == ("globex", 13)
    other.stop()
    partial = stats(busy, other)
    assert partial.returncode == 2 and other.address["admin"] in partial.stderr and "7 admitted" in partial.stdout


@pytest.mark.parametrize("listener", ["http", "redis", "native"])
def test_the_wrong_port_is_called_so(serve, listener):
    wrong = run("stats", "--admin", serve().address[listener])
    assert (wrong.returncode, wrong.stdout) == (2, "") and "admin port" in wrong.stderr


def test_watch_follows_the_server_and_gives_the_terminal_back(busy, tmp_path):
    def tmux(*words):
        return subprocess.run(["tmux", "-f", "/dev/null", "-S", "tmux", *words], cwd=tmp_path, capture_output=True,
                              text=True, check=True).stdout

    def screen():
        return tmux("capture-pane", "-p")

    watch = shlex.join([str(SLUICE), "stats", "--watch", "--interval", "0.1", "--admin", busy.address["admin"]])
    tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", f"echo before; {watch}; echo status $?; read line")
    try:
        wait_until(lambda: "checks/s" in screen())
        for tenant in range(20):
            admit(busy, 3, f"tenant-{tenant}-" + "x" * 100)
        shown = wait_until(lambda: "30 throttled" in (text := screen()) and " more\n" in text and text)
        assert shown.startswith("sluice ") and "before" not in shown
        busy.stop()
        wait_until(lambda: "no answer" in screen())
        tmux("send-keys", "q")
        wait_until(lambda: screen().startswith("before\nstatus 0"))
    finally:
        tmux("kill-server")


def test_a_policy_named_like_the_keys_of_cl_throttle_has_series_of_its_own(serve):
    server = serve(config='[policy."CL.THROTTLE"]\nsubscription = { refill = 1, capacity = 2 }\n')
    admit(server, 3, policy="CL.THROTTLE", resource="")
    reply_to(server, "redis", b"CL.THROTTLE key 4 1 3600\r\n" * 7)
    series = metrics(server)
    for name, admitted in (("CL.THROTTLE", 2), ("CL.THROTTLE keys", 5)):
        assert series[f'sluice_decisions_total{{policy="{name}",verdict="admitted"}}'] == admitted
    assert [(each["policy"], each["subscription"]) for each in server.stats()["top_subscriptions"]] == [
        ("CL.THROTTLE keys", "key"), ("CL.THROTTLE", "acme")]
