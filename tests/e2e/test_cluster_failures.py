"""The rows of the table in docs/cluster.md in which something fails, as far as buckets are concerned.

The pauses are bounded in tests/cluster, on a fake clock, and measured by the benchmark. Here they only have to show
that nobody waited for a lease.
"""

import contextlib
import signal
import time

import pytest

from cluster import RULES, Cluster, Load, Relay, decide, is_ready, report_of, spent
from etcd_cluster import EtcdCluster
from harness import Server, free_port, pause, wait_until
from native import Check, client_of

LEASE_S = 2
JSON = {"Content-Type": "application/json"}


def drain(node, tenant):
    return [answer.verdict for answer in decide(node, *[Check("few", tenant)] * 4)].count("admitted")


def block(node, tenant):
    return node.request("admin", "PUT", f"/v1/tenants/{tenant}", {"blocked": True}, JSON).status


def assert_exact(load, node):
    assert load.failures == []
    assert spent(node) == len(load.admitted_at)
    assert {tenant: spent(node, "p", tenant) for tenant in load.by_tenant} == load.by_tenant


def test_replacing_every_node_in_turn_fails_no_request_and_forgives_nothing(cluster):
    leader, *followers = cluster.start()
    idle = [Check("few", f"idle{number}", cost=3) for number in range(1000)]
    decide(followers[0], *idle)
    with contextlib.closing(client_of(leader)) as client:
        hold = client.acquire(Check("jobs", "acme"))

    with Load(cluster.nodes) as load:
        for old in (leader, followers[0], followers[1]):
            cluster.stop(old)
            new = cluster.add()
            wait_until(lambda: is_ready(new))
            load.targets.append(new)
            load.wait_for(20)
    assert_exact(load, new)
    assert load.longest_wait < LEASE_S
    assert {answer.verdict for answer in decide(new, *idle)} == {"throttled"}
    with contextlib.closing(client_of(new)) as client:
        assert client.release(hold.hold_id)


def test_a_leader_that_is_told_to_stop_waits_for_a_node_that_has_only_just_started(cluster):
    old = cluster.start(1)[0]
    assert drain(old, "acme") == 3
    new = cluster.add()
    wait_until(lambda: report_of(new)["reaches_etcd"] and report_of(old)["members"] == 2)
    cluster.stop(old)
    assert drain(new, "acme") == 0


def test_killing_the_leader_forgives_at_most_the_last_moment_and_applies_nothing_twice(cluster):
    cluster.start()
    forgiven = admitted = 0
    for _ in range(3):
        leader, *followers = cluster.settle(with_lease=False)
        with Load(followers) as load:
            load.wait_for(200)
            last_answer_at = load.admitted_at[-1]
            cluster.kill(leader)
            killed_at = time.monotonic()
            load.wait_for(50)
        assert load.failures == [] and load.longest_wait < LEASE_S
        admitted += len(load.admitted_at)
        lost = admitted - forgiven - spent(followers[0])
        # A caller may note an answer of the old leader's only after the kill.
        assert 0 <= lost <= len(load.callers) + sum(last_answer_at - 0.1 <= at <= killed_at for at in load.admitted_at)
        assert sum(spent(followers[1], "p", tenant) for tenant in load.by_tenant) == spent(followers[1])
        forgiven += lost
        cluster.add()


def test_a_leader_that_hangs_is_replaced_and_its_usage_is_kept(cluster):
    leader, *followers = cluster.start()
    with Load(followers) as load:
        pause(leader.process)
        load.wait_for(50)
        assert drain(followers[0], "meanwhile") == 3
        cluster.settle(followers)
        leader.process.send_signal(signal.SIGCONT)
        assert cluster.settle()[0] is not leader
        load.targets.append(leader)
        load.wait_for(50)
    assert load.failures == []
    assert drain(leader, "meanwhile") == 0
    assert 0 < spent(leader) <= len(load.admitted_at)


@pytest.mark.parametrize("who_is_alone", ["leader", "follower"])
def test_both_sides_of_a_split_decide_and_the_greater_usage_stays(cluster, who_is_alone):
    with contextlib.ExitStack() as stack:
        for _ in range(3):
            door, to_etcd = stack.enter_context(Relay()), stack.enter_context(Relay(cluster.etcd[0].port))
            node = cluster.add("--advertise", door.address, "--etcd", to_etcd.address)
            node.door, node.to_etcd, door.target = door, to_etcd, node.port["peer"]
        nodes = cluster.settle()
        alone = nodes.pop(0 if who_is_alone == "leader" else 1)

        with Load([alone], 1) as load_here, Load(nodes, 2) as load_there:
            alone.door.is_cut = alone.to_etcd.is_cut = True
            for node in nodes:
                node.door.shunned = [alone.door.address]
            wait_until(lambda: report_of(alone)["members"] == 1)
            cluster.settle([alone], with_lease=False)
            cluster.settle(nodes)
            assert drain(alone, "both") == drain(nodes[0], "both") == 3
            for node, here, there in ((alone, 2, 1), (nodes[1], 1, 2)):
                decide(node, Check("few", "more-here", cost=here), Check("few", "more-there", cost=there))
            assert (block(alone, "refused"), block(nodes[1], "blocked")) == (503, 200)
            load_here.wait_for(50)
            least_spent = max(spent(alone), spent(nodes[0]))

            alone.door.is_cut = alone.to_etcd.is_cut = False
            for node in nodes:
                node.door.shunned = []
            wait_until(lambda: report_of(alone)["role"] == "follower" and report_of(alone)["lag_ms"] > 0)
            assert cluster.settle()[0] in nodes
            load_here.wait_for(50)

        assert load_here.failures == load_there.failures == []
        for node in cluster.nodes:
            names = ("both", "more-here", "more-there")
            wait_until(lambda: [spent(node, "few", name, 3) for name in names] == [3, 2, 2])
            assert least_spent <= spent(node) < len(load_here.admitted_at) + len(load_there.admitted_at)
            assert (drain(node, "blocked"), decide(node, Check("few", "refused"))[0].verdict) == (0, "admitted")
        for node in list(cluster.nodes):
            cluster.stop(node)


