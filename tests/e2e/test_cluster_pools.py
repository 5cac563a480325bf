"""Pools and tenants in a cluster of real nodes: their part of each row of the table in docs/cluster.md."""

import collections
import http.client
import itertools
import json
import shutil
import signal
import threading
import time

from cluster import RULES, Callers, Cluster, Load
from etcd_cluster import EtcdCluster
from harness import ROOT, Server, pause, wait_until
from pools import SETS, WEB, call, error_code, lease, pool, succeed, view
from tenants import listed, put

POOLS = "/subscriptions/default/resourceGroups/default/providers/Microsoft.StandbyPool/standbyVirtualMachinePools"
RECOVERY_S = 6


def claim(node, key, scale_set=WEB):
    return call(node, "POST", scale_set + "/claim", headers={"Idempotency-Key": key})


def machines_in_use(node, scale_set=WEB):
    return [instance["machine"] for instance in call(node, "GET", scale_set + "/virtualMachines")["value"]]


def verdict_on(node, tenant):
    response = node.request("http", "POST", "/v1/admit", {"policy": "few", "subscription": tenant})
    return json.loads(response.body)["verdict"]


def is_blocked(node, tenant):
    return verdict_on(node, tenant) == "blocked"


class Changes(Callers):
    """Callers that claim machines, block tenants and carry out orders through the nodes in `targets`.

    `made` has the answer to each change that succeeded, by its kind and name, and `failures` has the others.
    """

    numbers = itertools.count()

    FIRST_COUNT = 5

    def __init__(self, targets):
        self.targets, self.is_over = list(targets), False
        self.made = {kind: {} for kind in (self.claim, self.block, self.provision)}
        self.failures, self.orders = [], []
        self.callers = [threading.Thread(target=self.repeat, args=(kind,)) for kind in (*self.made, self.claim)]

    def wait_for(self, count):
        """Until so many more changes of each kind have succeeded."""
        before = {kind: len(made) for kind, made in self.made.items()}
        wait_until(lambda: all(len(made) >= before[kind] + count for kind, made in self.made.items()))

    def claim(self, node, name):
        return claim(node, name)

    def block(self, node, name):
        return call(node, "PUT", f"/v1/tenants/{name}", {"blocked": True})

    def provision(self, node, _):
        answer = call(node, "POST", "/v1/orders/lease", {"waitSeconds": 1})
        for order in answer.get("orders", []):
            self.orders.append(order["id"])
            answer = call(node, "POST", f"/v1/orders/{order['id']}/result", {"ok": True})
        return answer

    def repeat(self, kind):
        for turn in itertools.takewhile(lambda _: not self.is_over, itertools.count()):
            name, targets = f"n{next(self.numbers)}", self.targets
            try:
                answer = kind(targets[turn % len(targets)], name)
            except (OSError, http.client.HTTPException) as error:
                answer = {"error": {"code": "NoAnswer", "message": repr(error)}}
            if "error" in answer:
                self.failures.append((kind, name, answer["error"]))
            else:
                self.made[kind][name] = answer
            time.sleep(0.005)  # keeps the lists below to one page

    def assert_kept_by(self, node):
        claimed = [answer["machine"] for answer in self.made[self.claim].values()]
        assert [each for each, count in collections.Counter(claimed + self.orders).items() if count > 1] == []
        in_use, tenants = machines_in_use(node), listed(node)
        assert set(claimed) <= set(in_use) and self.made[self.block].keys() <= tenants.keys()
        for name in list(self.made[self.block])[-50:]:
            assert is_blocked(node, name)
        for key, answer in list(self.made[self.claim].items())[-50:]:
            assert claim(node, key)["machine"] == answer["machine"]
        denied = [(kind, name) for kind, name, error in self.failures if "was not made" in error["message"]]
        assert not {name for kind, name in denied if kind == self.block} & tenants.keys()
        in_doubt = [name for kind, name, _ in self.failures if kind == self.claim and (kind, name) not in denied]
        assert len(in_use) <= len(claimed) + len(in_doubt)


