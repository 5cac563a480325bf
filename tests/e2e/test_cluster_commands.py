"""`sluice cluster`, a cluster's statistics and the Kubernetes manifest, on real nodes and a real etcd."""

import contextlib
import http.client
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from etcd_cluster import EtcdCluster
from harness import ROOT, SLUICE, Server, run, wait_until

CONFIG = 'azure_catalogue = false\n[policy.few]\nperiod = "1h"\nsubscription = { refill = 1, capacity = 5 }\n'
needs_etcd = pytest.mark.skipif(not shutil.which("etcd"), reason="etcd is not installed (Debian's etcd-server)")


def ask(address, path, body=None, headers=None):
    """The status and the text of a GET, or of a POST of that body."""
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def said_by(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def error_of(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def cluster_at(admin, *flags):
    return json.loads(said_by("cluster", "status", "--json", "--admin", admin, *flags))


def is_settled(admin, *flags, size=3):
    nodes = cluster_at(admin, *flags)["nodes"]
    return ([node["copy"] for node in nodes] == ["whole"] * size
            and [node["holds_lease"] for node in nodes if node["role"] == "leader"] == [True])


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Trial:
    """`sluice cluster try`. `nodes` has its latest table, as a dict for each row."""

    def __init__(self, folder, config=CONFIG):
        self.temporary, self.output, self.config = folder / "tmp", folder / "output", folder / "sluice.toml"
        self.temporary.mkdir()
        self.config.write_text(config)
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                [SLUICE, "cluster", "try", "--free-ports", "--", "--config", self.config, "--buckets", "100000"],
                stdout=output, stderr=output, env={**os.environ, "TMPDIR": str(self.temporary), "ETCD_NAME": "other"},
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))  # a background job ignores it

    def __enter__(self):
        try:
            self.etcd_url, self.etcd_pid = self.await_text(r"etcd at (\S+) \(pid (\d+)\)(?s:.*)Ctrl-C").groups()
            wait_until(lambda: all(is_settled(node["admin"]) for node in self.nodes))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(60)

    def await_text(self, pattern):
        def found():
            assert self.process.poll() is None, self.output.read_text()
            return re.search(pattern, self.output.read_text())
        return wait_until(found, 60)

    @property
    def nodes(self):
        headings, *rows = map(str.split, re.findall(r"^node.*  .*", self.output.read_text(), re.M)[-4:])
        return [dict(zip(headings, row)) for row in rows]

    @property
    def pids(self):
        return [self.etcd_pid, *(node["pid"] for node in self.nodes)]

    def suggestion(self, purpose):
        return shlex.split(self.await_text(rf"# {purpose}.*\n(.*)")[1])


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    with Trial(tmp_path_factory.mktemp("trial")) as running:
        yield running


def peer_of(node):
    return next(each["address"] for each in cluster_at(node["admin"])["nodes"] if each["is_this_node"])


def lead_with(trial, node):
    if cluster_at(node["admin"])["role"] != "leader":
        said_by("cluster", "handover", "--admin", node["admin"], "--to", peer_of(node))
    wait_until(lambda: all(cluster_at(each["admin"])["leader"] == peer_of(node) and is_settled(each["admin"])
                           for each in trial.nodes))


@needs_etcd
def test_a_first_try_goes_as_it_suggests(tmp_path):
    real_nodes_settings = f'[server]\nstate = "{tmp_path}/state"\nport = 1\netcd = ["127.0.0.1:1"]\n'
    with Trial(tmp_path, CONFIG + real_nodes_settings) as trial:
        first, second, third = trial.nodes
        assert "subscription 4" in said_by(*trial.suggestion("ask one node")[1:])
        assert "subscription 3" in said_by(*trial.suggestion("ask another")[1:])
        assert f"{peer_of(first)} leads" in said_by(*trial.suggestion("see the members")[1:])

        assert trial.suggestion("kill the leader") == ["kill", "-9", first["pid"]]
        os.kill(int(first["pid"]), signal.SIGKILL)
        trial.await_text("node1 was killed by signal 9")
        assert ask(third["http"], "/v1/admit", {"policy": "few", "subscription": "later"})[0] == 200

        assert trial.suggestion("start again") == ["kill", "-USR1", str(trial.process.pid)]
        trial.process.send_signal(signal.SIGUSR1)
        trial.await_text(r"starts it again(?s:.*)\nnode3.*\n")
        assert trial.nodes[1:] == [second, third]
        assert "subscription 3" in said_by("check", "few", "later", "--server", trial.nodes[0]["native"])

        os.kill(int(trial.etcd_pid), signal.SIGKILL)
        trial.await_text("etcd was killed")
        wait_until(lambda: "cannot reach etcd" in said_by("cluster", "status", "--admin", third["admin"]))
        assert "This node cannot reach etcd" in said_by("stats", "--admin", third["admin"])
        assert "sluice_cluster_reaches_etcd 0" in ask(third["admin"], "/metrics")[1]

        trial.process.send_signal(signal.SIGINT)
        assert trial.process.wait(60) == 0
    assert not any(map(is_running, trial.pids))
    assert list(trial.temporary.iterdir()) == [] and not (tmp_path / "state").exists()


