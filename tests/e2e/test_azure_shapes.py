"""Scale sets and standby pools have Azure's statuses and shapes.

The pools' shapes are written from the examples in specification/standbypool of Azure/azure-rest-api-specs. They leave
out `systemData` and `prediction`, which are optional there.
"""

import json
import re

from azure_pools import (GROUP, POOL, POOL_PROVIDER, POOL_TYPE, SET, SET_TYPE, SUBSCRIPTION, Azure, assert_shape,
                         pool_body, set_body)
from emulator import run_python_program
from harness import ROOT, free_port, wait_until
from pools import attempt, lease, pool, succeed

STATES = {"Creating", "Running", "Deallocating", "Deallocated", "Starting", "Deleting", "Hibernating", "Hibernated"}
POOL_SHAPE = {
    "id": POOL, "name": "spare", "type": POOL_TYPE, "location": "westus", "tags": dict,
    "properties": {"elasticityProfile": {"maxReadyCapacity": int, "minReadyCapacity": int},
                   "virtualMachineState": {"Running", "Deallocated"}, "attachedVirtualMachineScaleSetId": SET,
                   "provisioningState": "Succeeded"}}
RUNTIME_VIEW_SHAPE = {
    "id": POOL + "/runtimeViews/latest", "name": "latest", "type": POOL_TYPE + "/runtimeViews",
    "properties": {"instanceCountSummary": [{"zone": int, "instanceCountsByState": [{"state": STATES, "count": int}]}],
                   "provisioningState": "Succeeded", "status": {"code": "HealthState/healthy", "message": str}}}
STANDBY_VM_SHAPE = {"id": str, "name": str, "type": POOL_TYPE + "/standbyVirtualMachines",
                    "properties": {"virtualMachineResourceId": str, "provisioningState": "Succeeded"}}
ACTION_SHAPE = {"name": str, "isDataAction": bool, "origin": str,
                "display": {"provider": "Microsoft.StandbyPool", "resource": str, "operation": str, "description": str}}
SET_SHAPE = {"id": SET, "name": "web", "type": SET_TYPE, "location": "westus", "sku": {"name": str, "capacity": int},
             "properties": {"provisioningState": str, "uniqueId": str, "orchestrationMode": "Flexible"}}
INSTANCE_SHAPE = {"id": str, "name": str, "type": SET_TYPE + "/virtualMachines", "location": "westus",
                  "instanceId": str, "properties": {"provisioningState": "Succeeded", "vmId": str}}
TEMPLATE = {"location": "eastus", "sku": {"name": "Standard_B2s", "capacity": 0}, "properties": {
    "orchestrationMode": "Flexible", "singlePlacementGroup": "false", "platformFaultDomainCount": "1",
    "virtualMachineProfile": {"storageProfile": {"osDisk": {"createOption": "fromImage"}}}}}


