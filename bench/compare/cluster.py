"""The rows on a cluster: what forwarding costs, how long a node takes to join, and what a change of leader does."""

import contextlib
import http.client
import json
import signal
import statistics
import subprocess
import time
from dataclasses import replace
from typing import Any, Callable, Iterator

import servers
from results import Results, Row, Target, count, figure, rate
from rig import BRIEF, ONE_AT_A_TIME, Failure, Figures, Rig, Server, Trial, controlled, output_of

# Far enough below the top rate of a shared core that the tail is the server's, and not a queue's.
PACED_PER_SECOND = 5_000
CHANGES_OF_LEADER = 20


def await_condition(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"waited in vain until {what}")
        time.sleep(0.01)


def get(address: str, path: str) -> tuple[int, bytes]:
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        try:
            connection.request("GET", path)
            response = connection.getresponse()
        except ConnectionError:
            return 0, b""
        return response.status, response.read()


def report_of(node: Server) -> Any:
    return json.loads(get(node.address["admin"], "/v1/stats")[1])["cluster"]


class Cluster:
    """A real etcd, and nodes of one shard."""

    def __init__(self, rig: Rig, buckets: int) -> None:
        self.rig, self.buckets = rig, buckets
        self.etcd, peers = (f"127.0.0.1:{servers.free_port()}" for _ in range(2))
        rig.start([servers.program("etcd"), "--data-dir", rig.folder() / "etcd",
                   "--logger", "zap", "--log-level", "error",
                   "--listen-client-urls", f"http://{self.etcd}", "--advertise-client-urls", f"http://{self.etcd}",
                   "--listen-peer-urls", f"http://{peers}", "--initial-advertise-peer-urls", f"http://{peers}",
                   "--initial-cluster", f"default=http://{peers}"], both_cores=True)
        await_condition(lambda: get(self.etcd, "/health")[0] == 200, "etcd answers")

    def add(self, both_cores: bool = True) -> Server:
        """Returns once the node is ready. The first to be added leads."""
        node = servers.empty_sluice(self.rig, self.buckets, "--etcd", self.etcd, "--peer-port", 0,
                                    both_cores=both_cores)
        await_condition(lambda: get(node.address["admin"], "/readyz")[0] == 200, "a node is ready")
        return node

    def add_beside_client(self) -> Server:
        node = self.add()
        output_of(["taskset", "--all-tasks", "--cpu-list", "--pid", self.rig.client_cpu, node.process.pid])
        return node


