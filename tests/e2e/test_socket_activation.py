"""Sockets that a parent holds, as systemd does for sluice.socket."""

import concurrent.futures
import contextlib
import http.client
import itertools
import os
import re
import shutil
import socket
import subprocess
import threading

import pytest

import harness
from harness import PORT_FLAGS, ROOT, free_port, refusal_to_serve, run, wait_until
from native import CHARGES, connect, frame, limited_to, remaining, reply_to
from service import unshare, wrap_sluice
from shell import output_of

CAPACITY = 10_000_000
CONFIG = limited_to(CAPACITY)


@pytest.fixture
def held():
    """held(address) makes a blocking socket with default options, which lasts until the test ends."""
    with contextlib.ExitStack() as sockets:
        def make(address=("127.0.0.1", 0), kind=socket.SOCK_STREAM, listens=True):
            family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
            made = sockets.enter_context(socket.socket(family, kind))
            made.bind(address)
            if listens and kind == socket.SOCK_STREAM:
                made.listen(4096)
            return made

        yield make


@pytest.fixture
def passing(monkeypatch, tmp_path):
    """passing(sockets, names) gives the options with which the harness starts a server on those sockets."""
    launcher = tmp_path / "activate"
    launcher.write_text(f"""#!/bin/bash
next=3
for held in $HELD; do eval "exec $((next + 200))<&$held"; ((next++)); done
for ((fd = 3; fd < next; fd++)); do eval "exec $fd<&$((fd + 200))-"; done
LISTEN_PID=$$ LISTEN_FDS=$((next - 3)) exec '{harness.SLUICE}' "$@"
""")
    launcher.chmod(0o755)
    monkeypatch.setattr(harness, "SLUICE", launcher)

    def options(sockets, names=()):
        numbers = [each.fileno() for each in sockets]
        variables = {"HELD": " ".join(map(str, numbers)), "LISTEN_FDNAMES": ":".join(names)}
        return {"pass_fds": numbers, "env": {**os.environ, **variables}}

    return options


def native_pair(held):
    while True:
        stream = held()
        with contextlib.suppress(OSError):
            return stream, held(stream.getsockname(), socket.SOCK_DGRAM)


def test_restarts_under_load_fail_no_request_and_lose_no_charge(serve, held, passing, state):
    """SLUICE_RESTARTS=300 makes it a longer run."""
    native, datagrams = native_pair(held)
    sockets = {"native": native, "http": held(), "redis": held(), "admin": held()}
    flags = [word for name, each in sockets.items() for word in (PORT_FLAGS[name], each.getsockname()[1])]
    options = passing([datagrams, *sockets.values()])
    server = first = serve(*flags, "--state", state, config=CONFIG, **options)
    assert first.banner.count("passed by systemd") == 4
    done = threading.Event()

    def connect_each_time(listener):
        request, admission = CHARGES[listener]
        assert admission in reply_to(first, listener, request)
        return 1

    def keep_alive(client, target):
        client.request("GET", target)
        response = client.getresponse()
        assert response.read() is not None and response.status == 200
        return target != "/v1/stats"

    def datagram(client, ids):
        client.send(frame(next(ids), "s"))
        assert client.recv(4096)
        return 1

    def repeat(ask, *arguments):
        return sum(ask(*arguments) for _ in iter(done.is_set, True))

    web, admin = (http.client.HTTPConnection(first.address[name], timeout=60) for name in ("http", "admin"))
    with concurrent.futures.ThreadPoolExecutor(6) as pool, connect(first, "native", socket.SOCK_DGRAM) as udp:
        clients = [pool.submit(repeat, connect_each_time, name) for name in CHARGES]
        clients += [pool.submit(repeat, keep_alive, web, "/v1/gate/t/s/x"),
                    pool.submit(repeat, keep_alive, admin, "/v1/stats"),
                    pool.submit(repeat, datagram, udp, itertools.count())]
        try:
            for _ in range(int(os.environ.get("SLUICE_RESTARTS", 8))):
                wait_until(lambda: server.stats()["admitted"] > 50)
                server.stop()
                assert "cut off" not in server.log()
                server = serve(*flags, "--state", state, config=CONFIG, **options)
        finally:
            done.set()
        answered = sum(client.result() for client in clients)
    web.close()
    admin.close()
    assert remaining(server) == CAPACITY - answered


def test_workers_share_the_connections_and_one_knows_every_retry(serve, held, passing):
    server = serve("--shards", 4, config=CONFIG, **passing(native_pair(held), ["native", "native"]))
    with contextlib.ExitStack() as clients:
        for _ in range(12):
            client = clients.enter_context(connect(server, "native"))
            client.sendall(frame(1, "other"))
            assert client.recv(4096)
        assert [shard["connections"] for shard in server.stats()["shards"]] == [3] * 4
    with connect(server, "native", socket.SOCK_DGRAM) as client:
        for _ in range(50):
            client.send(frame(1, "s"))
        assert len({client.recv(4096) for _ in range(50)}) == 1
    assert remaining(server) == CAPACITY - 1