def test_every_route_of_pools_and_tenants_answers_on_every_node_as_on_one(cluster):
    def tour(nodes):
        """Each request goes to the next node. Returns the answers, without what depends on the time."""
        answers, turns = [], itertools.cycle(nodes)

        def ask(method, path, body=None):
            response = next(turns).request("admin", method, path, body)
            answer = json.loads(response.body, object_hook=lambda members: {
                name: value for name, value in members.items() if not name.startswith(("cost", "resets_", "retry_"))})
            answers.append((method, path, response.status, answer))
            return answer

        ask("PUT", "/v1/tenants/acme", {"plan": "pro"})
        ask("POST", "/v1/tenants", [{"name": "spam", "blocked": True}, {"name": "own", "exempt": True}])
        answers.append([verdict_on(next(turns), name) for name in ("acme", "spam", "own") for _ in range(6)])
        for path in ("tenants/acme?policy=few", "tenants?blocked=true", "plans", "naming", "nothing"):
            ask("GET", "/v1/" + path)
        ask("POST", "/v1/tenants/acme/reset")
        ask("PUT", "/v1/tenants/acme", {"plan": "none"})
        ask("DELETE", "/v1/tenants/spam")

        ask("POST", "/subscriptions/default/providers/Microsoft.StandbyPool/register")
        ask("PUT", WEB, {"location": "westus"})
        ask("PUT", POOLS + "/web", {"location": "westus", "properties": {
            "attachedVirtualMachineScaleSetId": WEB, "virtualMachineState": "Running",
            "elasticityProfile": {"maxReadyCapacity": 2}}})
        ask("PATCH", POOLS + "/web", {"properties": {"elasticityProfile": {"maxReadyCapacity": 4}}})
        for order in ask("POST", "/v1/orders/lease", {"max": 9})["orders"]:
            ask("POST", f"/v1/orders/{order['id']}/renew")
            ask("POST", f"/v1/orders/{order['id']}/result", {"ok": True, "details": {"port": 80}})
        instance = WEB + "/virtualMachines/" + ask("POST", WEB + "/claim", {"waitSeconds": 5})["name"]
        ask("PATCH", WEB, {"sku": {"capacity": 2}})
        for path in (WEB, SETS, WEB + "/virtualMachines", instance, POOLS, POOLS + "/web", "/v1/pools",
                     POOLS + "/web/runtimeViews/latest", POOLS + "/web/standbyVirtualMachines"):
            ask("GET", path)
        for path in (instance, POOLS + "/web/standbyVirtualMachines/web-4", POOLS + "/web", WEB, WEB):
            ask("DELETE", path)
        return answers

    (cluster.folder / "lone.toml").write_text(RULES)
    lone = Server("--config", cluster.folder / "lone.toml", "--state", cluster.folder / "lone")
    try:
        expected = tour([lone])
    finally:
        lone.stop()
    assert [answer[2] for answer in expected if isinstance(answer, tuple) and answer[2] >= 300].count(404) == 2
    for shift in range(3):
        with Cluster(cluster.etcd, cluster.folder, cluster.io, "--cluster", f"shift{shift}") as shifted:
            nodes = shifted.start()
            assert tour(nodes[shift:] + nodes[:shift]) == expected


def test_stopping_the_leader_fails_no_change(cluster):
    leader, *followers = cluster.start()
    pool(leader, "create", "web", "--keep", 5)
    with Load(followers, 1) as load, Changes(followers) as changes:
        cluster.stop(leader)
        changes.wait_for(5)
    assert changes.failures == [] and load.failures == []
    changes.assert_kept_by(followers[0])


def test_killing_the_leader_loses_no_answered_change_and_hands_out_no_machine_twice(cluster):
    leader, *followers = cluster.start()
    pool(leader, "create", "web", "--keep", 5)
    with Load(followers, 1) as load, Changes([leader, *followers]) as changes:
        cluster.kill(leader)
        killed_at = time.monotonic()
        changes.targets = followers
        changes.wait_for(5)
        assert time.monotonic() - killed_at < RECOVERY_S
    assert load.failures == []
    changes.assert_kept_by(followers[0])


def test_a_leader_that_wakes_from_a_hang_changes_nothing_by_itself(cluster):
    leader, *followers = cluster.start()
    pool(leader, "create", "web", "--keep", 20)
    succeed(leader, lease(leader))
    with Load(followers, 1), Changes([leader]) as stale:
        pause(leader.process)
        # The requests that it has in hand are for the very machines that its successor now hands out.
        with Changes(followers) as fresh:
            pass
        leader.process.send_signal(signal.SIGCONT)
        stale.wait_for(5)
    cluster.settle()
    claims = [answer["machine"] for each in (stale, fresh) for answer in each.made[each.claim].values()]
    assert len(set(claims)) == len(claims) and set(claims) <= set(machines_in_use(leader))
    assert len(set(stale.orders + fresh.orders)) == len(stale.orders + fresh.orders)
    assert {*stale.made[stale.block], *fresh.made[fresh.block]} <= listed(leader).keys()


