#include "tests/emulator/scale_set_rig.h"

namespace sluice::emulator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr uint64_t kMachineMs = EmulatorSettings{}.machine_ms;

TEST(ScaleSets, AColdScaleOutEndsWhenItsInstancesRun) {
  ScaleSetRig rig(1);
  const Reply started = rig.call("PATCH", kSet, capacity(2));
  EXPECT_EQ(started.header("Retry-After"), "6");
  rig.pass(kMachineMs - 1);
  EXPECT_EQ(rig.status_of(started), "InProgress");
  EXPECT_THAT(rig.each_instance("properties.provisioningState"), ElementsAre("Succeeded", "Creating"));
  EXPECT_EQ(rig.call("GET", kSet + "/instanceView").json("virtualMachine.statusesSummary.1"),
            R"({"code":"ProvisioningState/creating","count":1})");
  rig.pass(1);
  EXPECT_EQ(rig.status_of(started), "Succeeded");
  EXPECT_THAT(rig.power(), ElementsAre("VM running", "VM running"));
  EXPECT_EQ(rig.call("GET", kSet).text("properties.provisioningState"), "Succeeded");
  EXPECT_THAT(rig.call("GET", kInstances).body, Not(HasSubstr("null")));
}

TEST(ScaleSets, AWarmScaleOutIsQuickerAndWaitsForAStoppedMachineToStart) {
  for (const auto& [state, wait_ms] : {std::pair{"Running", kOperationMs}, {"Deallocated", kMinuteMs / 2}}) {
    ScaleSetRig rig(0, "[emulate]\nmachine_time = \"1m\"");
    rig.finish("PUT", kPool, pool_body(state));
    rig.pass(2 * kMinuteMs);
    const Reply started = rig.call("PATCH", kSet, capacity(2));
    rig.pass(wait_ms - 1);
    EXPECT_EQ(rig.status_of(started), "InProgress") << state;
    rig.pass(1);
    EXPECT_EQ(rig.status_of(started), "Succeeded") << state;
    EXPECT_THAT(rig.each_instance("source"), ElementsAre("warm", "warm"));
  }
}

TEST(ScaleSets, ADeletionOvertakesAScaleOutAndTheNextOfTheNameStartsAfresh) {
  ScaleSetRig rig(1);
  rig.finish("POST", kInstances + "/1/deallocate");
  rig.finish("PUT", kPool, pool_body());
  EXPECT_EQ(rig.admitted(13, "PATCH", kSet, capacity(3)), 12);
  const Reply started = rig.call("PUT", kSet, capacity(4));
  rig.call("DELETE", kSet);
  EXPECT_EQ(rig.call("GET", kSet).text("properties.provisioningState"), "Deleting");
  EXPECT_EQ(rig.call("POST", kSet + "/start").error(), "409 OperationNotAllowed");
  rig.pass(kOperationMs);
  EXPECT_EQ(rig.call("GET", kPool).status, 404);
  EXPECT_EQ(rig.call("POST", kSet + "/start").error(), "404 ResourceNotFound");
  EXPECT_EQ(rig.call("POST", kInstances + "/1/start").error(), "404 ParentResourceNotFound");
  rig.finish("PUT", kSet, capacity(1));
  EXPECT_EQ(rig.call("GET", started.operation()).text("error.code"), "OperationPreempted");
  rig.pass(kMachineMs);
  EXPECT_THAT(rig.power(), ElementsAre("VM running"));
  EXPECT_EQ(rig.admitted(13, "PATCH", kSet), 12);
}

TEST(ScaleSets, PayInTheirOwnRegionAndTheirMachinesPayNothing) {
  ScaleSetRig rig(50);
  const auto create = [&](const std::string& id, const char* body) {
    return std::string(rig.call("PUT", id, body).remaining());
  };
  const std::string first = create(kSet + "2", R"({"location":"East US"})");
  EXPECT_EQ(create(kSet + "3", R"({"location":"northeurope"})"), first);
  EXPECT_NE(create(kSet + "4", R"({"location":"eastus"})"), first);
  rig.call("PATCH", kSet, capacity(100));
  EXPECT_THAT(create(kVm, kWest.c_str()), HasSubstr("PutVMSubscriptionMaximum;1499"));
}

