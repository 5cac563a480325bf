"""Groups, settlements, holds and `blocked`, from Redis clients, the native protocol and the commands."""

import json
import socket
import struct
from unittest.mock import ANY

import pytest
import redis

from api_rules import RULES, block, command, left
from harness import run, wait_until
from native import HEADER, Check, client_of, connect, text
from shell import node_output, output_of

URL = ["--url", "GET", "https://api.example.com/v1/things"]
both_transports = pytest.mark.parametrize("transport", ["udp", "tcp"])


@pytest.fixture
def server(serve):
    return serve("--shards", 4, config=RULES)


@pytest.fixture
def call(server):
    with redis.Redis("127.0.0.1", server.port["redis"], decode_responses=True) as client:
        yield client.execute_command


def test_a_shared_limit_does_not_drain_the_tenants(call):
    replies = [call("ADMITALL", "rate", "acme", "", 1, "rate", "192.0.2.1", "", 1, "database", "everyone", "", 2)
               for _ in range(10)]
    assert [reply[0] for reply in replies] == ["admitted"] * 3 + ["throttled"] * 7
    verdict, wait_ms, *checks = replies[-1]
    assert checks == [["admitted", 0, -1, 2, None]] * 2 + [["throttled", wait_ms, -1, 0, None]]


def test_a_group_of_16_charges_nothing_and_closes_its_connection(server, call):
    # A client's pool would hand this connection out again until the close arrives, so it stays outside the pool.
    connection = redis.Connection("127.0.0.1", server.port["redis"], socket_timeout=60)
    connection.send_command("ADMITALL", *["tokens", "acme", "", 1] * 16)
    with pytest.raises(redis.ResponseError, match="at most 15 checks"):
        connection.read_response()
    with pytest.raises(redis.ConnectionError):
        connection.read_response()
    assert call("SETTLE", "tokens", "acme", "", 99) == ["admitted", 0, -1, 1]


def test_a_crashed_worker_keeps_its_slots_only_until_the_hold_ends(serve):
    port = serve("--time-scale", 4, config=RULES).port["redis"]

    def send_and_vanish(*commands):
        with redis.Redis("127.0.0.1", port, decode_responses=True) as worker:
            pipeline = worker.pipeline(False)
            for words in commands:
                pipeline.execute_command(*words)
            return pipeline.execute()

    acquire = ["ACQUIRE", "brief", "s", ""]
    *held, (verdict, wait_ms, no_id) = send_and_vanish(*[acquire] * 6)
    assert [each[0] for each in held] == ["admitted"] * 5
    assert (verdict, no_id) == ("throttled", None) and 0 < wait_ms <= 2000 / 4
    wait_until(lambda: send_and_vanish(["ADMIT", "brief", "s", "", 0])[0][3] == 5)
    late_releases = [["RELEASE", hold] for _, _, hold in held]
    assert send_and_vanish(*[acquire] * 5, *late_releases, acquire) == (
        [["admitted", 0, ANY]] * 5 + [0] * 5 + [["throttled", ANY, None]])


@pytest.mark.parametrize("protocol", [[], ["-3"]])
def test_redis_cli(server, protocol):
    def say(*lines):
        return output_of("redis-cli", "-p", server.port["redis"], "--csv", *protocol, input="\n".join(lines)).split()

    group, refusal = say('ADMITALL rate s "" 1 jobs s "" 1', 'ACQUIRE jobs s ""')
    assert group.startswith('"admitted",0,"admitted",0,-1,4,NULL,"admitted",0,-1,0,"')
    assert refusal.startswith('"throttled",') and refusal.endswith(",NULL")
    hold = group.split(",")[-1]
    assert say(f"RENEW {hold}", f"RELEASE {hold}", f"RELEASE {hold}") == ["1", "1", "0"]


@pytest.mark.parametrize("name", ["ioredis", "node-redis"])
def test_node(server, name):
    assert json.loads(node_output("redis_holds.js", name, server.port["redis"])) == [
        ["admitted", 0, ["admitted", 0, -1, 7_999_999_999, None], ["admitted", 0, -1, 0, ANY]],
        ["throttled", ANY, None], 1, 1, 0]