def test_changes_outlast_one_member_of_etcd_and_wait_for_a_majority(tmp_path):
    with EtcdCluster(tmp_path, 3) as etcd, Cluster(etcd, tmp_path, "epoll") as cluster:
        nodes = cluster.start()
        pool(nodes[0], "create", "web", "--keep", 5)
        put(nodes[0], "spam", blocked=True)
        with Load(nodes, 1) as load, Changes(nodes) as changes:
            first = etcd.leader()
            first.kill()
            changes.wait_for(5)
            next(member for member in etcd if member is not first).kill()
            for node in nodes:
                for method, path, body in (("PUT", "/v1/tenants/spam", {"blocked": False}), ("DELETE", WEB, None)):
                    asked_at = time.monotonic()
                    assert node.request("admin", method, path, body).status == 503
                    assert time.monotonic() - asked_at < RECOVERY_S
                assert "spam" in listed(node) and is_blocked(node, "spam") and view(node)["target"] == 5
            first.restart()
            changes.wait_for(5)
        assert load.failures == []
        changes.assert_kept_by(nodes[1])


def test_a_released_folder_seeds_a_cluster_whose_folders_go_back_to_one_node(cluster, tmp_path):
    shutil.copytree(ROOT / "tests/state/samples/tenants/1", tmp_path / "released")
    shutil.copy(ROOT / "tests/pools/ledger-v1.db", tmp_path / "released/pools.db")
    cluster.add("--state", tmp_path / "empty")
    leader, = cluster.settle()
    cluster.add("--state", tmp_path / "released")
    pools = wait_until(lambda: call(leader, "GET", "/v1/pools").get("value"))
    scale_set = pools[0]["pool"]["properties"]["attachedVirtualMachineScaleSetId"]
    wait_until(lambda: is_blocked(leader, "2001:db8::/64"))
    assert claim(leader, "job-1", scale_set)["details"]["address"] == "192.0.2.1"
    assert claim(leader, "job-2", scale_set)["source"] == "warm"
    put(leader, "spam", blocked=True)
    tenants, in_use = listed(leader), machines_in_use(leader, scale_set)
    assert len(tenants) == 4 and len(in_use) == 2
    for node in reversed(cluster.settle()):
        cluster.stop(node)

    for folder in ("released", "empty"):
        lone = Server("--config", leader.config, "--state", tmp_path / folder)
        try:
            assert (listed(lone), machines_in_use(lone, scale_set)) == (tenants, in_use)
        finally:
            lone.stop()
        assert not list((tmp_path / folder).glob("set-aside-*"))


def test_a_lone_nodes_claims_and_blocks_go_back_into_its_cluster(cluster, tmp_path):
    first = cluster.start(1, "--state", tmp_path / "first")[0]
    pool(first, "create", "web", "--keep", 2)
    succeed(first, wait_until(lambda: lease(first)))
    put(first, "acme", plan="pro")
    cluster.stop(first)
    shutil.copytree(tmp_path / "first", tmp_path / "other")

    lone = Server("--config", first.config, "--state", tmp_path / "first")
    try:
        taken = claim(lone, "alone")["machine"]
        put(lone, "spam", blocked=True)
    finally:
        lone.stop()

    early = cluster.start(1, "--state", tmp_path / "other")[0]
    assert machines_in_use(early) == []
    cluster.add("--state", tmp_path / "first")
    wait_until(lambda: is_blocked(early, "spam") and machines_in_use(early) == [taken], 10)
    assert wait_until(lambda: claim(early, "together").get("machine")) != taken
    for node in reversed(cluster.settle()):
        cluster.stop(node)
    assert not list(tmp_path.glob("*/set-aside-*"))


def test_simulated_machines_need_no_state_and_are_not_taken_for_real_ones(cluster):
    simulating = cluster.start(1, "--simulate-machines", "--time-scale", 20)[0]
    pool(simulating, "create", "web", "--keep", 2)
    wait_until(lambda: view(simulating)["ready"] == 2)
    cluster.stop(simulating)
    real = cluster.start(1)[0]
    assert error_code(real, "POST", WEB + "/claim") == "MachineKindMismatch"
    assert put(real, "spam", blocked=True)["blocked"]