TEST(ScaleSets, ActionsReachTheInstancesThatAreNamedOrAllThatCanTakeThem) {
  ScaleSetRig rig(3);
  rig.call("POST", kSet + "/deallocate", R"({"instanceIds":["1"]})");
  EXPECT_THAT(rig.power(), ElementsAre("VM deallocating", "VM running", "VM running"));
  rig.finish("POST", kSet + "/poweroff");
  EXPECT_THAT(rig.power(), ElementsAre("VM deallocated", "VM stopped", "VM stopped"));
  EXPECT_EQ(rig.call("POST", kSet + "/restart", R"({"instanceIds":["2","1"]})").error(), "409 OperationNotAllowed");
  EXPECT_EQ(rig.call("POST", kSet + "/start", R"({"instanceIds":["2","9"]})").error(), "400 InvalidParameter");
  EXPECT_EQ(rig.call("PUT", kInstances + "/2/extensions/x", "{}").error(), "409 OperationNotAllowed");
  rig.finish("POST", kInstances + "/web-3/start");
  EXPECT_THAT(rig.power(), ElementsAre("VM deallocated", "VM stopped", "VM running"));
  rig.call("POST", kSet + "/start", R"({"instanceIds":["*"]})");
  rig.finish("POST", kInstances + "/2/simulateEviction");
  EXPECT_THAT(rig.power(), ElementsAre("VM running", "VM deallocated", "VM running"));
  EXPECT_THAT(rig.each_instance("properties.provisioningState"), testing::Each("Succeeded"));
  EXPECT_EQ(rig.call("POST", kSet + "/delete", "{}").error(), "400 InvalidParameter");
  rig.finish("POST", kSet + "/delete", R"({"instanceIds":["1","3","1"]})");
  rig.finish("PATCH", kSet, R"({"properties":{"virtualMachineProfile":{"evictionPolicy":"Delete"}}})");
  EXPECT_THAT(rig.each_instance("instanceId"), ElementsAre("2"));
  rig.finish("POST", kInstances + "/2/simulateEviction");
  EXPECT_EQ(rig.call("GET", kSet).json("sku.capacity"), "0");
}

TEST(ScaleSets, AProtectedInstanceIsSpared) {
  ScaleSetRig rig(3);
  rig.finish("PUT", kInstances + "/3", R"({"properties":{"protectionPolicy":{"protectFromScaleIn":true}}})");
  rig.finish("PUT", kInstances + "/2",
             R"({"tags":{"a":"b"},"properties":{"protectionPolicy":{"protectFromScaleSetActions":"true"}}})");
  rig.finish("POST", kSet + "/poweroff");
  rig.finish("PATCH", kSet, capacity(2));
  EXPECT_THAT(rig.power(), ElementsAre("VM running", "VM stopped"));
  EXPECT_THAT(rig.each_instance("tags.a"), ElementsAre("b", ""));
  EXPECT_EQ(rig.call("PATCH", kSet, capacity(1)).error(), "409 CapacityBelowClaims");
  rig.finish("PUT", kInstances + "/3", R"({"properties":{"protectionPolicy":{"protectFromScaleIn":false}}})");
  rig.finish("PATCH", kSet, capacity(1));
  EXPECT_THAT(rig.each_instance("instanceId"), ElementsAre("2"));
}

TEST(ScaleSets, InstancesFallBehindTheModelUntilTheyAreUpgraded) {
  ScaleSetRig rig(3);
  rig.finish("PUT", kSet, rig.call("GET", kSet).body);
  EXPECT_THAT(rig.outdated(), IsEmpty());
  rig.finish("PATCH", kSet, R"({"sku":{"name":"Standard_D4s_v3","capacity":4}})");
  rig.finish("POST", kSet + "/manualupgrade", R"({"instanceIds":["1"]})");
  rig.finish("POST", kInstances + "/2/reimage");
  EXPECT_THAT(rig.outdated(), ElementsAre("3"));

  const std::string latest = kSet + "/rollingUpgrades/latest";
  EXPECT_EQ(rig.call("GET", latest).error(), "404 NotFound");
  EXPECT_EQ(rig.call("POST", kSet + "/rollingUpgrades/cancel").error(), "409 OperationNotAllowed");
  const Reply cancelled = rig.call("POST", kSet + "/osRollingUpgrade");
  EXPECT_EQ(rig.call("POST", kSet + "/extensionRollingUpgrade").error(), "409 OperationNotAllowed");
  rig.finish("POST", kSet + "/rollingUpgrades/cancel");
  EXPECT_EQ(rig.status_of(cancelled), "Failed");
  EXPECT_THAT(rig.outdated(), ElementsAre("3"));
  rig.finish("POST", kSet + "/extensionRollingUpgrade");
  EXPECT_THAT(rig.outdated(), IsEmpty());
  EXPECT_EQ(rig.call("GET", latest).text("properties.runningStatus.code"), "Completed");
  EXPECT_THAT(rig.call("GET", kSet + "/osUpgradeHistory").each("value", "properties.runningStatus.code"),
              ElementsAre("Cancelled"));
  rig.finish("PATCH", kSet, R"({"sku":{"name":"other"},"properties":{"upgradePolicy":{"mode":"Automatic"}}})");
  EXPECT_THAT(rig.outdated(), IsEmpty());
}

