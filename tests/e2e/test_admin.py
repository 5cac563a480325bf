"""Who may use the admin port, and its limits."""

import contextlib
import json
import os
import resource
import socket

import pytest

from harness import Server, refusal_to_serve, run
from host import assert_nothing_spins

ROLES = ["operator", "reader", "provisioner"]
TOKENS = {role: f"secret-of-the-{role}-0123" for role in ROLES}


@pytest.fixture(scope="module")
def token_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens")
    saved_as = {"operator": "{}\n", "reader": "\ufeff{}\r\n\r\n", "provisioner": " {}"}
    for role in ROLES:
        (folder / role).write_bytes(saved_as[role].format(TOKENS[role]).encode())
    return folder


@pytest.fixture(scope="module")
def guarded(token_files):
    flags = [word for role in ROLES for word in (f"--{role}-token-file", token_files / role)]
    server = Server(*flags, "--allowed-host", "sluice.internal", io="auto")
    yield server
    server.stop()
    assert "secret" not in server.banner + server.log()


def as_role(role):
    return {"Authorization": f"Bearer {TOKENS[role]}"}


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port["admin"]), timeout=60)


@pytest.mark.parametrize("method, path, allowed", [
    ("GET", "/v1/stats", {"operator", "reader"}),
    ("HEAD", "/metrics", {"operator", "reader"}),
    ("POST", "/v1/reload", {"operator"}),
    ("POST", "/v1/orders/lease?x=1", {"operator", "provisioner"}),
    ("POST", "/v1/orders/7/renew", {"operator", "provisioner"}),
    ("POST", "/v1/orders/7/result", {"operator", "provisioner"}),
    ("DELETE", "/v1/orders/7/result", {"operator"}),
    ("POST", "/v1/orders/../reload", {"operator"}),
    ("POST", "/v1/orders/7/../../reload/result", {"operator"}),
    ("POST", "/subscriptions/s/providers/Microsoft.StandbyPool/register", {"operator"}),
    ("POST", "/healthz", {"operator"}),
])
def test_each_token_opens_its_own_routes(guarded, method, path, allowed):
    assert guarded.request("admin", method, path).status == 401
    for role in ROLES:
        status = guarded.request("admin", method, path, headers=as_role(role)).status
        assert status not in (401, 403) if role in allowed else status == 403, role


@pytest.mark.parametrize("role", ROLES)
def test_any_one_token_closes_every_route_but_health(token_files, role):
    server = Server(f"--{role}-token-file", token_files / role, io="auto")
    try:
        for path in ["/metrics", "/v1/stats", "/v1/reload", "/v1/pools", "/v1/orders/lease", "/healthz/../metrics"]:
            for method in ["GET", "POST"]:
                assert server.request("admin", method, path, headers={"Authorization": "Bearer "}).status == 401, path
    finally:
        server.stop()


def test_traffic_adds_no_series_and_every_name_has_the_prefix(guarded):
    def series():
        page = guarded.request("admin", "GET", "/metrics", headers=as_role("reader")).body.decode()
        return [line.rsplit(" ", 1)[0] for line in page.splitlines() if not line.startswith("#")]

    before = series()
    checks = [{"policy": policy, "subscription": "s", "resource": "r", "region": "x", "cost": cost}
              for policy in ["UpdateVM", "absent"] for cost in [12, 12, 13]]
    assert guarded.request("http", "POST", "/v1/admit", checks).status == 200
    assert series() == before and all(name.startswith("sluice_") for name in before)


def test_only_the_whole_token_will_do(guarded):
    token = TOKENS["operator"]
    for header in ["", "Bearer ", token, f"Basic {token}", f"Bearer {token[:-1]}", f"Bearer {token[:-1]}4",
                   f"Bearer {token}{token}", f"Bearer {token.upper()}"]:
        response = guarded.request("admin", "GET", "/v1/stats", headers={"Authorization": header})
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer"), header
        assert b"secret" not in response.body
    assert guarded.request("admin", "GET", "/v1/stats", headers={"Authorization": f"bearer  {token}"}).status == 200


