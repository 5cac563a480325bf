"""Changing a pool or a scale set loses nothing: neither another client's edit, nor a secret in the model."""

import contextlib
import http.server
import json
import threading

import pytest

from harness import run
from harness import one_back_end  # noqa: F401 (a fixture)
from pools import SETS, WEB, call, error_code, lease, pool, succeed


@pytest.fixture
def server(serve, tmp_path):
    return serve("--state", tmp_path / "state")


@contextlib.contextmanager
def meddling_proxy(server, meddle):
    """Passes requests on to the admin port, and calls `meddle` just before each that writes. Yields its address."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def forward(self):
            if self.command != "GET":
                meddle()
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = server.request("admin", self.command, self.path, body)
            self.send_response(response.status)
            self.send_header("Content-Length", len(response.body))
            self.end_headers()
            self.wfile.write(response.body)

        do_GET = do_PUT = do_PATCH = do_POST = forward

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def test_scale_keeps_an_edit_that_is_made_beside_it(server):
    pool(server, "create", "web", "--keep", 1, "--model", '{"image": "v1", "disk": 1}')
    with meddling_proxy(server, lambda: call(server, "PATCH", WEB, {"tags": {"team": "a"}})) as address:
        done = run("pool", "scale", "web", "--instances", 2, "--model", '{"image": "v2"}', "--admin", address)
    assert done.returncode == 0, done.stderr
    after = call(server, "GET", WEB)
    assert (after.get("tags"), after["sku"]["capacity"]) == ({"team": "a"}, 2)
    assert after["properties"]["virtualMachineProfile"] == {"image": "v2"}


def test_create_keeps_a_scale_set_that_is_made_beside_it(server):
    def make_scale_set():
        if error_code(server, "GET", WEB):
            call(server, "PUT", WEB, {"location": "default", "tags": {"team": "a"}})

    with meddling_proxy(server, make_scale_set) as address:
        done = run("pool", "create", "web", "--keep", 1, "--admin", address)
    assert done.returncode == 0, done.stderr
    assert call(server, "GET", WEB).get("tags") == {"team": "a"}


MODEL_WITH_SECRETS = {
    "osProfile": {"adminUsername": "admin", "adminPassword": "hush 1", "customData": "hush 2",
                  "windowsConfiguration": {"additionalUnattendContent": [{"settingName": "a", "content": "hush 3"}]}},
    "extensionProfile": {"extensions": [
        {"name": "first", "properties": {"protectedSettings": {"command": "hush 4"}}},
        {"name": "second", "properties": {"protectedSettings": {"command": "hush 5"}}}]},
    "userData": "hush 6",
    "RUNNER_TOKEN": "hush 7",
}


def test_secrets_in_a_template_go_to_provisioners_only(serve, tmp_path):
    headers = {}
    for role in ("operator", "reader"):
        (tmp_path / role).write_text(role * 4)
        headers[role] = {"Authorization": f"Bearer {role * 4}"}
    server = serve("--state", tmp_path / "state", "--operator-token-file", tmp_path / "operator",
                   "--reader-token-file", tmp_path / "reader")
    template = {"location": "default", "properties": {"virtualMachineProfile": MODEL_WITH_SECRETS}}
    shown = [call(server, method, WEB, template, headers["operator"]) for method in ("PUT", "PATCH")]
    shown += [pool(server, *command, "--json", "--token-file", tmp_path / "operator")
              for command in (("create", "web", "--keep", 1), ("show", "web"), ("list",))]
    shown += [call(server, "GET", path, None, headers[role])
              for role in headers for path in (WEB, SETS, "/v1/pools", "/v1/stats")]
    assert "hush" not in f"{shown}{server.log()}"
    assert shown[0]["properties"]["virtualMachineProfile"]["osProfile"]["adminUsername"] == "admin"
    assert server.request("admin", "POST", "/v1/orders/lease", {}, headers["reader"]).status == 403
    (order,) = call(server, "POST", "/v1/orders/lease", {}, headers["operator"])["orders"]
    assert order["model"] == MODEL_WITH_SECRETS


def test_writing_back_what_was_read_keeps_the_secrets_and_the_machines(server):
    pool(server, "create", "web", "--keep", 1, "--model", json.dumps(MODEL_WITH_SECRETS))
    succeed(server, lease(server))
    read = call(server, "GET", WEB)
    for method in ("PUT", "PATCH"):
        assert error_code(server, method, WEB, read) is None
    pool(server, "scale", "web", "--model", json.dumps(read["properties"]["virtualMachineProfile"]))
    assert lease(server) == []

    extensions = read["properties"]["virtualMachineProfile"]["extensionProfile"]["extensions"]
    patch = {"userData": None, "RUNNER_TOKEN": "new", "extensionProfile": {"extensions": extensions[1:]}}
    call(server, "PATCH", WEB, {"properties": {"virtualMachineProfile": patch}})
    (model,) = [order["model"] for order in lease(server) if order["action"] == "create"]
    assert model == {"osProfile": MODEL_WITH_SECRETS["osProfile"], "RUNNER_TOKEN": "new",
                     "extensionProfile": {"extensions": MODEL_WITH_SECRETS["extensionProfile"]["extensions"][1:]}}


def test_a_secret_in_an_array_stays_with_its_own_element_or_the_change_is_refused(server):
    first, second = {"user": "first", "password": "one"}, {"user": "second", "password": "two"}
    pool(server, "create", "web", "--keep", 1, "--model", json.dumps({"users": [first, second]}))

    def patch(*users):
        return error_code(server, "PATCH", WEB, {"properties": {"virtualMachineProfile": {"users": users}}})

    def built():
        orders = lease(server)
        succeed(server, orders)
        return [order["model"]["users"] for order in orders if order["action"] == "create"]

    assert patch({"user": "second"}, {"user": "first"}, {"user": "third"}) is None
    assert built() == [[second, first, {"user": "third"}]]
    assert patch({"user": "other"}, {"user": "first"}) == "SecretsAmbiguous"
    assert patch({"user": "first"}) is None
    assert built() == [[first]]
    assert patch({"user": "other", "password": "three"}) is None
    assert built() == [[{"user": "other", "password": "three"}]]


def test_a_model_and_a_power_state_that_do_not_go_together_change_nothing(server):
    ephemeral = json.dumps({"storageProfile": {"osDisk": {"diffDiskSettings": {"option": "Local"}}}})
    both = ("--power-state", "Deallocated", "--model", ephemeral, "--admin", server.address["admin"])
    assert "cannot be Deallocated" in run("pool", "create", "web", "--keep", 2, *both).stderr
    assert call(server, "GET", SETS)["value"] == []
    pool(server, "create", "web", "--keep", 2)
    succeed(server, lease(server))
    assert "cannot be Deallocated" in run("pool", "scale", "web", *both).stderr
    assert lease(server) == []