def test_a_pool_answers_as_the_specification_shows(azure):
    azure.do("PUT", SET, {**set_body(), "zones": ["1", "2", "3"]})
    assert_shape(azure.get(POOL_PROVIDER), {"id": POOL_PROVIDER, "namespace": "Microsoft.StandbyPool",
                                            "registrationState": "NotRegistered", "resourceTypes": [dict]})
    assert azure.refusal("PUT", POOL, pool_body()) == (409, "MissingSubscriptionRegistration")
    azure.do("POST", POOL_PROVIDER + "/register")
    wait_until(lambda: azure.get(POOL_PROVIDER)["registrationState"] == "Registered")
    assert azure.get(SUBSCRIPTION + "/providers/Microsoft.Compute")["registrationState"] == "Registered"

    body = pool_body()
    elasticity = {"maxReadyCapacity": 304, "minReadyCapacity": 300, "postProvisioningDelay": "PT2S",
                  "dynamicSizing": {"enabled": False}}
    body["properties"]["elasticityProfile"] = elasticity
    for status in (201, 200):
        put = azure.do("PUT", POOL, body)
        assert put.status == status and "/Microsoft.StandbyPool/locations/" in put.getheader("Azure-AsyncOperation")
        assert_shape(put.json, POOL_SHAPE)
        assert put.json["properties"]["elasticityProfile"] == elasticity
    patched = azure.call("PATCH", POOL, {"tags": {}, "properties": {"virtualMachineState": "Deallocated"}})
    assert patched.status == 200 and patched.json["properties"]["virtualMachineState"] == "Deallocated"
    assert_shape(patched.json, POOL_SHAPE)
    assert azure.get(POOL) == patched.json
    for scope in (GROUP, SUBSCRIPTION):
        assert azure.get(f"{scope}/providers/{POOL_TYPE}") == {"value": [patched.json]}

    assert_shape(azure.get(POOL + "/runtimeViews/latest"), RUNTIME_VIEW_SHAPE)
    assert_shape(azure.get(POOL + "/runtimeViews"), {"value": [RUNTIME_VIEW_SHAPE]})
    machines = azure.items(POOL + "/standbyVirtualMachines")
    assert len({machine["id"] for machine in machines}) == 304
    assert_shape(machines, [STANDBY_VM_SHAPE])
    one = azure.get(machines[-1]["id"])
    assert_shape(one, {**STANDBY_VM_SHAPE, "id": f"{POOL}/standbyVirtualMachines/{machines[-1]['name']}"})
    assert one["properties"]["virtualMachineResourceId"] == (
        f"{GROUP}/providers/Microsoft.Compute/virtualMachines/{one['name']}")
    assert_shape(azure.get("/providers/Microsoft.StandbyPool/operations"), {"value": [ACTION_SHAPE]})

    deleted = azure.do("DELETE", POOL)
    assert (deleted.status, deleted.body) == (202, b"") and deleted.getheader("Azure-AsyncOperation")
    assert azure.call("GET", deleted.getheader("Location")).status in (200, 204)
    assert azure.call("DELETE", POOL).status == 204


def test_a_scale_set_and_its_instances(azure):
    created = azure.do("PUT", SET, set_body(3))
    assert (created.status, created.json["properties"]["provisioningState"]) == (201, "Creating")
    assert_shape(created.json, SET_SHAPE)
    assert int(created.getheader("Retry-After")) >= 1
    assert azure.get(SET)["properties"]["provisioningState"] == "Succeeded"
    for scope in (f"{GROUP}/providers/{SET_TYPE}", f"{SUBSCRIPTION}/providers/{SET_TYPE}",
                  SUBSCRIPTION + "/providers/Microsoft.Compute/locations/West%20US/virtualMachineScaleSets"):
        assert azure.items(scope) == [azure.get(SET)]
    assert azure.items(SUBSCRIPTION + "/providers/Microsoft.Compute/locations/eastus/virtualMachineScaleSets") == []

    assert azure.do("PATCH", SET, {"sku": {"capacity": 5}}).status == 200
    instances = azure.items(SET + "/virtualMachines")
    assert_shape(instances, [INSTANCE_SHAPE])
    assert [instance["id"] for instance in instances] == [f"{SET}/virtualMachines/{n}" for n in range(1, 6)]
    assert azure.get(instances[0]["id"]) == instances[0]
    assert [azure.do("DELETE", instances[0]["id"]).status for _ in range(2)] == [202, 204]
    assert azure.get(SET)["sku"]["capacity"] == 4
    assert [azure.do("DELETE", SET).status for _ in range(2)] == [202, 204]


def test_what_does_not_exist_gets_azures_errors(azure):
    for path in (SET, POOL):
        assert azure.refusal("GET", path) == azure.refusal("PATCH", path, {}) == (404, "ResourceNotFound")
    for path in (SET + "/virtualMachines", POOL + "/runtimeViews", POOL + "/standbyVirtualMachines/web-1"):
        assert azure.refusal("GET", path) == (404, "ParentResourceNotFound")
    azure.make_pool()
    assert azure.refusal("PUT", POOL + "2", pool_body(scale_set=SET + "2")) == (400, "ScaleSetNotFound")
    assert azure.refusal("GET", SET + "/virtualMachines/7") == (404, "NotFound")
    for path in (POOL + "/runtimeViews/earliest", POOL + "/standbyVirtualMachines/web-99"):
        assert azure.refusal("GET", path) == (404, "ResourceNotFound")
    operations = SUBSCRIPTION + "/providers/Microsoft.Compute/locations/westus/operations/"
    assert azure.refusal("GET", operations + "00000000-0000-0001-0100-000000000001")[0] == 404
    assert "zone" not in azure.runtime_view()["instanceCountSummary"][0]