def test_no_id_is_given_twice(server):
    ids = set()
    with redis.Redis("127.0.0.1", server.port["redis"]) as client:
        for _ in range(50):
            pipeline = client.pipeline(False)
            for tenant in range(100):
                pipeline.execute_command("ACQUIRE", "jobs", tenant, "")
            held = [hold for _, _, hold in pipeline.execute()]
            for hold in held:
                pipeline.execute_command("RELEASE", hold)
            assert pipeline.execute() == [1] * 100
            ids.update(held)
    assert len(ids) == 5000


@both_transports
def test_the_python_client(server, transport):
    client = client_of(server, transport)
    with client.socket:
        group = [Check("yearly", "s"), Check("jobs", "s")]
        first, second = client.decide_all(*group), client.decide_all(*group)
        assert (first.verdict, second.verdict) == ("admitted", "throttled")
        assert second.answers[0].subscription_remaining == 7_999_999_999
        hold = first.answers[1].hold_id
        assert [client.renew(hold), client.release(hold), client.release(hold)] == [True, True, False]
        assert client.acquire(Check("jobs", "s")).hold_ends_in_ms == 3_600_000
        assert client.settle(Check("tokens", "s", cost=150)).verdict == "admitted"
        routed = client.route_all("GET", "/v1/x", host="api.example.com")
        assert [(each.policy, each.subscription) for each in routed.limits] == [
            ("rate", "127.0.0.1"), ("database", "everyone")]
        assert client.route("GET", URL[2]).policy == "database"
    assert left(server, "rate", "127.0.0.1") == 3


def test_a_resent_long_frame_applies_once(server):
    body = (b"\3\2\0\1" + text("brief") + text("s") + text("") + b"\0\0\0\1" + text("rate") + text("s") + text("") +
            b"\2\0\0\5" + text("tokens") + text("s") + text("") + struct.pack("<Q", 30))
    with connect(server, "native", socket.SOCK_DGRAM) as client:
        for _ in range(3):
            client.send(HEADER.pack(b"SL", 1, 3, HEADER.size + len(body), 7, 3, 0) + body)
        reply, = {client.recv(65536) for _ in range(3)}
    assert reply[3] == 131 and [left(server, policy, "s") for policy in ("rate", "tokens")] == [4, 70]


@both_transports
def test_check_takes_a_group_and_says_which_refused(server, transport):
    words = ["rate", "acme", "--and", "database", "everyone", "", 4, "--and", "yearly", "[a]", "--transport", transport]
    assert command(server, "check", *words).stdout == (
        "admitted\n"
        "  rate for acme: admitted; tokens left: subscription 4\n"
        "  database for everyone: admitted; tokens left: subscription 2\n"
        "  yearly for [a]: admitted; tokens left: subscription 7999999999\n")
    done = command(server, "check", *words)
    assert done.returncode == 1 and "database refused, and nothing was charged" in done.stdout
    assert "rate for acme: would pass; tokens left: subscription 4\n" in done.stdout
    answer = json.loads(command(server, "check", *words, "--json").stdout)
    assert [each["verdict"] for each in [answer, *answer["checks"]]] == ["throttled", "admitted"] * 2
    assert command(server, "check", *words, "--cost", 0).stdout.startswith("nothing changed\n")
    assert command(server, "refund", *words).stdout.startswith("refunded\n")
    assert left(server, "database", "everyone") == 6


@pytest.mark.parametrize("words, cause", [
    (["--and", "nope", "s"], '"nope": unknown policy'), (["--and", "rate"], "--and"),
    (["--and", "rate", "s", "", "1.5"], "COST"), (["--and", "tokens", "s"] * 15, "at most 15"),
    (["--client", "192.0.2.1"], "--url"),
])
def test_a_bad_group_names_its_cause_and_charges_nothing(server, words, cause):
    done = command(server, "check", "rate", "s", *words)
    assert done.returncode == 2 and cause in done.stderr and not done.stdout
    assert server.stats()["buckets_live"] == 0


