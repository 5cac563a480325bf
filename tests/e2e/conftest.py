import contextlib
import os
import signal
import subprocess

import pytest

import rls
from azure_endpoint import Endpoint
from azure_pools import Azure
from cluster import Cluster
from etcd_cluster import EtcdCluster
from harness import BACK_ENDS, SLUICE, Server, run
from state_folder import SmallDisk
from provisioners import machine_processes
from proxies import Proxy
from replays import keyed_by
from shop import SHOP

pytest_plugins = ["debians_node"]


@pytest.fixture(params=BACK_ENDS)
def io(request):
    return request.param


@pytest.fixture
def serve(io, tmp_path):
    """serve(*flags, config=TOML) starts a server, once on each back end. Its file is at `server.config`."""
    with contextlib.ExitStack() as servers:
        def start(*flags, config=None, **options):
            path = tmp_path / "sluice.toml"
            if config is not None:
                path.write_text(config)
                flags += ("--config", path)
            server = Server(*flags, io=io, **options)
            server.config = path
            servers.callback(server.stop)
            return server

        yield start


@pytest.fixture
def endpoint(tmp_path):
    """endpoint("emulate" or "proxy", *flags, config=TOML) starts that command."""
    with contextlib.ExitStack() as started:
        def start(command, *flags, config=None, **options):
            if config is not None:
                (tmp_path / f"{command}.toml").write_text(config)
                flags += ("--config", tmp_path / f"{command}.toml")
            running = Endpoint(command, *flags, **options)
            started.callback(running.stop)
            return running

        yield start


@pytest.fixture(params=["admin port", "emulator"])
def azure(request, endpoint):
    """Azure's calls for scale sets and pools, once on each of the two servers that answer them."""
    if request.param == "emulator":
        return Azure.on_emulator(endpoint("emulate", "--time-scale", 100))
    server = Server("--azure-shapes", "--simulate-machines", "--time-scale", 100, io="epoll")
    request.addfinalizer(server.stop)
    return Azure.on_admin_port(server)


@pytest.fixture
def provision(tmp_path):
    """provision(server, program, *flags) starts a provisioner. A program given as text is a shell script."""
    started = []

    def start(server, program, *flags):
        if isinstance(program, str):
            path = tmp_path / f"provisioner {len(started)}"
            path.write_text(f"#!/bin/sh\n{program}\n")
            path.chmod(0o755)
            program = path
        started.append(subprocess.Popen(
            [SLUICE, "pool", "provision", "--admin", server.address["admin"], "--exec", program, *map(str, flags)],
            cwd=tmp_path, env={**os.environ, "SLUICE_MACHINES": str(tmp_path / "machines")}))
        return started[-1]

    yield start
    for process in started:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGTERM)
    statuses = [process.wait(60) for process in started]
    for pid in machine_processes(tmp_path):
        os.kill(pid, signal.SIGKILL)
    assert set(statuses) <= {0}


@pytest.fixture
def cluster(tmp_path, request):
    """Has one member of etcd, and no nodes yet. The cluster's thread is the same on both back ends, so half of the
    tests get each."""
    io = BACK_ENDS[sum(request.node.name.encode()) % len(BACK_ENDS)]
    with EtcdCluster(tmp_path) as etcd, Cluster(etcd, tmp_path, io) as nodes:
        yield nodes


@pytest.fixture
def serve_rls(serve, tmp_path):
    """serve_rls({"shop.yaml": YAML}, *flags) starts a server on those rules, which are in the folder `server.rules`.

    A folder may be given instead. No window of a day or more ends during the test; shorter ones need a fake clock.
    """
    rls.keep_clear_of_midnight()

    def start(files, *flags, **options):
        folder = rls.write_rules(tmp_path / "rules", files) if isinstance(files, dict) else files
        server = serve("--rls-config", folder, *flags, **options)
        server.rules = folder
        return server

    return start


@pytest.fixture
def rls_client(serve_rls):
    """rls_client(server, "grpc" or "json") gives a client of rls.py, which is closed before the server stops."""
    with contextlib.ExitStack() as clients:
        def start(server, door="grpc", *options):
            return clients.enter_context(contextlib.closing(rls.CLIENTS[door](server, *options)))

        yield start


@pytest.fixture
def behind(program, serve, tmp_path):
    """behind(*flags, edits=[(old, new)]) starts Sluice and the proxy that `program` names, and returns both."""
    with contextlib.ExitStack() as proxies:
        def start(*flags, config=SHOP, edits=()):
            server = serve(*flags, config=config)
            return server, proxies.enter_context(Proxy(program, server, tmp_path, edits))

        yield start


@pytest.fixture
def replay(tmp_path):
    """replay(rows, *flags, config=TOML) sends a log through standard input."""
    def start(rows, *flags, config="", header="time,method,url"):
        (tmp_path / "a.toml").write_text(config)
        log = "".join(line + "\n" for line in [header, *rows])
        return run("replay", "-", "--config", "a.toml", *flags, input=log, cwd=tmp_path)

    return start


@pytest.fixture
def replay_files(tmp_path):
    """replay_files(text, *flags, config=TOML) saves the text as a file, or a list of texts as log1, log2 and so on."""
    def start(texts, *flags, config=keyed_by("everyone", 2)):
        (tmp_path / "a.toml").write_text(config)
        files = {f"log{at}": text for at, text in enumerate(texts, 1)} if isinstance(texts, list) else {"log": texts}
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return run("replay", *files, "--config", "a.toml", *flags, cwd=tmp_path)

    return start


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", "mount -t tmpfs -o size=16m none disk; echo; cat"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user cannot mount a tmpfs")
        yield SmallDisk(holder, tmp_path)