@contextlib.contextmanager
def steady_load(rig: Rig, node: Server, transport: str, *flags: object) -> Iterator[Figures]:
    """Runs for as long as the block does, and then fills in its figures."""
    figures: Figures = {}
    command = [rig.build / "sluice", "load", "--json", "--transport", transport, "--server", node.address[transport],
               "--rate", PACED_PER_SECOND, "--connections", 1, "--depth", 4096, "--seconds", 600, *flags]
    before = report_of(node)["forwarded"]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as load:
        try:
            await_condition(lambda: report_of(node)["forwarded"] > before + PACED_PER_SECOND // 10, "the load runs")
            yield figures
            load.send_signal(signal.SIGINT)
            figures.update(json.loads(load.communicate(timeout=60)[0]))
        finally:
            load.kill()
    if figures["admitted"] != figures["decisions"] or figures["lost"] > 0:
        raise Failure(f"some checks through a follower failed: {figures}")


def forwarding(rig: Rig, wanted: set[str], results: Results) -> None:
    keys = rig.scale.keys
    cluster = Cluster(rig, servers.buckets_for(keys))
    leader = cluster.add(both_cores=False)
    follower, other = cluster.add_beside_client(), cluster.add_beside_client()
    lone = Trial("a lone node", servers.sluice(rig, keys), "tcp", ["--batch", 256])
    # The load goes to the follower, and the processor time that is counted is the leader's.
    forwarded = replace(lone, name="through a follower", server=Server(leader.process, follower.address), spin=False,
                        runs=[])
    direct = replace(forwarded, name="at the leader", server=leader, runs=[])
    rig.fill(forwarded, keys)
    lone = controlled(lone)
    rig.race([lone, forwarded, direct], keys)
    if any(report_of(node)["copies"] != 1 or report_of(node)["trouble"] for node in (follower, other)):
        raise Failure("a follower fell out of the stream, so the leader was spared sending it")
    for workload, trial, target in (("a forwarded check", forwarded, Target(3, at_least=False)),
                                    ("a check of its own", direct, None)):
        ours_ns, lone_ns = trial.median("server_ns"), lone.median("server_ns")
        results.rows.append(Row(f"the leader's processor time for {workload}, in batches, with two followers",
                                f"{figure(ours_ns)} ns ({rate(1e9 / ours_ns)} a core)",
                                f"a lone node: {figure(lone_ns)} ns", trial.ratio_to(lone, "server_ns"), target=target))

    near, far = (replace(trial, flags=ONE_AT_A_TIME, runs=[]) for trial in (direct, forwarded))
    rig.race([near, far], keys)
    results.rows.append(Row("latency that a follower adds to a lone check, on loopback",
                            f"p50 {figure(far.median('p50_us'))} µs",
                            f"at the leader: {figure(near.median('p50_us'))} µs",
                            far.median("p50_us") - near.median("p50_us"), " µs"))


def joining(rig: Rig, wanted: set[str], results: Results) -> None:
    buckets = rig.scale.many_keys
    keys = servers.keys_for(buckets)
    cluster = Cluster(rig, buckets)
    leader = cluster.add()
    rig.fill(Trial("the leader", leader, "tcp"), keys)
    follower = cluster.add()
    seconds, tails_ms = [], []
    for _ in range(rig.scale.repeats):
        with steady_load(rig, follower, "tcp", "--keys", keys, "--batch", 1) as load:
            started = time.perf_counter()
            newcomer = cluster.add()
            seconds.append(time.perf_counter() - started)
        tails_ms.append(load["p99_us"] / 1000)
        if servers.statistics_of(rig, newcomer)["buckets_live"] < keys:
            raise Failure("a node was ready without a whole copy")
        newcomer.process.terminate()
        newcomer.process.wait()
    results.rows += [
        Row(f"a node's start, until it has a copy of {count(buckets)} buckets", f"at most {figure(max(seconds))} s", "",
            statistics.median(seconds), " s", Target(10, at_least=False)),
        Row("p99 through another follower meanwhile", f"at most {figure(max(tails_ms))} ms", "",
            statistics.median(tails_ms), " ms", Target(5, at_least=False))]


def changing_leaders(rig: Rig, wanted: set[str], results: Results) -> None:
    cluster = Cluster(rig, rig.scale.keys)
    nodes = [cluster.add() for _ in range(3)]
    rounds = 1 if rig.scale is BRIEF else CHANGES_OF_LEADER
    for name, ending, most_pause_ms, most_forgiven_ms in (("SIGTERM", signal.SIGTERM, 250, 0),
                                                          ("`kill -9`", signal.SIGKILL, 500, 100)):
        pauses_ms, forgiven = [], []
        for number in range(rounds):
            leader = next(node for node in nodes if report_of(node)["role"] == "leader")
            nodes.remove(leader)
            tenant, asked = f"{ending.name}-{number}", nodes[number % 2]
            with steady_load(rig, asked, "redis", "--request", f'ADMIT LowCostGet {tenant} ""') as load:
                leader.process.send_signal(ending)
                leader.process.wait()
                nodes.append(cluster.add())
            left = json.loads(output_of([rig.build / "sluice", "check", "LowCostGet", tenant, "--cost", 0, "--json",
                                         "--server", asked.address["native"]]))["subscription_remaining"]
            forgiven.append(load["admitted"] - (servers.Limits().subscription_capacity - left))
            pauses_ms.append(load["max_us"] / 1000)
        if min(forgiven) < 0:
            raise Failure("a check was charged twice")
        results.rows += [
            Row(f"the longest wait when {name} ends the leader, {rounds} times",
                f"median {figure(statistics.median(pauses_ms))} ms", "",
                max(pauses_ms), " ms", Target(most_pause_ms, at_least=False)),
            Row("the most that one of those forgave", f"{max(forgiven):.0f} checks",
                f"the load: {rate(PACED_PER_SECOND)}",
                1000 * max(forgiven) / PACED_PER_SECOND, " ms", Target(most_forgiven_ms, at_least=False))]