TEST(ScaleSets, TheirExtensionsAreThoseOfTheModel) {
  ScaleSetRig rig(1);
  const std::string array = "properties.virtualMachineProfile.extensionProfile.extensions";
  Document body;
  body.set_json(array, R"([{"name":"Old","properties":{"publisher":"p"}}])");
  rig.finish("PATCH", kSet, body.json());
  const Reply made = rig.finish("PUT", kSet + "/extensions/new", R"({"properties":{"protectedSettings":"hunter2"}})");
  EXPECT_EQ(made.status, 201);
  EXPECT_THAT(made.body + rig.call("GET", kSet).body, Not(HasSubstr("hunter2")));
  EXPECT_EQ(rig.finish("PATCH", kSet + "/extensions/old", R"({"properties":{"type":"t"}})").json("properties"),
            R"({"provisioningState":"Updating","publisher":"p","type":"t"})");
  EXPECT_THAT(rig.call("GET", kSet + "/extensions").each("value", "name"), ElementsAre("new", "Old"));
  EXPECT_EQ(rig.finish("DELETE", kSet + "/extensions/OLD").status, 202);
  EXPECT_EQ(rig.call("DELETE", kSet + "/extensions/old").status, 204);
  EXPECT_EQ(rig.call("PATCH", kSet + "/extensions/old", "{}").error(), "404 NotFound");
  EXPECT_THAT(rig.call("GET", kSet).each(array, "name"), ElementsAre("new"));
  EXPECT_THAT(rig.outdated(), ElementsAre("1"));
}

std::string with_at(std::string_view path, std::string_view json, const std::string& document = "") {
  Document body(document);
  body.set_json(path, json);
  return body.json();
}

const std::string kModelDisks = "properties.virtualMachineProfile.storageProfile.dataDisks";
const std::string kDisks = "properties.storageProfile.dataDisks";
const std::string kFirst = kInstances + "/1";

TEST(ScaleSets, AnInstanceThatIsWrittenBackStillFollowsTheModel) {
  ScaleSetRig rig(1);
  const auto define = [&](const char* disks, const std::string& word) {
    const std::string license = with_at("properties.virtualMachineProfile.licenseType", '"' + word + '"');
    rig.finish("PATCH", kSet, with_at("tags.stage", '"' + word + '"', with_at(kModelDisks, disks, license)));
  };
  define(R"([{"lun":0},{"lun":1}])", "old");
  const std::string read = rig.call("GET", kFirst + "?$expand=instanceView").body;
  rig.finish("PUT", kFirst, with_at("properties.protectionPolicy.protectFromScaleIn", "true", read));
  define(R"([{"lun":0,"diskSizeGB":8},{"lun":2}])", "new");
  rig.finish("POST", kSet + "/manualupgrade", R"({"instanceIds":["1"]})");
  const Reply instance = rig.call("GET", kFirst);
  const std::string name = instance.text("name");
  EXPECT_THAT(instance.each(kDisks, "name"), ElementsAre(name + "_disk_0", name + "_disk_2"));
  EXPECT_EQ(instance.json(kDisks + ".0.diskSizeGB"), "8");
  EXPECT_EQ(instance.text("tags.stage") + instance.text("properties.licenseType"), "newnew");
  EXPECT_EQ(instance.json("properties.protectionPolicy"), R"({"protectFromScaleIn":true})");
  EXPECT_THAT(rig.call("GET", kFirst + "/instanceView").each("disks", "name"),
              ElementsAre(name + "_OsDisk_1", name + "_disk_0", name + "_disk_2"));
}