@needs_etcd
def test_the_programs_die_with_a_trial_that_is_killed(tmp_path):
    with Trial(tmp_path) as trial:
        assert all(map(is_running, trial.pids))
        trial.process.kill()
    wait_until(lambda: not any(map(is_running, trial.pids)))
    shutil.rmtree(trial.temporary)


@needs_etcd
def test_a_trial_that_cannot_start_says_why_and_leaves_nothing(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    start = ["cluster", "try", "--free-ports"]
    assert "etcd-server" in error_of(*start, env={**environment, "PATH": str(tmp_path)})
    assert "sets --http-port itself" in error_of(*start, "--", "--http-port=80", env=environment)
    assert "absent.toml" in error_of(*start, "--", "--config", "absent.toml", env=environment)
    assert "put -- before it" in error_of(*start, "stray", env=environment)
    assert "node1 did not start: --shards takes" in error_of(*start, "--", "--shards", "0", env=environment)
    assert list(tmp_path.iterdir()) == []


def test_a_lone_server_is_no_cluster(serve):
    server = serve()
    assert "cluster" not in server.stats() and "sluice_cluster" not in ask(server.address["admin"], "/metrics")[1]
    for command in ("status", "handover"):
        assert "--etcd" in error_of("cluster", command, "--admin", server.address["admin"])


@needs_etcd
def test_handover_moves_the_lead_and_status_shows_it(trial):
    first, second, third = trial.nodes
    lead_with(trial, first)
    by_name = peer_of(third).replace("127.0.0.1", "localhost")
    said = said_by("cluster", "handover", "--admin", second["admin"], "--to", by_name)
    assert said == f"{peer_of(third)} leads now\n"
    assert cluster_at(third["admin"])["role"] == "leader"

    lead_with(trial, third)
    shown = said_by("cluster", "status", "--admin", second["admin"])
    assert shown.startswith(f"The cluster sluice has 3 members in reach, and {peer_of(third)} leads.\n")
    assert re.search(rf"^{peer_of(third)} +leader +held +whole +- +same$", shown, re.M)
    assert re.search(rf"^{peer_of(second)} \(this node\) +follower +- +whole +[\d,]+ ms +same$", shown, re.M)

    assert said_by("cluster", "handover", "--admin", third["admin"]).split()[0] in (peer_of(first), peer_of(second))
    assert "--to takes" in error_of("cluster", "handover", "--admin", first["admin"], "--to", "node2")
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        address = f"127.0.0.1:{stranger.getsockname()[1]}"
        assert address in error_of("cluster", "handover", "--admin", first["admin"], "--to", address)


@needs_etcd
def test_a_sum_of_nodes_counts_each_verdict_and_each_bucket_once(trial):
    for number, leader in enumerate(trial.nodes[:2]):
        lead_with(trial, leader)
        for node in trial.nodes:
            assert ask(node["http"], "/v1/admit", {"policy": "few", "subscription": f"s{number}"})[0] == 200
    admins = [node["admin"] for node in trial.nodes]
    wait_until(lambda: all(json.loads(ask(admin, "/v1/stats")[1])["buckets_live"] == 2 for admin in admins))

    for some in (admins, admins[::-1], [admins[0], admins[2]]):
        total = json.loads(said_by("stats", "--json", "--admin", ",".join(some)))
        few, = (policy for policy in total["policies"] if policy["name"] == "few")
        assert (total["buckets_live"], few["buckets_live"], total["admitted"]) == (2, 2, 6 if len(some) == 3 else 3)
    shown = said_by("stats", "--admin", ",".join(admins))
    assert " 2 of 100,000 buckets live" in shown and shown.count("(copy)") == 4
    assert re.search(rf"3 in the cluster sluice, led by {peer_of(trial.nodes[1])}; .* 4 checks forwarded", shown)
    assert "led by this node" in said_by("stats", "--admin", admins[1])


@needs_etcd
def test_the_metrics_are_those_of_the_manual(trial, tmp_path):
    lead_with(trial, trial.nodes[0])
    pages = [ask(node["admin"], "/metrics")[1] for node in trial.nodes]
    subprocess.run(["promtool", "check", "metrics"], input=pages[0], text=True, check=True)
    metrics = [dict(re.findall(r"^sluice_cluster_(\w+)\S* (.*)", page, re.M)) for page in pages]
    for name, values in {"is_leader": "100", "holds_lease": "100", "members": "333", "ready": "111",
                         "reaches_etcd": "111", "files_differ": "000"}.items():
        assert [each[name] for each in metrics] == list(values), name

    section = (ROOT / "docs/monitoring.md").read_text().split("## A cluster")[1].split("\n## ")[0]
    assert all(f"`{name}`" in section for name in [*metrics[0], *cluster_at(trial.nodes[0]["admin"])])
    assert set(re.findall(r"sluice_cluster_(\w+)", section)) <= set(metrics[0])
    rules = [{"alert": "A", "expr": text} for text in re.findall(r"^\| `(.*?sluice_cluster_.*?)`", section, re.M)]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [{"name": "sluice", "rules": rules}]}))
    assert rules
    subprocess.run(["promtool", "check", "rules", "--lint=none", tmp_path / "rules.yaml"], check=True)


