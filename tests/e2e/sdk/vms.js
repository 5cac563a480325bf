// The life of some VMs, through Azure's Node SDK. The group exists, and lists have two to a page.
import assert from "node:assert/strict";

const VM = {
  location: "West US",
  hardwareProfile: { vmSize: "Standard_D2s_v3" },
  storageProfile: { imageReference: { publisher: "p", offer: "o", sku: "s", version: "latest" } },
  osProfile: { computerName: "host", adminUsername: "me", adminPassword: "hunter2" },
  networkProfile: { networkInterfaces: [{ id: "/no/such/interface" }] },
};

export async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

const names = (items) => items.map((item) => item.name);

export default async function main(client) {
  const { virtualMachines: vms, virtualMachineExtensions: extensions, virtualMachineRunCommands: commands } = client;
  const made = await Promise.all([..."abcde"].map((name) => vms.beginCreateOrUpdateAndWait("group", name, VM)));
  for (const vm of made) {
    assert.deepEqual([vm.provisioningState, vm.location, vm.osProfile.adminPassword], ["Succeeded", "westus", undefined]);
  }
  assert.ok(made[0].timeCreated.getFullYear() >= 2024);
  assert.deepEqual((await all(vms.list("group").byPage())).map(names), [["a", "b"], ["c", "d"], ["e"]]);
  assert.equal((await all(vms.listAll())).length, 5);
  assert.equal((await all(vms.listByLocation("westus"))).length, 5);

  const [rewritten, updated, , , ran, assessed, installed, captured, extension, command] = await Promise.all([
    vms.beginCreateOrUpdateAndWait("group", "a", { ...made[0], tags: { written: "back" } }),
    vms.beginUpdateAndWait("group", "b", { hardwareProfile: { vmSize: "Standard_D4s_v3" } }),
    vms.beginPowerOffAndWait("group", "c"),
    vms.beginDeallocateAndWait("group", "d"),
    vms.beginRunCommandAndWait("group", "e", { commandId: "RunShellScript", script: ["true"] }),
    vms.beginAssessPatchesAndWait("group", "e"),
    vms.beginInstallPatchesAndWait("group", "e", { rebootSetting: "Never" }),
    vms.beginCaptureAndWait("group", "c", { vhdPrefix: "p", destinationContainerName: "c", overwriteVhds: true }),
    extensions.beginCreateOrUpdateAndWait("group", "e", "x", { location: "westus", publisher: "p" }),
    commands.beginCreateOrUpdateAndWait("group", "e", "r", { location: "westus", source: { script: "true" } }),
  ]);
  assert.deepEqual([rewritten.tags, rewritten.vmId], [{ written: "back" }, made[0].vmId]);
  assert.deepEqual([updated.hardwareProfile.vmSize, updated.osProfile.computerName], ["Standard_D4s_v3", "host"]);
  assert.equal(ran.value[0].code, "ProvisioningState/succeeded");
  assert.deepEqual([assessed.status, installed.rebootStatus, captured.contentVersion], ["Succeeded", "NotNeeded", "1.0.0.0"]);
  assert.deepEqual([extension.publisher, command.source.script], ["p", "true"]);
  assert.equal((await commands.getByVirtualMachine("group", "e", "r", { expand: "instanceView" })).instanceView.exitCode, 0);
  assert.ok(names(await all(vms.listAvailableSizes("group", "a"))).includes("Standard_D4s_v3"));
  const power = async (name) => (await vms.instanceView("group", name)).statuses.at(-1).code;
  assert.deepEqual(await Promise.all([..."acd"].map(power)), ["PowerState/running", "PowerState/stopped", "PowerState/deallocated"]);

  await Promise.all([
    vms.beginStartAndWait("group", "d"),
    vms.beginDeleteAndWait("group", "a"),
    extensions.beginDeleteAndWait("group", "e", "x"),
  ]);
  assert.equal(await power("d"), "PowerState/running");
  const error = await vms.get("group", "a").catch((thrown) => thrown);
  console.log(JSON.stringify({ left: names(await all(vms.list("group"))), error: error.code }));
}