TEST(ScaleSets, AnInstanceKeepsItsOwnDisksBesideThoseOfTheModel) {
  ScaleSetRig rig(1);
  const auto disks = [&] { return rig.call("GET", kFirst).each(kDisks, "name"); };
  rig.finish("PATCH", kSet, with_at(kModelDisks, R"([{"lun":0,"name":"a"}])"));
  rig.finish("PUT", kFirst, with_at(kDisks, R"([{"lun":0,"name":"a"},{"lun":10,"name":"own"}])"));
  rig.finish("PATCH", kSet, with_at(kModelDisks, R"([{"lun":0,"name":"a"},{"lun":2,"name":"b"}])"));
  EXPECT_THAT(disks(), ElementsAre("a", "b", "own"));
  rig.finish("PUT", kFirst, with_at(kDisks + ".0.toBeDetached", "true", rig.call("GET", kFirst).body));
  EXPECT_THAT(disks(), ElementsAre("b", "own"));
  rig.finish("POST", kSet + "/manualupgrade", R"({"instanceIds":["1"]})");
  EXPECT_THAT(disks(), ElementsAre("a", "b", "own"));
  rig.finish("PUT", kFirst, with_at(kDisks, "[]"));
  EXPECT_THAT(disks(), IsEmpty());
}

TEST(ScaleSets, AChangeThatAnInstanceCannotHaveIsRefused) {
  ScaleSetRig rig(1);
  const std::string before = rig.call("GET", kFirst).body;
  const std::string rows[][3] = {
      {"properties.hardwareProfile.vmSize", R"("D8")", "409 PropertyChangeNotAllowed"},
      {"sku.name", R"("D8")", "409 PropertyChangeNotAllowed"},
      {"zones", R"(["2"])", "409 PropertyChangeNotAllowed"},
      {"location", R"("eastus")", "409 PropertyChangeNotAllowed"},
      {"properties.storageProfile.osDisk.diskSizeGB", "64", "501 NotImplemented"},
      {"properties.diagnosticsProfile.bootDiagnostics.enabled", "true", "501 NotImplemented"}};
  for (const auto& [path, value, error] : rows) {
    const Reply refusal = rig.call("PUT", kFirst, with_at(path, value, with_at("tags.a", R"("b")", before)));
    EXPECT_EQ(refusal.error(), error);
    EXPECT_THAT(refusal.text("error.message"), HasSubstr(path));
  }
  EXPECT_EQ(rig.call("GET", kFirst).body, before);
  rig.finish("PUT", kFirst, with_at("location", R"("West US")", before));
}

TEST(ScaleSets, TheirModeAndZonesOutlastABodyThatLeavesThemOut) {
  ScaleSetRig rig(0);
  constexpr const char* kMode = "properties.orchestrationMode";
  EXPECT_EQ(rig.call("PATCH", kSet, with_at(kMode, R"("uniform")")).error(), "409 PropertyChangeNotAllowed");
  rig.finish("DELETE", kSet);
  rig.finish("PUT", kSet,
             R"({"location":"westus","zones":["2"],)"
             R"("properties":{"orchestrationMode":"Uniform","platformFaultDomainCount":5}})");
  rig.finish("PUT", kSet, capacity(1));
  const Reply set = rig.finish("PATCH", kSet, with_at(kMode, "null"));
  EXPECT_EQ(set.text(kMode) + set.json("zones") + set.json("properties.platformFaultDomainCount"), R"(Uniform["2"]5)");
  EXPECT_EQ(rig.call("GET", kFirst).json("zones"), R"(["2"])");
  EXPECT_EQ(rig.call("PUT", kPool, pool_body()).status, 400);
  EXPECT_EQ(rig.call("PUT", kSet, with_at(kMode, R"("Flexible")", kWest)).error(), "409 PropertyChangeNotAllowed");
}

TEST(ScaleSets, TheirExtensionsAreOnTheirInstances) {
  ScaleSetRig rig(1, "[emulate]\npage_size = 1");
  rig.finish("PUT", kSet + "/extensions/Shared", R"({"properties":{"publisher":"p","type":"t"}})");
  rig.finish("PUT", kFirst + "/extensions/own", "{}");
  const Reply shared = rig.call("GET", kFirst + "/extensions/shared?$expand=instanceView");
  EXPECT_EQ(shared.text("id"), kFirst + "/extensions/Shared");
  EXPECT_EQ(shared.text("properties.instanceView.type"), "p.t");
  EXPECT_THAT(rig.call("GET", kFirst).each("resources", "name"), ElementsAre("own", "Shared"));
  EXPECT_THAT(rig.call("GET", kFirst + "/instanceView").each("extensions", "name"), ElementsAre("own", "Shared"));
  const Reply page = rig.call("GET", kFirst + "/extensions");
  EXPECT_THAT(page.each("value", "name"), ElementsAre("own"));
  EXPECT_THAT(rig.call("GET", page.text("nextLink")).each("value", "name"), ElementsAre("Shared"));
  for (const char* method : {"PUT", "PATCH", "DELETE"}) {
    EXPECT_EQ(rig.call(method, kFirst + "/extensions/shared", "{}").error(), "409 OperationNotAllowed");
  }
  EXPECT_EQ(rig.call("GET", kFirst + "/runCommands/shared").status, 404);
  rig.finish("DELETE", kSet + "/extensions/shared");
  EXPECT_EQ(rig.call("GET", kFirst + "/extensions/shared").status, 404);
}

