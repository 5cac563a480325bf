"""Three nodes answer as one does."""

import contextlib
import itertools
import json
import socket

import pytest
import redis

import rls
from cluster import CAPACITY, RULES, Load, decide, is_ready, report_of, spent
from etcd_cluster import EtcdCluster
from harness import Server, free_port, refusal_to_serve, run, wait_until
from host import wall_clock_from
from native import Check, client_of, connect, read_to_end


def test_every_protocol_spends_the_same_tokens_on_every_node(cluster):
    leader, *followers = cluster.start()
    assert [report_of(node)["role"] for node in (leader, *followers)] == ["leader", "follower", "follower"]
    assert [report_of(node)["members"] for node in cluster.nodes] == [3, 3, 3]

    def over_udp(node):
        client = client_of(node, "udp")
        with client.socket:
            return client.decide(Check("p", "acme"))[0].subscription_remaining

    def over_http(node):
        reply = node.request("http", "POST", "/v1/admit", {"policy": "p", "subscription": "acme"},
                             {"Content-Type": "application/json"})
        return json.loads(reply.body)["subscription_remaining"]

    def over_redis(node):
        with redis.Redis(port=node.port["redis"]) as client:
            client.execute_command("ADMIT", "p", "acme", "")
        return CAPACITY - spent(node, "p", "acme")

    ways = [lambda node: decide(node, Check("p", "acme"))[0].subscription_remaining, over_udp, over_http, over_redis]
    assert [way(node) for way in ways for node in cluster.nodes] == list(range(CAPACITY - 1, CAPACITY - 13, -1))

    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(redis.Redis(port=node.port["redis"])) for node in cluster.nodes]
        assert [client.execute_command("CL.THROTTLE", "key", 1, 1, 86400)[0] for client in clients] == [0, 0, 1]
        assert clients[1].delete("key") == 1
        assert clients[2].execute_command("CL.THROTTLE", "key", 1, 1, 86400)[0] == 0


def test_a_follower_gives_the_replies_that_a_lone_node_gives(cluster):
    config = 'headers = "both"\n' + RULES
    follower = cluster.start(2, config=config)[1]
    with contextlib.ExitStack() as stack:
        lone = Server("--config", follower.config)
        stack.callback(lone.stop)

        def story(node):
            told = []
            for target in ["/v1/gate/few/a"] * 4 + ["/v1/gate/t/a/x", "/v1/gate/nowhere", "/v1/gate/few/" + "x" * 600]:
                reply = node.request("http", "GET", target)
                told.append((reply.status, reply.getheader("x-ms-ratelimit-remaining-resource"),
                             reply.getheader("RateLimit-Policy")))
            checks = [Check("nope", "a"), Check("p", ""), Check("few", "b", cost=4), Check("jobs", "a"),
                      Check("few", "a", refund=True), Check("FEW", "a", region="west"), Check("p", "x" * 513)]
            return told, [answer[:5] for answer in decide(node, *checks)]

        assert story(follower) == story(lone)


def test_groups_and_holds_span_the_nodes(cluster):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(contextlib.closing(client_of(node))) for node in cluster.start()]
        verdicts = [client.decide_all(Check("p", "acme"), Check("few", "all")).verdict for client in clients * 2]
        assert verdicts == ["admitted"] * 3 + ["throttled"] * 3
        assert spent(cluster.nodes[0], "p", "acme") == 3

        holds = [client.acquire(Check("jobs", "acme")) for client in clients]
        assert [hold.verdict for hold in holds] == ["admitted", "admitted", "throttled"]
        assert clients[2].renew(holds[1].hold_id) and clients[1].release(holds[0].hold_id)
        assert not clients[0].release(holds[0].hold_id)
        assert clients[2].acquire(Check("jobs", "acme")).verdict == "admitted"


def test_envoys_counters_are_shared_and_follow_the_leaders_folder(cluster, tmp_path):
    rls.keep_clear_of_midnight()
    for number in range(2):
        cluster.add("--rls-config", rls.write_rules(tmp_path / f"rules{number}", rls.rules(rls.rule("k", 3 + number))))
        leader = cluster.settle()[0]
    with contextlib.ExitStack() as stack:
        doors = [stack.enter_context(contextlib.closing(door(node)))
                 for door in (rls.GrpcClient, rls.JsonClient) for node in cluster.nodes]
        outcomes = [rls.outcomes(door.call(rls.request("d", "k=v")))[0] for door in doors]
        assert outcomes == [("OK", 2), ("OK", 1), ("OK", 0), ("OVER_LIMIT", 0)]

        assert leader is cluster.nodes[0]
        rls.write_rules(tmp_path / "rules0", rls.rules(rls.rule("k", 10)))
        look = rls.request("d", rls.descriptor("k=v", hitsAddend=0))
        wait_until(lambda: rls.outcomes(doors[1].call(look)) == [("OK", 6)])


