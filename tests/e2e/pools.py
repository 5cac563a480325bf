"""An operator's and a provisioner's calls to the standby pools of a server."""

import json

from harness import run

SETS = "/subscriptions/default/resourceGroups/default/providers/Microsoft.Compute/virtualMachineScaleSets"
WEB = SETS + "/web"


def attempt(server, *arguments):
    return run("pool", *arguments, "--admin", server.address["admin"])


def pool(server, *arguments):
    done = attempt(server, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def call(server, method, path, body=None, headers=None):
    return json.loads(server.request("admin", method, path, body, headers).body)


def view(server):
    return call(server, "GET", "/v1/pools")["value"][0]["runtimeView"]["properties"]


def lease(server, count=10_000):
    return call(server, "POST", "/v1/orders/lease", {"max": count})["orders"]


def succeed(server, orders):
    for order in orders:
        assert call(server, "POST", f"/v1/orders/{order['id']}/result", {"ok": True}) == {"first": True}


def error_code(server, method, path, body=None):
    return call(server, method, path, body).get("error", {}).get("code")


def is_deciding(server):
    check = {"policy": "PutVM", "subscription": "caller", "resource": "mine"}
    return server.request("http", "POST", "/v1/admit", check).status == 200
