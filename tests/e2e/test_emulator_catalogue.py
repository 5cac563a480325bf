"""Every operation of the catalogue, against the emulator: its status, its shape and its throttling header."""

import tomllib

from azure_pools import Azure, assert_shape, set_body
from emulator import AT_ONCE, GROUP, WEST, remaining
from harness import ROOT

ROUTES = tomllib.loads((ROOT / "tables/azure/azure.toml").read_text())["route"]
COMPUTE = GROUP + "/providers/Microsoft.Compute"
STATUS = {"code": str, "level": str, "displayStatus": str}
PROGRESS = {f"{sort}InstanceCount": int for sort in ("successful", "failed", "inProgress", "pending")}
BOOT_DIAGNOSTICS = {"consoleScreenshotBlobUri": str, "serialConsoleLogBlobUri": str}


def resource(kind, **properties):
    return {"id": str, "name": str, "type": "Microsoft.Compute/" + kind,
            "properties": {"provisioningState": str, **properties}}


# What each family of operations reads and writes.
RESOURCES = {
    "VirtualMachines": {**resource("virtualMachines", vmId=str), "location": "westus"},
    "VirtualMachineExtensions": resource("virtualMachines/extensions"),
    "VirtualMachineRunCommands": resource("virtualMachines/runCommands"),
    "VirtualMachineScaleSets": {**resource("virtualMachineScaleSets", uniqueId=str), "sku": {"capacity": 2}},
    "VirtualMachineScaleSetExtensions": resource("virtualMachineScaleSets/extensions"),
    "VirtualMachineScaleSetVMs": {
        **resource("virtualMachineScaleSets/virtualMachines", vmId=str, latestModelApplied=bool), "instanceId": str},
    "VirtualMachineScaleSetVMExtensions": resource("virtualMachineScaleSets/virtualMachines/extensions"),
    "VirtualMachineScaleSetVMRunCommands": resource("virtualMachineScaleSets/virtualMachines/runCommands"),
}
# The operations that answer at once, and with something else than their family's resource.
IMMEDIATE = {
    "AsyncOperation_GetStatus": (200, {"name": str, "status": "Succeeded", "startTime": str, "endTime": str}),
    "VirtualMachines_Generalize": (200, None),
    "VirtualMachines_SimulateEviction": (204, None),
    "VirtualMachines_InstanceView": (200, {"statuses": [STATUS]}),
    "VirtualMachines_ListAvailableSizes": (200, {"value": [{"name": str, "numberOfCores": int, "memoryInMB": int}]}),
    "VirtualMachines_RetrieveBootDiagnosticsData": (200, BOOT_DIAGNOSTICS),
    "VirtualMachineScaleSets_ConvertToSinglePlacementGroup": (200, None),
    "VirtualMachineScaleSets_ForceRecoveryServiceFabricPlatformUpdateDomainWalk": (
        200, {"walkPerformed": True, "nextPlatformUpdateDomain": 1}),
    "VirtualMachineScaleSets_GetInstanceView": (
        200, {"virtualMachine": {"statusesSummary": [{"code": str, "count": 2}]}, "statuses": [STATUS]}),
    "VirtualMachineScaleSets_ListSkus": (
        200, {"value": [{"resourceType": str, "sku": {"name": str}, "capacity": {"minimum": int, "maximum": int}}]}),
    "VirtualMachineScaleSets_GetOSUpgradeHistory": (
        200, {"value": [{"properties": {"runningStatus": {"code": "Completed"}, "progress": PROGRESS}}]}),
    "VirtualMachineScaleSetRollingUpgrades_GetLatest": (
        200, {"id": str, "location": "westus", "properties": {
            "policy": dict, "runningStatus": {"code": "Completed", "startTime": str}, "progress": PROGRESS}}),
    "VirtualMachineScaleSetVMs_SimulateEviction": (204, None),
    "VirtualMachineScaleSetVMs_GetInstanceView": (200, {"statuses": [STATUS]}),
    "VirtualMachineScaleSetVMs_RetrieveBootDiagnosticsData": (200, BOOT_DIAGNOSTICS),
}
# What an action needs, and what its Location then gives.
ACTIONS = {
    "RunCommand": ({"commandId": "RunShellScript"}, {"value": [STATUS]}),
    "Capture": ({"vhdPrefix": "p", "destinationContainerName": "c"}, {"$schema": str, "resources": list}),
    "AssessPatches": (None, {"status": "Succeeded", "availablePatches": list}),
    "InstallPatches": ({"rebootSetting": "Never"}, {"status": "Succeeded", "patches": list}),
    "DeleteInstances": ({"instanceIds": ["1"]}, None),
    "UpdateInstances": ({"instanceIds": ["1"]}, None),
    "SetOrchestrationServiceState": ({"serviceName": "AutomaticRepairs", "action": "Suspend"}, None),
}