def test_concurrent_callers_of_all_nodes_are_counted_exactly(cluster):
    with Load(cluster.start()) as load:
        load.wait_for(300)
    assert load.failures == []
    assert [spent(node) for node in cluster.nodes] == [len(load.admitted_at)] * 3
    assert {tenant: spent(cluster.nodes[0], "p", tenant) for tenant in load.by_tenant} == load.by_tenant
    assert sum(node.stats()["admitted"] for node in cluster.nodes) == 2 * len(load.admitted_at)


def test_every_node_follows_the_leaders_file_and_applies_its_own_only_when_it_leads(cluster):
    leader = cluster.start(1)[0]
    larger = RULES.replace("capacity = 3 ", "capacity = 10 ")
    larger += '[policy.new]\nsubscription = { refill = 1, capacity = 1 }'
    cluster.add("--shards", 3, "--buckets", 50_000, config=larger)
    cluster.add("--shards", 1)
    _, differing, same = cluster.settle()
    differences = {each["address"]: each["files_differ"] for each in report_of(same)["nodes"]}
    assert [differences[node.address["peer"]] for node in (leader, differing, same)] == [False, True, False]

    with Load(cluster.nodes) as load:
        assert decide(differing, Check("few", "a", cost=2))[0].subscription_remaining == 1
        assert decide(differing, Check("new", "a"))[0].verdict == "error"
        assert "only when it leads" in differing.request("admin", "POST", "/v1/reload").body.decode()
        assert decide(differing, Check("few", "a", cost=0))[0].subscription_remaining == 1

        for successor, left, verdict in [(differing, 8, "admitted"), (same, 1, "error")] * 2:
            moved = leader.request("admin", "POST", "/v1/cluster/handover", {"to": successor.address["peer"]},
                                   {"Content-Type": "application/json"})
            assert json.loads(moved.body) == {"leader": successor.address["peer"]}
            for node in cluster.nodes:
                wait_until(lambda: decide(node, Check("few", "a", cost=0))[0].subscription_remaining == left)
                wait_until(lambda: decide(node, Check("new", "a", cost=0))[0].verdict == verdict)
            load.wait_for(20)
    assert load.failures == []
    assert spent(leader) == len(load.admitted_at)


def test_a_reload_of_the_leader_is_in_force_everywhere_once_it_is_answered(cluster):
    leader, *followers = cluster.start()
    with Load(cluster.nodes) as load:
        for number, follower in zip(range(40), itertools.cycle(followers)):
            leader.config.write_text(RULES + f"[policy.new{number}]\nsubscription = {{ refill = 1, capacity = 9 }}\n"
                                     f'[[override]]\npolicy = "p"\nfor = ["t{number % 3}"]\n'
                                     f"subscription = {{ refill = 100, capacity = {CAPACITY + number} }}")
            assert leader.request("admin", "POST", "/v1/reload").status == 200
            assert decide(follower, Check(f"new{number}", "a"))[0].subscription_remaining == 8
    assert load.failures == []
    cluster.stop(leader)
    successor = cluster.settle()[0]
    wait_until(lambda: decide(successor, Check("new39", "a", cost=0))[0].verdict == "error")
    assert {tenant: spent(successor, "p", tenant) for tenant in load.by_tenant} == load.by_tenant


def test_a_node_that_is_too_small_says_so_answers_and_never_leads(cluster):
    leader = cluster.start(1)[0]
    for thousand in range(5):
        decide(leader, *(Check("p", f"{thousand}-{number}") for number in range(1000)))
    small = cluster.add("--buckets", 1000)
    wait_until(lambda: "too small" in report_of(small)["trouble"])
    assert not is_ready(small) and "too small for a copy" in small.log()
    cluster.add()
    large = cluster.nodes[-1]
    wait_until(lambda: is_ready(large))

    with Load([small, large]) as load:
        refused = run("cluster", "handover", "--to", small.address["peer"], "--admin", small.address["admin"])
        assert refused.returncode != 0 and "whole copy" in refused.stderr
        cluster.kill(leader)
        load.wait_for(50)
    assert load.failures == []
    assert [report_of(node)["role"] for node in (small, large)] == ["follower", "leader"]
    assert spent(small, "p", "4-999") == 1