def test_tags_are_replaced_and_not_merged(azure):
    azure.make_pool()
    for path in (SET, POOL):
        for patch, tags in [({"tags": {"a": "1", "b": "2"}}, {"a": "1", "b": "2"}), ({"tags": {"c": "3"}}, {"c": "3"}),
                            ({"properties": {}}, {"c": "3"}), ({"tags": {}}, {})]:
            assert azure.do("PATCH", path, patch).json["tags"] == azure.get(path)["tags"] == tags


def test_a_templates_strings_are_taken_and_given_back_typed(azure):
    created = azure.do("PUT", SET, TEMPLATE)
    assert created.status == 201
    assert_shape(created.json["properties"], {"singlePlacementGroup": False, "platformFaultDomainCount": 1})
    scaled = azure.do("PATCH", SET, {"sku": {"capacity": "2"}, "zones": [1], "tags": {"enabled": "true", "lun": "1"}})
    assert_shape(scaled.json, {"sku": {"capacity": 2}, "zones": ["1"], "tags": {"enabled": "true", "lun": "1"}})
    for count in ("", "two", "-1", "1.5", "inf", " 1"):
        assert azure.refusal("PATCH", SET, {"sku": {"capacity": count}}) == (400, "InvalidParameter")
    azure.do("POST", POOL_PROVIDER + "/register")
    made = azure.do("PUT", POOL, {**pool_body(keep="3"), "location": "eastus"})
    assert made.json["properties"]["elasticityProfile"] == {"maxReadyCapacity": 3, "minReadyCapacity": 3}


def test_a_mix_without_a_whole_distribution_is_refused(azure):
    azure.make_pool()
    before = azure.get(POOL)
    for distribution, code in [(None, "InvalidParameter"), ({}, "InvalidStateDistribution"),
                               ({"runningPercent": 20}, "InvalidStateDistribution")]:
        body = pool_body(state="Mix")
        body["properties"]["vmStateDistribution"] = distribution
        assert azure.refusal("PUT", POOL, body) == azure.refusal("PATCH", POOL, body) == (400, code)
    assert azure.get(POOL) == before


def test_a_scale_out_is_warm_as_far_as_the_pool_reaches(azure):
    azure.make_pool(keep=2, state="Deallocated")
    azure.do("PATCH", SET, {"sku": {"capacity": 3}})
    instances = azure.items(SET + "/virtualMachines")
    assert [instance["source"] for instance in instances] == ["warm", "warm", "cold"]
    assert_shape(instances, [INSTANCE_SHAPE])
    assert_shape(azure.runtime_view(), {"warm": 2, "cold": 1})


def test_an_operation_ends_when_a_real_provisioner_has_done_its_part(serve, state):
    server = serve("--state", state, "--admin-port", free_port(), config="[server]\nazure_shapes = true\n")
    azure = Azure.on_admin_port(server)
    first = azure.call("PUT", SET, set_body(2))
    second = azure.call("PATCH", SET, {"sku": {"capacity": 3}})
    orders = lease(server)
    succeed(server, orders[:1])
    assert azure.status_of(first) == "InProgress"
    assert azure.get(SET)["properties"]["provisioningState"] == "Updating"
    succeed(server, orders[1:2])

    server.kill()
    server = serve("--state", state, "--azure-shapes", "--admin-port", server.port["admin"])
    assert (azure.status_of(first), azure.status_of(second)) == ("Succeeded", "InProgress")
    assert azure.refusal("GET", first.getheader("Azure-AsyncOperation").replace("/sub/", "/other/"))[0] == 404
    succeed(server, orders[2:])
    assert azure.status_of(second) == "Succeeded"

    azure.do("POST", POOL_PROVIDER + "/register")
    azure.do("PUT", POOL, pool_body())
    succeed(server, lease(server))
    for path in (POOL, SET + "/virtualMachines/1", SET):
        deleted = azure.call("DELETE", path)
        location = deleted.getheader("Location")
        assert (azure.status_of(deleted), azure.call("GET", location).status) == ("InProgress", 202)
        succeed(server, lease(server))
        assert (azure.status_of(deleted), azure.call("GET", location).status) == ("Succeeded", 204)

    overtaken = azure.call("PUT", SET, set_body(1))
    azure.do("DELETE", SET)
    assert_shape(azure.outcome_of(overtaken), {"status": "Canceled", "error": {"code": "OperationPreempted"}})


