"""examples/haproxy-cluster.cfg in the real HAProxy."""

import contextlib
import re
import subprocess

import redis

import rls
from cluster import CAPACITY, Load, spent
from harness import ROOT, free_port, is_listening, lasting_ports, port_flags_for, wait_until

EXAMPLE_PORTS = {"native": 7429, "http": 8429, "redis": 6429, "rls": 8081}


class Balancer:
    """The example, unchanged but for its addresses. It has a node's `address` and `port`."""

    def __init__(self, nodes, path):
        self.port = {name: free_port() for name in EXAMPLE_PORTS}
        self.address = {name: f"127.0.0.1:{port}" for name, port in self.port.items()}
        text = (ROOT / "examples/haproxy-cluster.cfg").read_text()
        for name, port in EXAMPLE_PORTS.items():
            text = text.replace(f"127.0.0.1:1{port}\n", self.address[name] + "\n")
            for host, node in enumerate(nodes, 5):
                text = text.replace(f"10.0.0.{host}:{port}", f"{node.address[name]} port {node.port['admin']}")
        assert not re.search(r"10\.0\.0\.", text)
        path.write_text(text)
        self.process = subprocess.Popen(["haproxy", "-db", "-f", path])

    def close(self):
        self.process.terminate()
        self.process.wait(60)


def test_a_node_is_replaced_under_load_and_no_request_fails(cluster, tmp_path):
    rls.keep_clear_of_midnight()
    rules = ("--rls-config", rls.write_rules(tmp_path / "rules", rls.rules(rls.rule("k", 9))))
    for _ in range(3):
        cluster.add(*rules, *lasting_ports(rules))
    leader = cluster.settle()[0]
    with contextlib.closing(Balancer(cluster.nodes, tmp_path / "haproxy.cfg")) as balancer:
        wait_until(lambda: all(map(is_listening, balancer.port.values())))
        with Load([balancer]) as load:
            cluster.stop(leader)
            load.wait_for(30)
            ports = zip(port_flags_for(rules), ("native", "http", "redis", "admin", "rls"))
            successor = cluster.add(*rules, *(word for flag, name in ports for word in (flag, leader.port[name])))
            wait_until(lambda: load.failures or successor.stats()["cluster"]["forwarded"] >= 30)
        assert load.failures == [] and load.targets == [balancer]

        # Each connection goes to the next node.
        assert [spent(balancer) for _ in range(3)] == [len(load.admitted_at)] * 3
        for count in range(1, 4):
            with redis.Redis("127.0.0.1", balancer.port["redis"]) as client:
                assert client.execute_command("ADMIT", "p", "new", "")[3] == CAPACITY - count
            with contextlib.closing(rls.GrpcClient(balancer)) as client:
                assert rls.outcomes(client.call(rls.request("d", rls.descriptor("k=a")))) == [("OK", 9 - count)]