def test_a_node_without_the_token_is_turned_away_and_starts_no_cluster_of_its_own(cluster, tmp_path):
    for name in ("right", "wrong"):
        (tmp_path / name).write_text(f"the-{name}-token-of-this-test")
    leader = cluster.start(1, "--peer-token-file", tmp_path / "right")[0]
    stranger = cluster.add("--peer-token-file", tmp_path / "wrong")
    wait_until(lambda: "another token" in report_of(stranger)["trouble"])
    assert stranger.request("admin", "GET", "/readyz").status == 503
    assert report_of(stranger)["role"] == "follower" and report_of(leader)["members"] == 1
    assert "token-of" not in leader.log() + stranger.log()

    for junk in (b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", b"\x10\0\0\0\x03" + bytes(16)):
        with connect(leader, "peer") as caller, contextlib.suppress(ConnectionResetError):
            caller.sendall(junk)
            assert read_to_end(caller) == b""
    with connect(leader, "peer") as caller:
        hello = b"SLUICEP\0\x63\0\0\0"
        caller.sendall(bytes([len(hello), 0, 0, 0, 0]) + hello)
        assert b"version 1 of the peer protocol, and this node 99" in read_to_end(caller)
    assert decide(leader, Check("few", "a"))[0].verdict == "admitted"


def test_nodes_that_give_the_same_address_say_so(cluster):
    address = f"127.0.0.1:{free_port()}"
    twins = [cluster.add("--advertise", address) for _ in range(2)]
    for twin in twins:
        wait_until(lambda: "another node has the address" in report_of(twin)["trouble"])
        wait_until(lambda: "--advertise" in twin.log())  # it is logged at the next upkeep, after the report shows it
    cluster.stop(twins[0])
    wait_until(lambda: is_ready(twins[1]))


def test_a_node_that_nobody_can_reach_says_so(cluster):
    cluster.start(1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lost = cluster.add("--advertise", f"127.0.0.1:{closed.getsockname()[1]}")
        wait_until(lambda: "none has reached it" in lost.log())
        assert "--advertise" in report_of(lost)["trouble"] and not is_ready(lost)
        assert decide(lost, Check("few", "a"))[0].verdict == "admitted"


@pytest.mark.unsanitized
def test_a_node_keeps_its_leaders_clock_and_calendar(cluster, tmp_path):
    config = RULES + '[policy.daily]\nwindow = "day"\nsubscription = { quota = 1 }'
    rls.keep_clear_of_midnight()
    leader = cluster.start(1, config=config)[0]
    spending = [Check("few", "a", cost=3), Check("daily", "a")]
    assert [answer.verdict for answer in decide(leader, *spending)] == ["admitted"] * 2
    (tmp_path / "clock").write_text("-3d")
    behind = cluster.add(config=config, env=wall_clock_from(tmp_path / "clock"))
    cluster.settle()
    cluster.stop(leader)
    few, daily = decide(behind, *spending)
    assert (few.verdict, daily.verdict) == ("throttled", "throttled")
    assert 3 * rls.DAY_S - 120 < few.retry_after_ms / 1000 <= 3 * rls.DAY_S and daily.retry_after_ms / 1000 <= rls.DAY_S


def test_a_node_waits_for_etcd_and_says_so(cluster):
    cluster.etcd.kill()
    node = cluster.add()
    reply = node.request("admin", "GET", "/readyz")
    assert reply.status == 503
    wait_until(lambda: "etcd" in report_of(node)["trouble"])
    with contextlib.closing(client_of(node)) as early:
        cluster.etcd.restart()
        wait_until(lambda: is_ready(node))
        assert early.decide(Check("few", "a"))[0].subscription_remaining == 2


def test_clusters_with_other_names_share_nothing_but_etcd_over_tls(cluster, tmp_path):
    with EtcdCluster(tmp_path / "tls", tls=True) as etcd:
        nodes = [cluster.add(*etcd.flags, "--cluster", name) for name in ("blue", "green")]
        wait_until(lambda: all(map(is_ready, nodes)))
        assert [decide(node, Check("few", "a"))[0].subscription_remaining for node in nodes] == [2, 2]
        for node in nodes:
            cluster.stop(node)


def test_a_lone_node_opens_no_peer_port_and_reports_no_cluster(serve):
    server = serve()
    assert "peer" not in server.address and "cluster" not in server.stats()
    assert "--etcd" in refusal_to_serve("--peer-port", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = ["--etcd", f"127.0.0.1:{taken.getsockname()[1]}", "--peer-port", taken.getsockname()[1]]
        assert "--peer-port" in refusal_to_serve(*flags)
