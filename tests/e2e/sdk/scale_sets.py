"""The life of some scale sets, through Azure's Python SDK. `web` exists with a full pool of two, and lists have two to
a page."""

import json

from azure.core.exceptions import ResourceNotFoundError

SCALE_SET = {
    "location": "West US", "sku": {"name": "Standard_D2s_v3", "capacity": 3}, "zones": ["1", "2"],
    "orchestration_mode": "Uniform", "upgrade_policy": {"mode": "Manual"},
    "virtual_machine_profile": {
        "storage_profile": {"image_reference": {"publisher": "p", "offer": "o", "sku": "s", "version": "latest"}},
        "os_profile": {"computer_name_prefix": "host", "admin_username": "me", "admin_password": "hunter2"}},
}


def results(*pollers):
    return [poller.result() for poller in pollers]


def main(client):
    sets, vms, extensions = (client.virtual_machine_scale_sets, client.virtual_machine_scale_set_vms,
                             client.virtual_machine_scale_set_extensions)
    a, b = results(*(sets.begin_create_or_update("group", name, SCALE_SET) for name in "ab"))
    assert (a.provisioning_state, a.location, a.sku.capacity) == ("Succeeded", "westus", 3)
    assert a.virtual_machine_profile.os_profile.admin_password is None and a.time_created.year >= 2024
    assert [[each.name for each in page] for page in sets.list("group").by_page()] == [["a", "b"], ["web"]]
    assert len(list(sets.list_all())) == len(list(sets.list_by_location("westus"))) == 3

    b.sku.capacity = 1
    scaled, shrunk, tagged, _, _, ran, extension = results(
        sets.begin_update("group", "web", {"sku": {"capacity": 3}}),
        sets.begin_create_or_update("group", "b", b),
        sets.begin_update("group", "a", {"tags": {"a": "b"}}),
        sets.begin_power_off("group", "a", vm_instance_i_ds={"instance_ids": ["1"]}),
        vms.begin_deallocate("group", "a", "2"),
        vms.begin_run_command("group", "a", "3", {"command_id": "RunShellScript", "script": ["true"]}),
        extensions.begin_create_or_update("group", "a", "x", {"publisher": "p"}))
    assert (scaled.sku.capacity, shrunk.sku.capacity, shrunk.unique_id) == (3, 1, b.unique_id)
    assert (tagged.tags, ran.value[0].code, extension.publisher) == ({"a": "b"}, "ProvisioningState/succeeded", "p")
    assert [(vm.os_profile.computer_name, vm.zones, vm.latest_model_applied, vm.instance_view.statuses[-1].code)
            for vm in vms.list("group", "a", expand="instanceView")] == [
        ("host000001", ["1"], False, "PowerState/stopped"), ("host000002", ["2"], False, "PowerState/deallocated"),
        ("host000003", ["1"], False, "PowerState/running")]
    assert sets.get_instance_view("group", "a").virtual_machine.statuses_summary[0].count == 3
    assert "Standard_D2s_v3" in [each.sku.name for each in sets.list_skus("group", "a")]
    sources = [vm.additional_properties["source"] for vm in vms.list("group", "web")]

    third = vms.get("group", "a", "3")
    third.protection_policy = {"protect_from_scale_in": True}
    protected, *_ = results(
        vms.begin_update("group", "a", "3", third), vms.begin_delete("group", "a", "1"),
        sets.begin_delete_instances("group", "a", {"instance_ids": ["2"]}), sets.begin_delete("group", "b"),
        client.virtual_machine_scale_set_rolling_upgrades.begin_start_os_upgrade("group", "a"))
    assert protected.protection_policy.protect_from_scale_in
    assert [(vm.instance_id, vm.latest_model_applied) for vm in vms.list("group", "a")] == [("3", True)]
    assert [each.properties.running_status.code for each in sets.get_os_upgrade_history("group", "a")] == ["Completed"]
    try:
        sets.get("group", "b")
    except ResourceNotFoundError as error:
        print(json.dumps({"sources": sources, "error": error.error.code}))
