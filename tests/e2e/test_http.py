"""The HTTP port of the real server. tests/protocol has each rule in detail."""

import http.client
import json
import re
import socket

import pytest

from harness import lasting_ports, run
from shell import output_of
from shop import REMAINING, SHOP, remaining

GATE = "/v1/gate/tenants/acme/hat"
FORWARDED = {"X-Forwarded-Method": "GET", "X-Forwarded-Uri": "/tenants/acme/hat"}
CHECK = {"policy": "shop", "subscription": "acme", "resource": "hat"}


@pytest.fixture
def server(serve):
    return serve(config=SHOP)


def exchange(server, request):
    """All that the server sends before it closes the connection."""
    with socket.create_connection(("127.0.0.1", server.port["http"]), timeout=60) as connection:
        connection.sendall(request.encode())
        return connection.makefile("rb").read().decode()


def test_the_four_routes_share_their_buckets_and_regions_do_not(server):
    assert server.request("http", "GET", GATE).getheader(REMAINING) == remaining(9, 1)
    assert server.request("http", "GET", "/v1/auth", headers=FORWARDED).getheader(REMAINING) == remaining(8, 0)
    hidden = server.request("http", "GET", "/v1/auth/403", headers=FORWARDED)
    assert (hidden.status, hidden.getheader("X-Sluice-Status"), hidden.body) == (403, "429", b"")
    assert json.loads(hidden.getheader("X-Sluice-Body"))["error"]["code"] == "OperationNotAllowed"
    refused = server.request("http", "POST", "/v1/admit", CHECK)
    assert (refused.status, json.loads(refused.body)["refused_by"]) == (429, ["resource"])
    east = [server.request("http", "GET", "/v1/regions/east/" + rest, headers=FORWARDED).status
            for rest in ["gate/tenants/acme/hat", "auth", "auth/403"]]
    assert east == [200, 200, 403]
    assert server.request("http", "POST", "/v1/admit", {**CHECK, "region": "EAST"}).status == 429


def test_an_array_is_answered_in_order_across_shards_with_looks_refunds_and_errors(server):
    checks = [{"policy": "shop", "subscription": f"tenant-{cost}", "cost": cost} for cost in range(12)]
    checks += [{"policy": "absent", "subscription": "a"}, {**checks[7], "cost": 3, "refund": True}]
    response = server.request("http", "POST", "/v1/admit", checks)
    answers = json.loads(response.body)
    assert response.status == 200
    assert [answer["subscription_remaining"] for answer in answers[:11]] == list(range(10, -1, -1))
    assert [answer["verdict"] for answer in answers[10:]] == ["admitted", "too-costly", "error", "admitted"]
    assert answers[13]["subscription_remaining"] == 6


def test_a_pipeline_keeps_its_order_across_shards(server):
    targets = [f"/v1/gate/tenants/t{number // 3}/hat" for number in range(900)]
    pipeline = "".join(f"GET {target} HTTP/1.1\r\nHost: a\r\n\r\n" for target in targets)
    replies = exchange(server, pipeline + "GET /absent HTTP/1.0\r\n\r\n")
    assert re.findall(r"^HTTP/1.1 (\d+)", replies, re.M) == ["200", "200", "429"] * 300 + ["404"]
    assert re.findall(r"shopResource;(\d)", replies) == ["1", "0", "0"] * 300


def test_bodies_are_dropped_and_the_connection_lasts(server):
    connection = http.client.HTTPConnection(server.address["http"], timeout=60)
    statuses, ports = [], set()
    for body in [b"x" * 500_000, iter([b"in ", b"chunks"]), None]:
        connection.request("PUT", GATE, body)
        ports.add(connection.sock.getsockname())
        with connection.getresponse() as response:
            statuses.append(response.status)
            response.read()
    connection.close()
    assert (statuses, len(ports)) == ([200, 200, 429], 1)


def test_a_malformed_request_is_answered_after_those_before_it_and_charges_nothing(server):
    replies = exchange(server, f"GET {GATE} HTTP/1.1\r\n\r\nPUT {GATE} HTTP/1.1\r\nContent-Length: many\r\n\r\n")
    assert re.findall(r"^HTTP/1.1 (\d+)", replies, re.M) == ["200", "400"]
    assert server.stats()["admitted"] == 1


