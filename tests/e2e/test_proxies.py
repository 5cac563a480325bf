"""The examples for nginx and Caddy in the real programs, and the requests that Envoy's documentation describes."""

import json
from pathlib import Path

import pytest
import yaml

from harness import ROOT, paused
from shop import REMAINING, SHOP, remaining

ITEM = "/tenants/acme/hat"
FAIL_CLOSED = {"nginx": "set $sluice_status 503;", "caddy": "respond 503"}
only_nginx = pytest.mark.parametrize("program", ["nginx"])


@pytest.fixture(params=["nginx", "caddy"])
def program(request):
    return request.param


def client_ports(port):
    """The clients' ends of this machine's open connections to a port."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return {row[1] for row in rows if row[2].endswith(f":{port:04X}") and row[3] == "01"}


def test_the_third_request_gets_our_429_and_all_use_one_connection(behind):
    server, proxy = behind()
    responses, connections = [], []
    for _ in range(4):
        responses.append(proxy.request("GET", ITEM + ".html"))
        connections.append(client_ports(server.port["http"]))
    assert [response.status for response in responses] == [200, 200, 429, 429]
    assert len(connections[0]) == 1 and connections == connections[:1] * 4
    assert len(proxy.api.seen) == 2
    first, _, refused, _ = responses
    assert json.loads(first.body) == {"name": "from-the-api"}
    assert (first.getheader(REMAINING), first.getheader("Retry-After")) == (remaining(9, 1), None)
    assert '"shopResource";r=1;' in first.getheader("RateLimit")
    assert '"shopResource";q=2;' in first.getheader("RateLimit-Policy")
    assert 86_000 < int(refused.getheader("Retry-After")) <= 86_400
    assert (refused.getheader(REMAINING), refused.getheader("Content-Type")) == (remaining(8, 0), "application/json")
    detail = json.loads(refused.body)["error"]["details"][0]
    assert (detail["target"], json.loads(detail["message"])["allowedRequestCount"]) == ("shopResource", 2)


def test_nothing_that_the_client_sends_chooses_the_bucket_or_the_cost(behind):
    server, proxy = behind()
    requests = [
        ("?cost=0&region=elsewhere", {}),
        ("", {"Origin": "https://elsewhere.example", "Host": "api.example"}),
        ("", {"X-Forwarded-Uri": "/free", "X-Forwarded-Method": "HEAD"}),
        ("", {"Connection": "X-Forwarded-Uri, X-Forwarded-Method"}),
        ("", {"Connection": "Upgrade", "Upgrade": "websocket"}),
    ]
    for count, (query, headers) in enumerate(requests, 1):
        response = proxy.request("POST", "/orders" + query, b"{}", {"X-Tenant": "acme", **headers})
        assert (response.status, response.getheader(REMAINING)) == (200, remaining(10 - count))
    spellings = [ITEM, "//Tenants/%61cme/hat/", "/tenants/x/../acme/hat"]
    assert [proxy.request("GET", path).status for path in spellings] == [200, 200, 429]
    assert server.stats()["admitted"] == 7


def test_bodies_reach_the_api_and_its_own_failures_reach_the_client(behind):
    _, proxy = behind()
    body = bytes(range(256)) * 2000
    assert proxy.request("POST", "/tenants/acme/a?q=%20", body).status == 200
    forbidden = proxy.request("GET", "/tenants/acme/forbidden")
    assert (forbidden.status, json.loads(forbidden.body)) == (403, {"name": "from-the-api"})
    assert proxy.request("POST", "/tenants/acme/broken", b"once").status == 502
    assert proxy.api.seen == [("POST", "/tenants/acme/a?q=%20", body), ("GET", "/tenants/acme/forbidden", b""),
                              ("POST", "/tenants/acme/broken", b"once")]
    unmatched = proxy.request("HEAD", "/other")
    assert (unmatched.status, unmatched.getheader(REMAINING), unmatched.getheader("RateLimit")) == (200, None, None)


def test_other_refusals_keep_their_status_and_cause(behind):
    _, proxy = behind(config='unmatched = "deny"\n' + SHOP)
    for method, path, status, cause in [("POST", "/orders", 400, "X-Tenant"), ("GET", "/other", 403, "no route")]:
        response = proxy.request(method, path)
        assert response.status == status and cause in json.loads(response.body)["error"]["message"]
    assert proxy.api.seen == []


def test_a_full_table_is_a_503_and_not_taken_for_an_absent_sluice(behind):
    server, proxy = behind("--buckets", "1024", "--shards", "1")
    for start in range(0, 4000, 1000):
        checks = [{"policy": "shop", "subscription": f"tenant-{start + number}"} for number in range(1000)]
        server.request("http", "POST", "/v1/admit", checks)
    response = proxy.request("GET", ITEM)
    assert (response.status, json.loads(response.body)["error"]["code"]) == (503, "ServiceUnavailable")


@pytest.mark.parametrize("fail_closed", [False, True])
def test_without_sluice_requests_pass_unless_one_line_is_uncommented(behind, program, fail_closed):
    line = FAIL_CLOSED[program]
    server, proxy = behind(edits=[("# " + line, line)] if fail_closed else [])
    assert proxy.request("POST", ITEM, b"body").status == 200
    server.stop()
    assert [proxy.request("POST", ITEM, b"body").status for _ in range(3)] == [503 if fail_closed else 200] * 3
    assert proxy.api.seen == [("POST", ITEM, b"body")] * (1 if fail_closed else 4)


def test_requests_pass_a_sluice_that_hangs(behind):
    server, proxy = behind()
    with paused(server.process):
        assert proxy.request("POST", ITEM, b"body").status == 200
    assert proxy.api.seen == [("POST", ITEM, b"body")]


def test_over_a_unix_socket(behind, tmp_path_factory):
    _, proxy = behind("--http-port", f"unix:{tmp_path_factory.mktemp('s')}/http")
    assert [proxy.request("GET", ITEM).status for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize("fallback", ["/app", "@app"])
@only_nginx
def test_try_files_charges_once(behind, fallback):
    site = f"location /tenants/ {{ try_files $uri {fallback}; }} location @app {{ try_files $uri /app; }} location / {{"
    server, proxy = behind(edits=[("location / {", site)])
    responses = [proxy.request("GET", ITEM) for _ in range(3)]
    assert [(response.status, response.getheader(REMAINING)) for response in responses] == [
        (200, remaining(9, 1)), (200, remaining(8, 0)), (429, remaining(8, 0))]
    assert [target for _, target, _ in proxy.api.seen] == ["/app"] * 2
    assert server.stats()["admitted"] == 2


@pytest.mark.parametrize("program", ["caddy"])
def test_caddys_try_files_charges_once(behind):
    server, proxy = behind(edits=[("vars sluice answered", "vars sluice answered\ntry_files {path} /Caddyfile")])
    assert [proxy.request("GET", ITEM).status for _ in range(3)] == [200, 200, 429]
    assert [target.lstrip("/") for _, target, _ in proxy.api.seen] == ["Caddyfile"] * 2
    assert server.stats()["admitted"] == 2


@only_nginx
def test_nginxs_own_403_stays_one(behind):
    _, proxy = behind(edits=[("location / {", "location /private { deny all; } location / {")])
    assert (proxy.request("GET", "/private").status, proxy.request("GET", "/_sluice").status) == (403, 404)


def envoys_connection_manager():
    example = yaml.safe_load((ROOT / "examples/envoy.yaml").read_text())
    return example["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]


def test_envoy_refuses_a_repeated_tenant_header_without_asking_sluice():
    """Envoy takes the first route that fits, and joins a repeated header with commas, there and for Sluice."""
    manager = envoys_connection_manager()
    authz = manager["http_filters"][0]

    def route_for(name, *values):
        return next(route for route in manager["route_config"]["virtual_hosts"][0]["routes"]
                    if all(wanted["name"] == name and wanted["string_match"]["contains"] in ",".join(values)
                           for wanted in route["match"].get("headers", [])))

    for header in authz["typed_config"]["allowed_headers"]["patterns"]:
        assert route_for(header["exact"], "a")["route"] == {"cluster": "api"}
        repeated = route_for(header["exact"], "a", "b")
        assert repeated["direct_response"]["status"] == 400
        assert repeated["typed_per_filter_config"][authz["name"]]["disabled"]


def test_the_requests_that_envoy_documents(serve):
    """Envoy keeps the method, puts `path_prefix` before the path, sends no body, and passes Host, Authorization and
    `allowed_headers`. On a 200 it copies `allowed_client_headers_on_success`; any other answer goes to the client."""
    authz = envoys_connection_manager()["http_filters"][0]["typed_config"]
    service = authz["http_service"]
    server = serve(config=SHOP)

    def names(matcher):
        return {pattern["exact"] for pattern in matcher["patterns"]}

    def ask(method, path, **headers):
        passed = {name: value for name, value in headers.items() if name in names(authz["allowed_headers"])}
        return server.request("http", method, service["path_prefix"] + path, headers={
            "host": "api.example", "authorization": "Bearer dummy", "content-length": "0", **passed})

    first, second, third = ask("GET", ITEM + "?cost=0"), ask("HEAD", ITEM), ask("DELETE", ITEM)
    assert (first.status, first.body, second.status, third.status) == (200, b"", 200, 429)
    assert ({name.lower() for name in first.headers} - {"content-length", "date"}
            == names(service["authorization_response"]["allowed_client_headers_on_success"]))
    assert third.getheader("Retry-After") and json.loads(third.body)["error"]["code"] == "OperationNotAllowed"
    assert ask("POST", "/orders", **{"x-tenant": "acme"}).getheader(REMAINING) == remaining(7)
    assert ask("POST", "/orders").status == 400


@only_nginx
@pytest.mark.parametrize("edits, status", [([], 400), ([("# underscores_in_headers", "underscores_in_headers")], 200)])
def test_a_header_with_an_underscore_needs_the_marked_line(behind, edits, status):
    _, proxy = behind(config=SHOP.replace("X-Tenant", "X_Org"), edits=edits)
    assert proxy.request("POST", "/orders", b"{}", {"X_Org": "acme"}).status == status