def test_the_pool_command_works_under_azures_shapes(serve):
    server = serve("--azure-shapes", "--simulate-machines", "--time-scale", 100)
    pool(server, "create", "web", "--keep", 2)
    pool(server, "scale", "web", "--keep", 3, "--power-state", "Hibernated")
    name = pool(server, "claim", "web", "--json")["name"]
    assert name in pool(server, "show", "web") and "Hibernated" in pool(server, "list")
    pool(server, "release", "web", name)
    assert f"no instance {name}" in attempt(server, "release", "web", name).stderr
    pool(server, "delete", "web")
    assert "no pool web" in attempt(server, "delete", "web").stderr
    pool(server, "delete", "web", "--scale-set")


def test_without_the_flag_the_shapes_are_sluices_own(serve):
    azure = Azure.on_admin_port(serve("--simulate-machines"))
    created = azure.call("PUT", SET, {**TEMPLATE, "tags": {"a": "1"}})
    assert created.status == 201 and created.getheader("Azure-AsyncOperation") is None
    patched = azure.call("PATCH", SET, {"tags": {"b": "2"}, "sku": {"capacity": 1}}).json
    assert patched["tags"] == {"a": "1", "b": "2"} and patched["properties"]["provisioningState"] == "Succeeded"
    assert "properties" not in azure.get(SET + "/virtualMachines/1")
    assert azure.refusal("GET", POOL_PROVIDER) == azure.refusal("GET", POOL + "/runtimeViews") == (404, "NotFound")
    assert azure.refusal("DELETE", POOL) == (404, "PoolNotFound")
    deleted = azure.call("DELETE", SET)
    assert (deleted.status, json.loads(deleted.body)) == (200, {})


def test_a_follower_passes_an_operation_on_and_any_node_can_be_polled(cluster):
    leader, follower = map(Azure.on_admin_port, cluster.start(2, "--azure-shapes", "--simulate-machines"))
    link = follower.do("PUT", SET, set_body()).getheader("Azure-AsyncOperation")
    assert leader.get(link.replace(follower.origin, ""))["status"] == "Succeeded"
    assert follower.call("GET", follower.do("DELETE", SET).getheader("Location")).status == 204
    assert follower.call("DELETE", SET).status == 204


def test_the_admin_port_refuses_a_filter_only_in_azures_shapes(serve):
    shaped, released = (Azure.on_admin_port(serve("--simulate-machines", *flags)) for flags in (["--azure-shapes"], []))
    for azure in shaped, released:
        assert azure.call("PUT", SET, set_body()).status == 201
    for target in SET + "/virtualMachines", SET.removesuffix("/web"), f"{GROUP}/providers/{POOL_TYPE}":
        assert shaped.refusal("GET", target + "?%24filter=name%20eq%201") == (400, "FilterNotSupported")
        assert released.items(target + "?%24filter=name%20eq%201") == released.items(target)
        assert shaped.items(target + "?$filter=") == shaped.items(target)


def test_the_manuals_lines_point_the_python_sdk_at_the_admin_port(serve):
    server = serve("--azure-shapes", "--simulate-machines", "--time-scale", 100)
    section = (ROOT / "docs/pools.md").read_text().split("### Azure's shapes")[1]
    lines = re.search(r"```python\n(.*?)```", section, re.S)[1]
    assert run_python_program([
        "import json", "from azure.mgmt.compute import ComputeManagementClient",
        f"subscription, admin_address = 'sub', {server.address['admin']!r}", lines,
        "sets = client.virtual_machine_scale_sets",
        f"sets.begin_create_or_update('group', 'web', {set_body(2)}, polling_interval=0.1).result()",
        "ids = [vm.instance_id for vm in client.virtual_machine_scale_set_vms.list('group', 'web')]",
        "sets.begin_delete('group', 'web', polling_interval=0.1).result()",
        "print(json.dumps([ids, list(sets.list('group'))]))"]) == [["1", "2"], []]