def test_decisions_go_on_exactly_while_etcd_fails(tmp_path):
    with EtcdCluster(tmp_path, 3) as etcd, Cluster(etcd, tmp_path, "uring") as cluster:
        leader, *followers = cluster.start()
        with Load(cluster.nodes) as load:
            first = etcd.leader()
            first.kill()
            wait_until(lambda: block(followers[0], "after-one") == 200)
            etcd.leader().kill()
            wait_until(lambda: not any(report_of(node)["reaches_etcd"] for node in cluster.nodes))
            assert [block(node, "after-two") for node in cluster.nodes] == [503] * 3
            assert drain(followers[1], "after-one") == 0 and all(map(is_ready, cluster.nodes))
            load.wait_for(50)

            # Even the lead can move.
            cluster.stop(leader)
            load.wait_for(50)
            first.restart()
            wait_until(lambda: block(followers[0], "after-two") == 200)
            load.wait_for(50)
        assert_exact(load, followers[1])


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_newest_saved_copy_wins_and_can_go_back_to_one_node(cluster, tmp_path, end):
    for number in range(3):
        cluster.add("--state", tmp_path / f"state{number}").state = tmp_path / f"state{number}"
    leader, *followers = cluster.settle()
    assert drain(leader, "refunded") == 3
    folders, admitted = [], 0
    for node in (*followers, leader):
        with Load([leader]) as load:
            load.wait_for(100)
        admitted += len(load.admitted_at)
        if node is leader:
            decide(leader, Check("few", "refunded", cost=3, refund=True))
        getattr(cluster, end)(node)
        folders.append(node.state)

    for folder in folders:
        cluster.add("--state", folder)
        wait_until(lambda: is_ready(cluster.nodes[-1]))
    for node in cluster.settle():
        assert spent(node) == admitted and spent(node, "few", "refunded", 3) == 0
    for node in list(cluster.nodes):
        cluster.stop(node)

    lone = Server("--state", folders[0], "--config", leader.config)
    with contextlib.ExitStack() as stack:
        stack.callback(lone.stop)
        assert spent(lone) == admitted


@pytest.mark.parametrize("first_has", ["a stale folder", "no folder"])
def test_a_node_that_runs_alone_with_less_than_the_others_saved_makes_them_lose_nothing(cluster, tmp_path, first_has):
    newest = cluster.start(1, "--state", tmp_path / "newest")[0]
    assert drain(newest, "early") == 3
    stale = cluster.start(1, "--state", tmp_path / "stale")[1]
    cluster.stop(stale)
    assert drain(newest, "late") == 3
    cluster.stop(newest)

    folder = tmp_path / ("stale" if first_has == "a stale folder" else "empty")
    for name in ("alone", "alone again"):
        for node in list(cluster.nodes):
            cluster.stop(node)
        assert drain(cluster.start(1, "--state", folder)[0], name) == 3
    assert (folder / "cluster.gaps").read_text().startswith("sluice gaps 1\n")
    for node in cluster.start(1, "--state", tmp_path / "newest"):
        assert [drain(node, name) for name in ("early", "late", "alone", "alone again")] == [0] * 4


def test_nodes_can_be_restarted_in_turn_while_etcd_is_down(cluster):
    for _ in range(2):
        cluster.add("--peer-port", free_port())
    leader, follower = cluster.settle()
    assert (block(leader, "blocked"), drain(follower, "drained")) == (200, 3)
    cluster.etcd.kill()
    with Load(cluster.nodes) as load:
        for old in (follower, leader):
            cluster.stop(old)
            new = cluster.add("--peer-port", old.port["peer"])
            wait_until(lambda: is_ready(new))
            load.targets.append(new)
            load.wait_for(20)
    assert_exact(load, new)
    assert (drain(new, "blocked"), drain(new, "drained")) == (0, 0)
    cluster.etcd.restart()
    wait_until(lambda: new.request("admin", "DELETE", "/v1/tenants/blocked").status == 200)
    assert drain(new, "blocked") == 3


def test_a_leader_that_stops_passes_over_a_follower_that_hangs(cluster):
    leader, hung, awake = cluster.start()
    with Load([awake]) as load:
        pause(hung.process)
        cluster.stop(leader)
    assert leader.log().count("this node leads") == 1 and report_of(awake)["role"] == "leader"
    assert_exact(load, awake)


def test_a_lone_nodes_folder_seeds_a_new_cluster_but_never_replaces_a_running_one(cluster, tmp_path):
    (tmp_path / "lone.toml").write_text(RULES)
    for name in ("seed", "other"):
        lone = Server("--state", tmp_path / name, "--config", tmp_path / "lone.toml")
        assert drain(lone, name) == 3
        lone.stop()
    saved = (tmp_path / "other" / "buckets.limits").read_bytes()

    empty = cluster.start(2)[0]
    cluster.add("--state", tmp_path / "seed")
    wait_until(lambda: is_ready(cluster.nodes[-1]))
    cluster.settle()
    assert drain(empty, "seed") == 0

    late = cluster.add("--state", tmp_path / "other")
    cluster.settle()
    assert (drain(late, "seed"), drain(late, "other")) == (0, 3)
    assert (tmp_path / "other" / "buckets.limits.before-cluster-1").read_bytes() == saved
    assert "before-cluster-1" in late.log()
