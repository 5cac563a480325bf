// The life of some scale sets, through Azure's Node SDK. `web` exists with a full pool of two, and lists have two to a
// page.
import assert from "node:assert/strict";

import { all } from "./vms.js";

const SCALE_SET = {
  location: "West US",
  sku: { name: "Standard_D2s_v3", capacity: 3 },
  zones: ["1", "2"],
  orchestrationMode: "Uniform",
  upgradePolicy: { mode: "Manual" },
  virtualMachineProfile: {
    storageProfile: { imageReference: { publisher: "p", offer: "o", sku: "s", version: "latest" } },
    osProfile: { computerNamePrefix: "host", adminUsername: "me", adminPassword: "hunter2" },
  },
};

export default async function main(client) {
  const { virtualMachineScaleSets: sets, virtualMachineScaleSetVMs: vms } = client;
  const upgrades = client.virtualMachineScaleSetRollingUpgrades;
  const [a, b] = await Promise.all([..."ab"].map((name) => sets.beginCreateOrUpdateAndWait("group", name, SCALE_SET)));
  assert.deepEqual([a.provisioningState, a.location, a.sku.capacity], ["Succeeded", "westus", 3]);
  assert.equal(a.virtualMachineProfile.osProfile.adminPassword, undefined);
  const pages = await all(sets.list("group").byPage());
  assert.deepEqual(pages.map((page) => page.map((set) => set.name)), [["a", "b"], ["web"]]);
  assert.deepEqual([(await all(sets.listAll())).length, (await all(sets.listByLocation("westus"))).length], [3, 3]);

  const [scaled, shrunk, tagged, , , ran, extension] = await Promise.all([
    sets.beginUpdateAndWait("group", "web", { sku: { capacity: 3 } }),
    sets.beginCreateOrUpdateAndWait("group", "b", { ...b, sku: { ...b.sku, capacity: 1 } }),
    sets.beginUpdateAndWait("group", "a", { tags: { a: "b" } }),
    sets.beginPowerOffAndWait("group", "a", { vmInstanceIDs: { instanceIds: ["1"] } }),
    vms.beginDeallocateAndWait("group", "a", "2"),
    vms.beginRunCommandAndWait("group", "a", "3", { commandId: "RunShellScript", script: ["true"] }),
    client.virtualMachineScaleSetExtensions.beginCreateOrUpdateAndWait("group", "a", "x", { publisher: "p" }),
  ]);
  assert.deepEqual([scaled.sku.capacity, shrunk.sku.capacity, shrunk.uniqueId], [3, 1, b.uniqueId]);
  assert.deepEqual([tagged.tags, ran.value[0].code, extension.publisher], [{ a: "b" }, "ProvisioningState/succeeded", "p"]);
  const listed = await all(vms.list("group", "a", { expand: "instanceView" }));
  assert.deepEqual(listed.map((vm) => [vm.osProfile.computerName, vm.latestModelApplied, vm.instanceView.statuses.at(-1).code]), [
    ["host000001", false, "PowerState/stopped"],
    ["host000002", false, "PowerState/deallocated"],
    ["host000003", false, "PowerState/running"],
  ]);
  assert.equal((await sets.getInstanceView("group", "a")).virtualMachine.statusesSummary[0].count, 3);
  const sources = (await all(vms.list("group", "web"))).map((vm) => vm.source);

  const third = await vms.get("group", "a", "3");
  const [guarded] = await Promise.all([
    vms.beginUpdateAndWait("group", "a", "3", { ...third, protectionPolicy: { protectFromScaleIn: true } }),
    vms.beginDeleteAndWait("group", "a", "1"),
    sets.beginDeleteInstancesAndWait("group", "a", { instanceIds: ["2"] }),
    sets.beginDeleteAndWait("group", "b"),
    upgrades.beginStartOSUpgradeAndWait("group", "a"),
  ]);
  assert.equal(guarded.protectionPolicy.protectFromScaleIn, true);
  assert.deepEqual((await all(vms.list("group", "a"))).map((vm) => [vm.instanceId, vm.latestModelApplied]), [["3", true]]);
  assert.equal((await upgrades.getLatest("group", "a")).runningStatus.code, "Completed");
  const error = await sets.get("group", "b").catch((thrown) => thrown);
  console.log(JSON.stringify({ sources, error: error.code }));
}