def test_a_port_opens_the_half_that_is_not_passed(serve, held, passing):
    stream, datagrams = native_pair(held)
    datagrams.close()
    server = serve(config=CONFIG, **passing([stream], ["native"]))
    with connect(server, "native", socket.SOCK_DGRAM) as client:
        client.send(frame(1, "s"))
        assert client.recv(4096)
    assert remaining(server) == CAPACITY - 1


def test_a_passed_unix_socket_stays_and_keeps_its_queue(serve, held, passing, tmp_path):
    path = str(tmp_path / "redis")
    flags, options = ("--resp-port", f"unix:{path}"), passing([held(path)])
    serve(*flags, config=CONFIG, **options).stop()
    with socket.socket(socket.AF_UNIX) as client:
        client.settimeout(60)
        client.connect(path)
        client.sendall(CHARGES["redis"][0])
        serve(*flags, config=CONFIG, **options)
        assert b"+admitted" in client.recv(4096)


def test_a_passed_socket_that_faces_the_network_needs_its_guard(serve, held, passing):
    wide = held(("0.0.0.0", 0))
    port = wide.getsockname()[1]
    assert re.search(f"passed socket 0.0.0.0:{port} .*--allow", refusal_to_serve(**passing([wide], ["http"])))
    assert "give it a token" in refusal_to_serve(**passing([wide], ["admin"]))
    by_number = run("serve", "--http-port", port, **passing([wide]))
    assert by_number.returncode == 2 and "--allow" in by_number.stderr
    server = serve("--allow", "127.0.0.2/32", config=CONFIG, **passing([wide], ["http"]))
    request, admission = CHARGES["http"]
    assert admission in reply_to(server, "http", request, source="127.0.0.2")
    with connect(server, "http") as stranger:
        assert b"503" in stranger.recv(4096)


def test_a_socket_that_no_port_can_take_is_refused(held, passing):
    assert "no port takes the passed socket" in refusal_to_serve(**passing([held()]))
    assert "no port takes the passed socket" in refusal_to_serve("--resp-port", "off", **passing([held()], ["redis"]))
    assert "passed UDP socket" in refusal_to_serve(**passing([held(kind=socket.SOCK_DGRAM)], ["http"]))
    assert "a second one for --http-port" in refusal_to_serve(**passing([held(), held()], ["http", "http"]))
    assert "Accept=no" in refusal_to_serve(**passing([held(listens=False)], ["http"]))


def test_sockets_that_are_meant_for_another_process_are_ignored(serve):
    assert "passed" not in serve(env={**os.environ, "LISTEN_PID": "1", "LISTEN_FDS": "2"}).banner


def test_systemds_own_launcher_starts_it_on_the_first_connection():
    port = free_port()
    others = [word for flag in PORT_FLAGS.values() if flag != "--http-port" for word in (flag, "off")]
    command = ["systemd-socket-activate", "-l", f"127.0.0.1:{port}", "--fdname=http", harness.SLUICE, "serve",
               "--buckets", "1000", *others]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as server:
        try:
            assert b"Listening" in server.stderr.readline()
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
                client.request("POST", "/v1/admit", '{"policy": "UpdateVM", "subscription": "s"}')
                assert client.getresponse().status == 200
        finally:
            server.terminate()
    assert server.returncode == 0


def test_the_socket_unit_is_valid_and_lists_the_default_ports(monkeypatch, tmp_path):
    for name in ("sluice.socket", "sluice.service", "sluice-live.service"):
        text = (ROOT / "packaging" / name).read_text()
        (tmp_path / name).write_text(text.replace("ExecStart=sluice", f"ExecStart={harness.SLUICE}"))
    assert output_of("sh", "-c", 'systemd-analyze verify --man=no "$0"/sluice* 2>&1', tmp_path) == ""

    ip = shutil.which("ip") or "/usr/sbin/ip"
    wrap_sluice(monkeypatch, tmp_path,
                f"""exec {unshare("--net")} sh -c '{ip} link set lo up && exec "$SLUICE" serve --buckets 1000'""")
    server = harness.Server()
    server.stop()
    listed = re.findall(r"^Listen(\w+)=(.*)", (tmp_path / "sluice.socket").read_text(), re.M)
    assert sorted(listed) == sorted([("Datagram", server.address["native"]),
                                     *(("Stream", address) for address in server.address.values())])
