"""Real nodes on a real etcd, callers that keep the books of what they were told, and a relay that cuts nodes off."""

import collections
import contextlib
import http.client
import selectors
import signal
import socket
import threading
import time

from harness import Server, wait_until
from native import Check, client_of

CAPACITY = 3_000_000
# Nothing refills while a test runs. A request to /t/TENANT/... charges its tenant and everyone, as one group.
RULES = f"""
azure_catalogue = false
[policy.p]
period = "24h"
subscription = {{ refill = 100, capacity = {CAPACITY} }}
[policy.everyone]
period = "24h"
subscription = {{ refill = 100, capacity = {CAPACITY} }}
[policy.few]
period = "24h"
subscription = {{ refill = 1, capacity = 3 }}
[policy.jobs]
subscription = {{ concurrent = 2 }}
hold = "1h"
[plan.pro]
few = {{ subscription = {{ refill = 1, capacity = 5 }} }}
[[route]]
path = "/t/{{tenant}}/**"
limits = [{{ policy = "p", subscription = "{{tenant}}" }}, {{ policy = "everyone", subscription = "all" }}]
[[route]]
path = "/few/{{tenant}}"
policy = "few"
subscription = "{{tenant}}"
"""


def is_ready(node):
    return node.request("admin", "GET", "/readyz").status == 200


def report_of(node):
    return node.stats()["cluster"]


def decide(node, *checks):
    client = client_of(node)
    with client.socket:
        return client.decide(*checks)


def spent(node, policy="everyone", subscription="all", capacity=CAPACITY):
    return capacity - decide(node, Check(policy, subscription, cost=0))[0].subscription_remaining


class Cluster:
    """`with Cluster(etcd, tmp_path, io) as cluster: cluster.start(3)`. `nodes` has those that run."""

    def __init__(self, etcd, folder, io, *flags):
        self.etcd, self.folder, self.io, self.flags = etcd, folder, io, flags
        self.nodes, self.started = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.process.send_signal(signal.SIGCONT)
            node.process.terminate()
        with contextlib.ExitStack() as stops:
            for node in self.started:
                stops.callback(node.stop)

    def add(self, *flags, config=RULES, **options):
        """Starts a node, and does not wait for it to join. Its file is at `node.config`."""
        path = self.folder / f"node{len(self.started)}.toml"
        path.write_text(config)
        flags = (*flags, *self.flags, "--config", path)
        for flag, value in (("--peer-port", [0]), ("--etcd", self.etcd.flags[1:])):
            if flag not in flags:
                flags += (flag, *value)
        node = Server(*flags, io=self.io, **options)
        node.config = path
        self.started.append(node)
        self.nodes.append(node)
        return node

    def start(self, count=3, *flags, **options):
        """Returns the leader, and then the followers."""
        for _ in range(count):
            self.add(*flags, **options)
        return self.settle()

    def settle(self, nodes=None, with_lease=True):
        """Waits until the nodes are ready and follow one leader closely. Returns that, and then the others."""
        nodes = list(nodes or self.nodes)

        def in_order():
            reports = [report_of(node) for node in nodes]
            leaders = [at for at, report in enumerate(reports) if report["role"] == "leader"]
            if len(leaders) != 1 or any(report["trouble"] or report["lag_ms"] > 50 for report in reports):
                return None
            led = reports[leaders[0]]
            if any(report["leader"] != led["leader"] or report["members"] < len(nodes) for report in reports):
                return None
            if with_lease and not any(each["is_this_node"] and each["holds_lease"] for each in led["nodes"]):
                return None
            return [nodes[leaders[0]], *(node for node in nodes if node is not nodes[leaders[0]])]

        return wait_until(in_order, 60)

    def kill(self, node):
        self.nodes.remove(node)
        node.kill()

    def stop(self, node):
        self.nodes.remove(node)
        node.is_stopping = True
        node.stop()


class Callers:
    """Runs the threads in `callers` until it sets `is_over`. The block begins after `wait_for(FIRST_COUNT)`."""

    def __enter__(self):
        for caller in self.callers:
            caller.start()
        try:
            self.wait_for(self.FIRST_COUNT)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.is_over = True
        for caller in self.callers:
            caller.join()