def test_a_url_shows_every_limit_of_its_route(server):
    def limits(*words):
        answer = json.loads(command(server, "check", *URL, "--json", *words).stdout)
        return [(each["policy"], each["subscription"], each["verdict"]) for each in answer["checks"]]

    assert limits("--client", "192.0.2.1", "--header", "X-Tenant: acme") == [
        ("rate", "192.0.2.1", "admitted"), ("yearly", "acme", "admitted"), ("database", "everyone", "admitted")]
    assert limits("--header", "X-Forwarded-For: 192.0.2.9, 10.0.0.7")[0][1] == "192.0.2.9"
    shown = command(server, "check", *URL, "--header", "Authorization: Bearer hunter2").stdout
    assert "rate for digest:" in shown and "hunter2" not in shown
    assert limits() == [("rate", "127.0.0.1", "admitted"), ("database", "everyone", "throttled")]
    assert command(server, "check", *URL, "--client", "198.51.100.1").stdout.startswith("admitted: no limit applies")
    assert "not an IPv4 or IPv6 address" in command(server, "check", *URL, "--client", "me").stderr


def test_settle_runs_up_a_debt_that_check_waits_out(server):
    done = command(server, "settle", "tokens", "s", "--cost", 200)
    assert (done.returncode, done.stdout) == (0, "settled; tokens left: subscription 0\n")
    assert json.loads(command(server, "check", "tokens", "s", "--json").stdout)["retry_after_ms"] > 86_400_000
    assert "sluice run" in command(server, "check", "jobs", "s").stderr
    assert left(server, "yearly", "s") == 8_000_000_000


def test_a_blocked_tenant_is_told_so_everywhere(server, call):
    block(server, "bad")
    assert call("ADMIT", "rate", "bad", "")[:2] == ["blocked", -1]
    done = command(server, "check", "rate", "bad", "--wait", 600)
    assert done.returncode == 1 and done.stdout.startswith("blocked")
    assert command(server, "run", "jobs", "bad", "--wait", 600, "--", "true").returncode == 77
    client = client_of(server)
    with client.socket:
        assert client.decide(Check("rate", "bad"))[0].verdict == "too-costly"


@pytest.mark.parametrize("transport, port, request_text", [
    ("redis", "redis", "ADMITALL tokens s r 1 rate 192.0.2.1 r 1"), ("http", "http", "/v1/gate/t/192.0.2.1")])
def test_load_counts_blocked_checks(serve, transport, port, request_text):
    server = serve(config=RULES + '[[route]]\npath = "/t/{name}"\npolicy = "rate"\nsubscription = "{name}"\n')
    block(server, "192.0.2.1")
    done = run("load", "--server", server.address[port], "--transport", transport, "--request", request_text,
               "--decisions", 100, "--json")
    assert [json.loads(done.stdout)[name] for name in ("decisions", "blocked", "errors")] == [100, 100, 0]


def test_the_soak_declines_a_policy_that_it_cannot_audit(server):
    done = command(server, "load", "--soak", "--policy", "yearly", "--config", server.config, "--decisions", 10)
    assert done.returncode == 2 and "token buckets" in done.stderr


def test_a_group_over_several_nodes_is_exact_or_refused(serve):
    nodes = [serve("--shards", 1, config=RULES) for _ in range(2)]
    servers = ["--server", ",".join(node.address["native"] for node in nodes)]
    groups = [["rate", f"t{number}", "--and", "tokens", "everyone", *servers] for number in range(40)]
    results = [run("check", *group) for group in groups]
    split = [group for group, done in zip(groups, results) if "different servers" in done.stderr]
    assert 0 < len(split) == 40 - sum(done.returncode == 0 for done in results) < 40
    assert sorted(left(node, "tokens", "everyone") for node in nodes) == [60 + len(split), 100]
    assert run("check", *split[0], "--on-split", "first-home").returncode == 0
    assert sorted(left(node, "tokens", "everyone") for node in nodes) == [60 + len(split), 99]