def test_health_needs_no_token_and_no_known_host(guarded):
    assert guarded.request("admin", "GET", "/healthz", headers={"Host": "probe.example"}).body == b"ok\n"


def test_commands_take_their_token_from_a_file(guarded, token_files):
    admin = ("--admin", guarded.address["admin"])
    without = run("stats", *admin)
    assert without.returncode == 2 and "--token-file" in without.stderr
    assert run("stats", *admin, "--token-file", token_files / "reader").returncode == 0
    as_reader = run("reload", *admin, "--token-file", token_files / "reader")
    assert as_reader.returncode == 2 and "operator" in as_reader.stderr
    assert run("reload", *admin, "--token-file", token_files / "operator").stdout == "reloaded\n"


@pytest.mark.parametrize("contents", [None, b"", b"secret", b"secret and more words", b"secret-0123456789" * 200,
                                      "secret-0123456789".encode("utf-16")])
def test_a_bad_token_file_is_named_and_not_shown(tmp_path, contents):
    if contents is not None:
        (tmp_path / "key").write_bytes(contents)
    message = refusal_to_serve("--operator-token-file", "key", cwd=tmp_path)
    assert "token file key" in message and "secret" not in message


def test_two_roles_cannot_share_a_token(token_files):
    shared = token_files / "reader"
    assert "another role" in refusal_to_serve("--operator-token-file", shared, "--reader-token-file", shared)


def test_a_web_page_cannot_drive_the_port(serve):
    server = serve("--allowed-host", "sluice.internal")
    for headers in [{"Origin": "https://example.com"}, {"Origin": "null"}, {"Origin": "http://localhost:1"},
                    {"Host": "rebound.example"}, {"Host": "rebound.example", "Origin": "http://rebound.example"}]:
        assert server.request("admin", "POST", "/v1/reload", headers=headers).status == 403, headers
    assert server.stats()["reloads"] == 0
    assert server.request("admin", "POST", "/v1/reload", headers={"Host": "Sluice.Internal:9429"}).status == 200


def test_past_a_size_limit_the_refusal_names_it(guarded):
    for target, body, status, limit in [("/" + "u" * 20_000, None, 431, "16384"),
                                        ("/", "b" * 2_000_000, 413, "262144")]:
        response = guarded.request("admin", "POST", target, body, as_role("operator"))
        assert response.status == status and limit in json.loads(response.body)["error"]["message"]


def test_a_stranger_is_refused_before_sending_a_body(guarded):
    with connect(guarded) as stranger:
        stranger.sendall(b"PUT / HTTP/1.1\r\nContent-Length: 1000\r\nExpect: 100-continue\r\n\r\n")
        assert stranger.recv(100).startswith(b"HTTP/1.1 401")


def test_idle_and_trickling_connections_do_not_lock_others_out(guarded):
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(connect(guarded)) for _ in range(600)]
        for member in crowd[300:]:
            member.sendall(b"GET /v1/st")
        assert guarded.request("admin", "GET", "/v1/stats", headers=as_role("reader")).status == 200
        assert b"at most 512 connections" in crowd[0].recv(1000)


@pytest.mark.unsanitized
def test_out_of_descriptors_it_still_answers_and_does_not_spin(serve):
    server = serve()
    server.stats()
    pid = server.process.pid
    limit = max(map(int, os.listdir(f"/proc/{pid}/fd"))) + 8
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(connect(server)) for _ in range(40)]
        assert server.stats()["admitted"] == 0
        assert b"out of file descriptors" in crowd[0].recv(1000)

        resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, limit))
        waiting = stack.enter_context(connect(server))
        waiting.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        assert_nothing_spins(server)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, limit))
        assert waiting.recv(1000).startswith(b"HTTP/1.1 200")


def test_the_port_can_be_a_unix_socket(serve, tmp_path):
    server = serve("--admin-port", f"unix:{tmp_path}/admin")
    assert run("reload", "--admin", server.address["admin"]).returncode == 0
    assert json.loads(run("stats", "--json", "--admin", server.address["admin"]).stdout)["reloads"] == 1
