"""The life of some VMs, through Azure's Python SDK. The group exists, and lists have two to a page."""

import json

from azure.core.exceptions import ResourceNotFoundError

VM = {
    "location": "West US",
    "hardware_profile": {"vm_size": "Standard_D2s_v3"},
    "storage_profile": {"image_reference": {"publisher": "p", "offer": "o", "sku": "s", "version": "latest"}},
    "os_profile": {"computer_name": "host", "admin_username": "me", "admin_password": "hunter2"},
    "network_profile": {"network_interfaces": [{"id": "/no/such/interface"}]},
}


def results(*pollers):
    return [poller.result() for poller in pollers]


def main(client):
    vms, extensions, commands = (
        client.virtual_machines, client.virtual_machine_extensions, client.virtual_machine_run_commands)
    made = results(*(vms.begin_create_or_update("group", name, VM) for name in "abcde"))
    assert {(vm.provisioning_state, vm.location, vm.os_profile.admin_password) for vm in made} == {
        ("Succeeded", "westus", None)}
    assert made[0].time_created.year >= 2024 and made[0].storage_profile.os_disk.managed_disk.id
    assert [[vm.name for vm in page] for page in vms.list("group").by_page()] == [["a", "b"], ["c", "d"], ["e"]]
    assert len(list(vms.list_all())) == len(list(vms.list_by_location("westus"))) == 5

    made[0].tags = {"written": "back"}
    rewritten, updated, _, _, ran, assessed, installed, captured, extension, command = results(
        vms.begin_create_or_update("group", "a", made[0]),
        vms.begin_update("group", "b", {"hardware_profile": {"vm_size": "Standard_D4s_v3"}}),
        vms.begin_power_off("group", "c"),
        vms.begin_deallocate("group", "d"),
        vms.begin_run_command("group", "e", {"command_id": "RunShellScript", "script": ["true"]}),
        vms.begin_assess_patches("group", "e"),
        vms.begin_install_patches("group", "e", {"reboot_setting": "Never"}),
        vms.begin_capture(
            "group", "c", {"vhd_prefix": "p", "destination_container_name": "c", "overwrite_vhds": True}),
        extensions.begin_create_or_update("group", "e", "x", {"location": "westus", "publisher": "p"}),
        commands.begin_create_or_update("group", "e", "r", {"location": "westus", "source": {"script": "true"}}))
    assert (rewritten.tags, rewritten.vm_id) == ({"written": "back"}, made[0].vm_id)
    assert (updated.hardware_profile.vm_size, updated.os_profile.computer_name) == ("Standard_D4s_v3", "host")
    assert ran.value[0].code == "ProvisioningState/succeeded"
    assert (assessed.status, installed.reboot_status, captured.content_version) == ("Succeeded", "NotNeeded", "1.0.0.0")
    assert (extension.publisher, command.source.script) == ("p", "true")
    assert commands.get_by_virtual_machine("group", "e", "r", expand="instanceView").instance_view.exit_code == 0
    assert "Standard_D4s_v3" in [size.name for size in vms.list_available_sizes("group", "a")]
    power = [vms.instance_view("group", name).statuses[-1].code for name in "acd"]
    assert power == ["PowerState/running", "PowerState/stopped", "PowerState/deallocated"]

    results(vms.begin_start("group", "d"), vms.begin_delete("group", "a"), extensions.begin_delete("group", "e", "x"))
    assert vms.get("group", "d", expand="instanceView").instance_view.statuses[-1].code == "PowerState/running"
    try:
        vms.get("group", "a")
    except ResourceNotFoundError as error:
        print(json.dumps({"left": [vm.name for vm in vms.list("group")], "error": error.error.code}))