def test_every_listener_can_be_a_unix_socket(serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    native, web, redis, admin = (folder / name for name in ["native", "http", "redis", "admin"])
    server = serve("--port", f"unix:{native}", "--http-port", f"unix:{web}", "--resp-port", f"unix:{redis}",
                   "--admin-port", f"unix:{admin}", config=SHOP)
    reply = output_of("curl", "-si", "--noproxy", "*", "--unix-socket", web, "http://localhost" + GATE)
    assert remaining(9, 1) in reply
    assert output_of("redis-cli", "-s", redis, "ADMIT", "shop", "acme", "hat").split() == ["admitted", "0", "0", "8"]
    arguments = [*CHECK.values(), "--server", f"unix:{native}"]
    assert run("check", *arguments).returncode == 1
    assert run("refund", *arguments).stdout == "refunded; tokens left: resource 1, subscription 9\n"
    assert json.loads(run("stats", "--json", "--admin", f"unix:{admin}").stdout)["throttled"] == 1
    server.stop()
    assert list(folder.iterdir()) == []


def test_a_socket_file_is_taken_over_only_from_a_dead_server(serve, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "http"
    flags = ["--http-port", f"unix:{path}", "--port", "off", "--resp-port", "off", "--admin-port", "0"]
    first = serve(*flags)
    assert "is in use" in run("serve", *flags).stderr
    first.kill()
    assert path.is_socket()
    serve(*flags).stop()
    path.write_text("a user's file")
    assert run("serve", *flags).returncode == 2
    assert path.read_text() == "a user's file"


def test_a_killed_servers_ports_can_be_used_again_at_once(serve):
    flags = lasting_ports()
    server = serve(*flags, config=SHOP)
    for _ in range(3):
        assert server.request("http", "GET", GATE).status == 200
        server.kill()
        server = serve(*flags, config=SHOP)


def test_shadow_refuses_nothing_on_the_proxy_routes_and_counts_what_it_could_not_decide(serve):
    server = serve("--shadow", "--buckets", "1024", "--shards", "1", config='unmatched = "deny"\n' + SHOP)
    crowded = {f"X-{number}": "x" for number in range(300)}
    undecidable = [("/orders", {}), ("/orders", {"X-Tenant": ""}), (f"/tenants/{'x' * 513}/hat", {}),
                   ("/" + "x" * 9000, {}), ("/" + "x" * 70_000, {}), ("/orders", crowded),
                   ("/orders", {"X-Other": "a\x01b"})]
    for path, headers in [*undecidable, ("/unmatched", {})]:
        forwarded = {**headers, "X-Forwarded-Method": "POST", "X-Forwarded-Uri": path}
        assert [server.request("http", "POST", "/v1/gate" + path, headers=headers).status,
                server.request("http", "GET", "/v1/auth", headers=forwarded).status,
                server.request("http", "GET", "/v1/auth/403", headers=forwarded).status] == [200] * 3, path[:20]
    assert server.request("http", "GET", "/v1/auth").status == 200
    assert server.request("http", "GET", f"/v1/regions/{'x' * 513}/gate/tenants/acme/hat").status == 200
    assert (server.stats()["errors"], server.stats()["unmatched"]) == (3 * len(undecidable) + 2, 3)

    flood = "".join(f"GET /v1/gate/tenants/t{number}/hat HTTP/1.1\r\n\r\n" for number in range(1500))
    replies = exchange(server, flood + f"GET {GATE} HTTP/1.0\r\n\r\n")
    assert re.findall(r"^HTTP/1.1 (\d+)", replies, re.M) == ["200"] * 1501
    assert server.request("http", "POST", "/v1/admit", {**CHECK, "subscription": "x" * 513}).status == 400


def test_a_full_table_is_the_only_cause_that_overloaded_names(serve):
    server = serve("--buckets", "1024", "--shards", "1", config=SHOP)
    for start in range(0, 4000, 1000):
        server.request("http", "POST", "/v1/admit", [{**CHECK, "subscription": f"t{start + n}"} for n in range(1000)])
    keys = "".join(f"CL.THROTTLE key-{number} 0 1 3600\n" for number in range(2000))
    for message in [server.request("http", "GET", "/v1/gate/tenants/new/hat").body.decode(),
                    output_of("redis-cli", "-p", server.port["redis"], input=keys)]:
        assert "no room" in message and "queue" not in message