TEST(ScaleSets, TheyAndVmsGetIdsForTheirIdentities) {
  ScaleSetRig rig(0);
  rig.finish("PUT", kVm, kWest);
  Words principals;
  for (const std::string& id : {kSet, kVm}) {
    const Reply made = rig.finish("PATCH", id,
                                  R"({"identity":{"type":"SystemAssigned, UserAssigned",)"
                                  R"("userAssignedIdentities":{"/mine":{}}}})");
    for (const char* member : {"principalId", "tenantId", "userAssignedIdentities./mine.clientId"}) {
      EXPECT_EQ(made.text(std::string("identity.") + member).size(), 36) << member;
    }
    EXPECT_EQ(rig.finish("PUT", id, made.body).json("identity"), made.json("identity"));
    principals.push_back(made.text("identity.principalId"));
    EXPECT_EQ(rig.finish("PATCH", id, R"({"identity":{"type":"UserAssigned"}})").text("identity.principalId"), "");
    EXPECT_EQ(rig.call("PATCH", id, R"({"identity":7})").status, 400);
  }
  EXPECT_NE(principals[0], principals[1]);
}

TEST(ScaleSets, NothingInAGroupThatIsBeingDeletedCanChange) {
  ScaleSetRig rig(1);
  const std::string other_pool = kGroup + "2" + kPool.substr(kGroup.size());
  for (const std::string& id : {kVm, kGroup + "2"}) rig.finish("PUT", id, kWest);
  rig.finish("PUT", kPool, pool_body());
  rig.call("DELETE", kGroup);
  for (const auto& [method, id] : {std::pair{"PATCH", kPool},
                                   {"PATCH", kSet},
                                   {"PATCH", kVm},
                                   {"POST", kFirst + "/start"},
                                   {"POST", kVm + "/start"}}) {
    EXPECT_EQ(rig.call(method, id, "{}").error(), "409 ResourceGroupBeingDeleted") << id;
  }
  EXPECT_EQ(rig.call("PUT", other_pool, pool_body()).error(), "409 ResourceGroupBeingDeleted");
  EXPECT_EQ(rig.call("GET", kFirst).status, 200);
  EXPECT_EQ(rig.call("DELETE", kVm).status, 202);
}

TEST(ScaleSets, ANumberOrBooleanOfAnotherTypeIsRefusedWhereverItIs) {
  ScaleSetRig rig(1);
  rig.finish("PUT", kVm, kWest);
  const std::string rows[][3] = {{"PATCH", kVm, "properties.storageProfile.osDisk.diskSizeGB"},
                                 {"PATCH", kVm, "properties.osProfile.linuxConfiguration.provisionVMAgent"},
                                 {"PUT", kVm + "/extensions/e", "properties.autoUpgradeMinorVersion"},
                                 {"PUT", kVm + "/runCommands/r", "properties.timeoutInSeconds"},
                                 {"PATCH", kSet, "properties.virtualMachineProfile.storageProfile.osDisk.diskSizeGB"},
                                 {"PUT", kSet + "/extensions/e", "properties.enableAutomaticUpgrade"},
                                 {"PUT", kFirst, "properties.protectionPolicy.protectFromScaleIn"}};
  for (const auto& [method, id, path] : rows) {
    for (const char* value : {R"("big")", "1.5", "[]", "{}"}) {
      const Reply refusal = rig.call(method, id, with_at(path, value));
      EXPECT_EQ(refusal.error(), "400 InvalidRequestContent") << path << ' ' << value;
      EXPECT_THAT(refusal.text("error.message"), HasSubstr(path.substr(path.rfind('.'))));
    }
    rig.pass(3 * kMinuteMs);
  }
  const Reply vm = rig.finish("PATCH", kVm,
                              R"({"tags":{"lun":"x"},"properties":{"billingProfile":{"maxPrice":"0.5"},)"
                              R"("storageProfile":{"dataDisks":[{"lun":"3"}]}}})");
  EXPECT_EQ(vm.json("properties.billingProfile.maxPrice") + ' ' + vm.json(kDisks + ".0.lun"), "0.5 3");
}

