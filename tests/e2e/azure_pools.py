"""Azure's calls for scale sets and standby pools, on the emulator or on the admin port of `serve --azure-shapes`."""

import json

from harness import wait_until

SUBSCRIPTION = "/subscriptions/sub"
GROUP = SUBSCRIPTION + "/resourceGroups/group"
SET_TYPE = "Microsoft.Compute/virtualMachineScaleSets"
POOL_TYPE = "Microsoft.StandbyPool/standbyVirtualMachinePools"
SET = f"{GROUP}/providers/{SET_TYPE}/web"
POOL = f"{GROUP}/providers/{POOL_TYPE}/spare"
POOL_PROVIDER = SUBSCRIPTION + "/providers/Microsoft.StandbyPool"


def set_body(capacity=0, **properties):
    return {"location": "West US", "sku": {"name": "Standard_B2s", "capacity": capacity}, "properties": properties}


def pool_body(keep=2, state="Running", scale_set=SET):
    return {"location": "West US", "tags": {}, "properties": {
        "elasticityProfile": {"maxReadyCapacity": keep, "minReadyCapacity": keep},
        "virtualMachineState": state, "attachedVirtualMachineScaleSetId": scale_set}}


def assert_shape(value, shape, path="body"):
    """A shape is a type, an exact value, a set of allowed values, a dict of members that must be there, or a list
    with the shape of every element, of which there must be one at least."""
    if isinstance(shape, dict):
        assert isinstance(value, dict), f"{path} is {value!r}"
        for name, member in shape.items():
            assert name in value, f"{path} has no {name}: {value}"
            assert_shape(value[name], member, f"{path}.{name}")
    elif isinstance(shape, list):
        assert isinstance(value, list) and value, f"{path} is {value!r}"
        for element in value:
            assert_shape(element, shape[0], path + "[]")
    elif isinstance(shape, type):
        assert type(value) is shape, f"{path} is {value!r}"
    else:
        assert value in shape if isinstance(shape, set) else (value, type(value)) == (shape, type(shape)), \
            f"{path} is {value!r}"


class Azure:
    """`send(method, target, body)` makes one request to the server whose links start with `origin`."""

    def __init__(self, origin, send):
        self.origin, self.send = origin, send

    @classmethod
    def on_admin_port(cls, server):
        def send(method, target, body):
            response = server.request("admin", method, target, body)
            response.json = json.loads(response.body) if response.body else None
            return response

        return cls("http://" + server.address["admin"], send)

    @classmethod
    def on_emulator(cls, emulator):
        """Makes the group too."""
        azure = cls(emulator.url, emulator.call)
        azure.do("PUT", GROUP, {"location": "westus"})
        return azure

    def call(self, method, target, body=None):
        """`target` is a path, or a link that the server gave."""
        if not target.startswith("/"):
            assert target.startswith(self.origin + "/"), target
        elif "api-version" not in target:
            target += ("&" if "?" in target else "?") + "api-version=2025-03-01"
        return self.send(method, target.removeprefix(self.origin), body)

    def get(self, target):
        response = self.call("GET", target)
        assert response.status == 200, response.body
        return response.json

    def items(self, target):
        page = self.get(target)
        return page["value"] + (self.items(page["nextLink"]) if "nextLink" in page else [])

    def refusal(self, method, target, body=None):
        response = self.call(method, target, body)
        assert response.status >= 400, response.body
        assert_shape(response.json, {"error": {"code": str, "message": str}})
        return response.status, response.json["error"]["code"]

    def status_of(self, response):
        return self.get(response.getheader("Azure-AsyncOperation"))["status"]

    def outcome_of(self, response):
        def ended():
            poll = self.call("GET", response.getheader("Azure-AsyncOperation"))
            assert poll.status in (200, 429), poll.body
            return poll.status == 200 and poll.json["status"] != "InProgress" and poll.json

        return wait_until(ended)

    def do(self, method, target, body=None):
        """Makes a change, and waits for its operation to succeed. Returns the first response."""
        response = self.call(method, target, body)
        assert response.status < 300, response.body
        if response.getheader("Azure-AsyncOperation"):
            assert self.outcome_of(response)["status"] == "Succeeded"
        elif response.status == 202:
            wait_until(lambda: self.call("GET", response.getheader("Location")).status == 200)
        return response

    def runtime_view(self):
        return self.get(POOL + "/runtimeViews/latest")["properties"]

    def make_pool(self, keep=2, state="Running", **changes):
        """Makes the scale set and its pool, and waits until that is full."""
        self.do("POST", POOL_PROVIDER + "/register")
        self.do("PUT", SET, {**set_body(), **changes})
        self.do("PUT", POOL, pool_body(keep, state))
        wait_until(lambda: self.runtime_view()["ready"] == keep)