def make_resources(azure, name):
    """A VM and a scale set of that name, with one of each child. Returns the id of an operation that has ended."""
    vm, scale_set = f"{COMPUTE}/virtualMachines/{name}", f"{COMPUTE}/virtualMachineScaleSets/{name}"
    made = azure.do("PUT", vm, WEST)
    azure.do("PUT", scale_set, set_body(2))
    azure.do("PUT", scale_set + "/extensions/shared", {})
    azure.do("POST", scale_set + "/osRollingUpgrade")
    for parent in vm, scale_set + "/virtualMachines/1":
        for kind in "extensions", "runCommands":
            azure.do("PUT", f"{parent}/{kind}/child", WEST)
    return azure.outcome_of(made)["name"]


def check(azure, route, name, operation):
    (method,), (family, verb) = route["methods"], route["name"].split("_")
    extension = "shared" if family == "VirtualMachineScaleSetExtensions" else "child"
    path = route["path"].format(subscription="sub", group="group", vm=name, set=name, instance=1, extension=extension,
                                command="child", location="westus", operation=operation)
    body, result = ACTIONS.get(verb, (WEST if method in ("PUT", "PATCH") else None, None))
    answer = azure.call(method, path + ("?platformUpdateDomain=0" if "DomainWalk" in verb else ""), body)

    if route["name"] in IMMEDIATE:
        status, shape = IMMEDIATE[route["name"]]
    elif method in ("POST", "DELETE"):
        status, shape = 202, None
    elif verb.startswith("List"):
        status, shape = 200, {"value": [RESOURCES[family]]}
    else:
        status, shape = 200, {**RESOURCES[family], "id": path}
    assert answer.status == status, (route["name"], answer.body)
    assert_shape(answer.json, shape, route["name"])
    levels = ["SubscriptionMaximum", *["Resource"] * ("resource" in route)]
    assert set(remaining(answer)) == {route["policy"] + level for level in levels}, route["name"]
    is_asynchronous = status == 202 or method in ("PUT", "PATCH")
    assert bool(answer.getheader("Azure-AsyncOperation")) == is_asynchronous, route["name"]
    return answer, result


def test_all_87_operations(endpoint):
    assert len({route["name"] for route in ROUTES}) == 87
    azure = Azure.on_emulator(endpoint("emulate", "--no-tls", "--time-scale", 100, config=AT_ONCE))
    # Only an upgrade that takes time can be cancelled.
    slow = Azure.on_emulator(endpoint("emulate", "--no-tls", config='[emulate]\noperation_time = "1h"\n'))
    for number, route in enumerate(ROUTES):
        name = f"n{number}"
        if route["name"] == "VirtualMachineScaleSetRollingUpgrades_Cancel":
            slow.call("PUT", f"{COMPUTE}/virtualMachineScaleSets/{name}", WEST)
            slow.call("POST", f"{COMPUTE}/virtualMachineScaleSets/{name}/osRollingUpgrade")
            assert slow.status_of(check(slow, route, name, None)[0]) == "InProgress"
            continue
        answer, result = check(azure, route, name, make_resources(azure, name))
        if answer.getheader("Azure-AsyncOperation"):
            assert azure.outcome_of(answer)["status"] == "Succeeded", route["name"]
        if answer.status == 202:
            assert_shape(azure.get(answer.getheader("Location")), result, route["name"])