@needs_etcd
def test_status_says_whose_files_differ(trial, tmp_path):
    (tmp_path / "other.toml").write_text(CONFIG.replace("capacity = 5", "capacity = 6"))
    with contextlib.ExitStack() as stack:
        other = Server("--etcd", trial.etcd_url, "--peer-port", 0, "--config", tmp_path / "other.toml")
        stack.callback(other.stop)
        wait_until(lambda: is_settled(trial.nodes[0]["admin"], size=4) and is_settled(other.address["admin"], size=4))
        shown = said_by("cluster", "status", "--admin", trial.nodes[0]["admin"])
        assert re.findall(r"^(\S+) .* differ$", shown, re.M) == [peer_of(other.address)]
        assert "follows the leader's rules" in shown
        assert "sluice_cluster_files_differ 1" in ask(other.address["admin"], "/metrics")[1]


def test_the_kubernetes_clusters_flags_and_probes_work(tmp_path):
    text = (ROOT / "examples/kubernetes-cluster.yaml").read_text().replace("/etc/sluice", f"{tmp_path}/pod")
    files, deployment, budget, service = yaml.safe_load_all(text)
    pod = deployment["spec"]["template"]
    container, = pod["spec"]["containers"]
    assert pod["metadata"]["labels"] == service["spec"]["selector"] == budget["spec"]["selector"]["matchLabels"]
    defaults = said_by("serve", "--help")
    for port in container["ports"]:
        flag = {"native": "port", "native-udp": "port", "redis": "resp-port"}.get(port["name"], port["name"] + "-port")
        assert re.search(rf"--{flag} PORT\s.*default {port['containerPort']}", defaults)
    assert {port["targetPort"] for port in service["spec"]["ports"]} < {port["name"] for port in container["ports"]}

    with EtcdCluster(tmp_path, tls=True) as etcd, contextlib.ExitStack() as stack:
        contents = {"sluice": files["data"],
                    "sluice-tokens": {"peer": secrets.token_hex(32), "operator": secrets.token_hex(32)},
                    "sluice-etcd": {"ca.crt": etcd.certificate.read_text(), "tls.crt": etcd.certificate.read_text(),
                                    "tls.key": etcd.key.read_text()}}
        mounts = {mount["name"]: Path(mount["mountPath"]) for mount in container["volumeMounts"]}
        for volume in pod["spec"]["volumes"]:
            mounts[volume["name"]].mkdir(parents=True)
            source = volume["configMap"]["name"] if "configMap" in volume else volume["secret"]["secretName"]
            for name, content in contents[source].items():
                (mounts[volume["name"]] / name).write_text(content)

        def probe(server, kind):
            request = container[kind]["httpGet"]
            return ask(server.address[request["port"]], request["path"])[0] == 200

        # Each pod's own address is one of loopback's, and stands in for the wildcard too.
        (variable,), (command, *flags) = container["env"], container["args"]
        assert (variable["valueFrom"]["fieldRef"]["fieldPath"], command) == ("status.podIP", "serve")
        flags[flags.index("--etcd") + 1] = etcd.urls
        addresses = [f"127.0.0.{11 + number}" for number in range(deployment["spec"]["replicas"])]
        servers = []
        for address in addresses:
            own = [address if flag in ("0.0.0.0", f"$({variable['name']})") else flag for flag in flags]
            servers.append(Server(*own, "--peer-port", 0, io="epoll"))
            stack.callback(servers[-1].kill)
        wait_until(lambda: all(probe(server, "readinessProbe") for server in servers))

        token = ["--token-file", mounts["tokens"] / "operator"]
        wait_until(lambda: is_settled(servers[0].address["admin"], *token))
        members = cluster_at(servers[0].address["admin"], *token)["nodes"]
        assert sorted(member["address"].split(":")[0] for member in members) == addresses
        assert "token" in error_of("cluster", "status", "--admin", servers[0].address["admin"])
        check, by_service = {"policy": "api", "subscription": "b"}, {"Host": service["metadata"]["name"] + ":8429"}
        for server in servers:
            assert ask(server.address["http"], "/v1/gate/tenants/acme/orders")[0] == 200
            assert ask(server.address["http"], "/v1/admit", check, by_service)[0] == 200
        admins = ",".join(server.address["admin"] for server in servers)
        total = json.loads(said_by("stats", "--json", "--admin", admins, *token))
        assert (total["admitted"], total["buckets_live"]) == (6, 2)

        etcd.kill()
        wait_until(lambda: not cluster_at(servers[0].address["admin"], *token)["reaches_etcd"])
        assert all(probe(server, "livenessProbe") and probe(server, "readinessProbe") for server in servers)