TEST(ScaleSets, TheirInstancesArePagedInTheOrderOfTheirIds) {
  ScaleSetRig rig(12, "[emulate]\npage_size = 5");
  Words ids;
  for (std::string link = kInstances; !link.empty();) {
    const Reply page = rig.call("GET", link);
    for (const std::string& id : page.each("value", "instanceId")) ids.push_back(id);
    rig.call("DELETE", kInstances + '/' + ids.back());
    link = page.text("nextLink");
  }
  EXPECT_THAT(ids, ElementsAre("1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"));
  EXPECT_EQ(rig.call("GET", kInstances + "?$skiptoken=7a").error(), "400 InvalidSkipToken");
  EXPECT_EQ(rig.call("GET", kInstances + "?$filter=name%20eq%201").status, 501);
}

TEST(ScaleSets, WhatAnInstanceHadGoesWithIt) {
  ScaleSetRig rig(0, "[emulate]\noperation_time = \"0s\"\nmax_resources = 5");
  for (int id = 1; id <= 3000; ++id) {
    const std::string instance = kInstances + '/' + std::to_string(id);
    rig.finish("PATCH", kSet, capacity(1));
    rig.finish("POST", instance + "/restart");
    ASSERT_EQ(rig.finish("PUT", instance + "/runCommands/r", "{}").status, 201);
    if (id % 3 == 0) rig.finish("PATCH", kSet, capacity(0));
    if (id % 3 == 1) rig.finish("DELETE", instance);
    if (id % 3 == 2) rig.finish("POST", kSet + "/delete", R"({"instanceIds":["*"]})");
    rig.pass(kMinuteMs);
  }
  rig.finish("PATCH", kSet, capacity(3));
  EXPECT_EQ(rig.call("POST", kSet + "/poweroff").error(), "409 QuotaExceeded");
  EXPECT_THAT(rig.power(), testing::Each("VM running"));
}

// Whatever is taken must be readable afterwards, and whatever is refused must have changed nothing.
TEST(ScaleSets, AWrongTypeAnywhereIsRefusedOrHarmless) {
  ScaleSetRig rig(1);
  const std::string model = "properties.virtualMachineProfile";
  for (const std::string& path : Words{"sku",
                                       "sku.name",
                                       "tags",
                                       "zones",
                                       "plan",
                                       "location",
                                       "properties",
                                       "properties.upgradePolicy",
                                       "properties.upgradePolicy.mode",
                                       "properties.upgradePolicy.rollingUpgradePolicy",
                                       "properties.automaticRepairsPolicy.enabled",
                                       "properties.protectionPolicy",
                                       "properties.protectionPolicy.protectFromScaleIn",
                                       "properties.storageProfile.dataDisks",
                                       model,
                                       model + ".osProfile",
                                       model + ".osProfile.computerName",
                                       model + ".osProfile.computerNamePrefix",
                                       model + ".evictionPolicy",
                                       model + ".storageProfile.osDisk",
                                       model + ".storageProfile.dataDisks",
                                       model + ".extensionProfile.extensions"}) {
    for (const char* value :
         {"7", "\"x\"", "[7]", "[null]", R"([{"name":7}])", R"([{"name":"x","properties":7}])", "{}"}) {
      Document body;
      body.set_json(path, value);
      for (const auto& [method, id] : {std::pair{"PATCH", kSet}, {"PUT", kInstances + "/1"}}) {
        const std::string before = rig.call("GET", id).body;
        if (rig.call(method, id, body.json()).status >= 400) {
          EXPECT_EQ(rig.call("GET", id).body, before) << body.json();
        }
        for (const std::string& read : {kSet, kSet + "/instanceView", kSet + "/extensions", kSet + "/skus",
                                        kInstances + "?$expand=instanceView"}) {
          ASSERT_EQ(rig.call("GET", read).status, 200) << method << ' ' << body.json() << ", then " << read;
        }
        rig.finish("POST", kSet + "/start");
        rig.pass(kMinuteMs);
      }
    }
  }
}

}  // namespace
}  // namespace sluice::emulator