class Load(Callers):
    """Callers that send groups to /v1/gate, as a load balancer would: to the nodes in `targets`, in turn.

    `admitted_at` has the time of each answer, `failures` all else that happened, and `longest_wait` is in seconds.
    """

    FIRST_COUNT = 30
    QUIET_S = 0.25  # a stopping node closes a connection that has been silent for this long

    def __init__(self, targets, caller_count=3):
        self.targets = list(targets)
        self.admitted_at, self.failures, self.longest_wait = [], [], 0
        self.by_tenant, self.by_node = collections.Counter(), collections.Counter()
        self.lock, self.is_over = threading.Lock(), False
        self.callers = [threading.Thread(target=self.call, args=(f"t{number}",)) for number in range(caller_count)]

    def wait_for(self, count):
        """Until each target has answered so many more."""
        before = self.by_node.copy()
        wait_until(lambda: self.failures or all(self.by_node[node] >= before[node] + count for node in self.targets))

    def call(self, tenant):
        connections, last_asked_at = {}, {}
        while not self.is_over:
            for node in list(self.targets):
                connection = connections.setdefault(node, http.client.HTTPConnection(node.address["http"], timeout=30))
                asked_at, sent_at = time.monotonic(), None
                try:
                    connection.request("GET", f"/v1/gate/t/{tenant}/x")
                    sent_at = time.monotonic()
                    response = connection.getresponse()
                    response.read()
                except (OSError, http.client.HTTPException) as error:
                    self.note_error(node, error, (sent_at or time.monotonic()) - last_asked_at.get(node, asked_at))
                    connection.close()
                    continue
                last_asked_at[node] = asked_at
                self.note(node, tenant, response, asked_at)
        for connection in connections.values():
            connection.close()

    def note_error(self, node, error, silent_s):
        with self.lock:
            if silent_s < self.QUIET_S or not getattr(node, "is_stopping", False):
                self.failures.append(repr(error))
            elif node in self.targets:
                self.targets.remove(node)

    def note(self, node, tenant, response, asked_at):
        with self.lock:
            self.longest_wait = max(self.longest_wait, time.monotonic() - asked_at)
            if response.will_close and node in self.targets:
                self.targets.remove(node)
            if response.status != 200:
                return self.failures.append(response.status)
            self.admitted_at.append(time.monotonic())
            self.by_tenant[tenant] += 1
            self.by_node[node] += 1


class Relay:
    """Passes TCP on to `target`, a port that may be set later.

    It swallows the bytes of all callers while `is_cut`, and of those whose first bytes hold one of `shunned`. Nobody is
    told, and a connection that has lost bytes is closed only when the cut ends.
    """

    def __init__(self, target=None):
        self.target, self.is_cut, self.shunned, self.is_over = target, False, [], False
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.selector = selectors.DefaultSelector()
        self.thread = threading.Thread(target=self.run)

    def __enter__(self):
        self.selector.register(self.listener, selectors.EVENT_READ)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.is_over = True
        self.thread.join()
        for key in list(self.selector.get_map().values()):
            key.fileobj.close()
        self.selector.close()

    def run(self):
        while not self.is_over:
            for key, _ in self.selector.select(0.02):
                if key.fileobj is self.listener:
                    self.accept()
                elif key.fileobj.fileno() >= 0:
                    self.pass_on(key.fileobj, *key.data)

    def accept(self):
        near, far = self.listener.accept()[0], socket.socket()
        if self.target is None or far.connect_ex(("127.0.0.1", self.target)) != 0:
            return near.close(), far.close()
        connection = {"hello": b"", "has_lost": False}
        for one, other in ((near, far), (far, near)):
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.selector.register(one, selectors.EVENT_READ, (other, connection))

    def pass_on(self, source, sink, connection):
        with contextlib.suppress(OSError):
            data = source.recv(1 << 16)
            connection["hello"] = connection["hello"] or data[:200]
            if data and (self.is_cut or any(text.encode() in connection["hello"] for text in self.shunned)):
                connection["has_lost"] = True
                return
            if data and not connection["has_lost"]:
                return sink.sendall(data)
        for end in (source, sink):
            self.selector.unregister(end)
            end.close()
