#include "tests/emulator/rig.h"

namespace sluice::emulator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// "updating starting"
std::string states_of(Rig& rig, const std::string& vm = kVm) {
  std::string states;
  for (const std::string& code : rig.call("GET", vm + "/instanceView").each("statuses", "code")) {
    states += (states.empty() ? "" : " ") + code.substr(code.find('/') + 1);
  }
  return states;
}

TEST(Operations, EndWhenTheirTimeIsUp) {
  Rig rig("[emulate]\noperation_time = \"25s\"");
  const Reply created = rig.call("PUT", kVm + "?api-version=2022-08-01", kWest);
  EXPECT_EQ(created.status, 201);
  EXPECT_EQ(created.text("properties.provisioningState"), "Creating");
  EXPECT_THAT(std::string(created.operation()),
              testing::MatchesRegex(kOrigin + kCompute + "/locations/westus/operations/.{36}.api-version=2022-08-01"));
  EXPECT_EQ(created.header("Retry-After"), "10");
  rig.pass(24'999);
  const Reply polled = rig.call("GET", created.operation());
  EXPECT_EQ(polled.text("status"), "InProgress");
  EXPECT_EQ(polled.header("Retry-After"), "1");
  rig.pass(1);
  EXPECT_EQ(rig.call("GET", created.operation()).text("status"), "Succeeded");
  EXPECT_EQ(rig.call("GET", created.operation()).text("endTime"), "2027-01-15T08:00:25.0000000+00:00");
  EXPECT_EQ(rig.call("GET", kVm).text("properties.provisioningState"), "Succeeded");
}

TEST(Operations, GiveTheirResultAtTheLocation) {
  Rig rig;
  rig.finish("PUT", kVm, kWest);
  const Reply started = rig.call("POST", kVm + "/runCommand", R"({"commandId":"RunShellScript"})");
  EXPECT_EQ(rig.call("GET", started.header("Location")).status, 202);
  rig.pass(kOperationMs);
  const Reply result = rig.call("GET", started.header("Location"));
  EXPECT_EQ(result.text("value.0.code"), "ProvisioningState/succeeded");
  EXPECT_EQ(rig.call("GET", started.operation()).json("properties.output"), result.json(""));

  std::string elsewhere(started.operation());
  EXPECT_EQ(rig.call("GET", elsewhere.replace(elsewhere.find("/sub/"), 5, "/other/")).error(), "404 NotFound");
}

TEST(Operations, AreBounded) {
  Rig rig("[emulate]\nmax_operations = 3");
  const Reply first = rig.call("PUT", kVm, kWest);
  const Reply second = rig.call("PATCH", kVm);
  rig.call("PATCH", kVm);
  EXPECT_EQ(rig.call("DELETE", kVm).error(), "503 ServerBusy");
  rig.pass(kOperationMs);
  EXPECT_EQ(rig.call("GET", first.operation()).status, 200);
  rig.finish("PATCH", kVm);
  EXPECT_EQ(rig.call("GET", first.operation()).error(), "404 NotFound");
  EXPECT_EQ(rig.call("GET", second.operation()).status, 200);
}

TEST(Groups, KeepTheirSpellingAndTheirLocation) {
  Rig rig;
  const std::string group = "/subscriptions/Any%20text%C3%A9/resourcegroups/MyGroup";
  EXPECT_EQ(rig.call("HEAD", group).status, 404);
  EXPECT_EQ(rig.call("PUT", group, R"({"location":"East US"})").status, 201);
  EXPECT_EQ(rig.call("PUT", group, kWest).error(), "409 InvalidResourceGroupLocation");
  EXPECT_EQ(rig.call("PATCH", group, R"({"tags":{"n":1}})").json("tags"), R"({"n":"1"})");
  const std::string vms =
      "/subscriptions/any%20TEXT%C3%A9/resourceGroups/MYGROUP/providers/microsoft.compute/virtualmachines";
  const Reply created = rig.finish("PUT", vms + "/MyVm", kWest);
  EXPECT_EQ(rig.call("GET", created.operation()).text("status"), "Succeeded");
  EXPECT_EQ(rig.call("PUT", vms + "/MYVM", kWest).text("id"),
            "/subscriptions/Any texté/resourceGroups/MyGroup/providers/Microsoft.Compute/virtualMachines/MyVm");
  EXPECT_THAT(rig.call("GET", "/subscriptions/sub/resourcegroups").each("value", "name"), ElementsAre("group"));
}

TEST(Groups, TakeWhatIsInThemAlong) {
  Rig rig;
  const std::string neighbour = kGroup + "-2/providers/Microsoft.Compute/virtualMachines/other";
  for (const std::string& id : {kVm, kVm + "/extensions/x", kGroup + "-2", neighbour}) rig.finish("PUT", id, kWest);
  const Reply deleting = rig.call("DELETE", kGroup);
  EXPECT_EQ(rig.call("GET", deleting.header("Location")).status, 202);
  EXPECT_EQ(rig.call("GET", kGroup).text("properties.provisioningState"), "Deleting");
  EXPECT_EQ(rig.call("PUT", kVm + "2", kWest).error(), "409 ResourceGroupBeingDeleted");
  rig.pass(kOperationMs);
  EXPECT_EQ(rig.call("GET", deleting.header("Location")).status, 200);
  for (const std::string& id : {kGroup, kVms, kVm}) EXPECT_EQ(rig.call("GET", id).error(), "404 ResourceGroupNotFound");
  EXPECT_THAT(rig.call("GET", kCompute + "/virtualMachines").each("value", "name"), ElementsAre("other"));
  for (const std::string& id : {kGroup, kVm}) rig.finish("PUT", id, kWest);
  EXPECT_EQ(rig.call("GET", kVm + "/extensions/x").error(), "404 NotFound");
}

TEST(Providers, ComputeStartsRegistered) {
  Rig rig;
  EXPECT_EQ(rig.call("GET", kCompute).text("registrationState"), "Registered");
  EXPECT_THAT(rig.call("GET", "/subscriptions/sub/providers").each("value", "namespace"),
              testing::Contains("Microsoft.Compute"));
  EXPECT_EQ(rig.call("POST", kCompute + "/unregister").text("registrationState"), "Unregistered");
  EXPECT_EQ(rig.call("PUT", kVm, kWest).error(), "409 MissingSubscriptionRegistration");
  EXPECT_EQ(rig.call("POST", kCompute + "/register").text("registrationState"), "Registered");
  EXPECT_EQ(rig.call("PUT", kVm, kWest).status, 201);
  EXPECT_EQ(rig.call("POST", "/subscriptions/sub/providers/No.Such/register").error(), "404 InvalidResourceNamespace");
}

TEST(Vms, LoseADiskThatIsMarkedToBeDetached) {
  Rig rig;
  rig.finish("PUT", kVm, kWest);
  rig.finish("PATCH", kVm,
             R"({"properties":{"storageProfile":{"dataDisks":)"
             R"([{"lun":0,"toBeDetached":true},{"lun":1,"toBeDetached":false}]}}})");
  EXPECT_THAT(rig.call("GET", kVm).each("properties.storageProfile.dataDisks", "name"), ElementsAre("vm_disk_1"));
}

TEST(Vms, APatchMergesButReplacesTags) {
  Rig rig;
  const Reply created = rig.finish("PUT", kVm, R"({"location":"westus","tags":{"a":"1"},"properties":{
    "licenseType":"None","userData":"dXNlcg==","hardwareProfile":{"vmSize":"small"},"priority":"Spot"}})");
  const Reply patched = rig.finish(
      "PATCH", kVm,
      R"({"tags":{"b":"2"},"properties":{"licenseType":null,"vmId":"mine","hardwareProfile":{"vmSize":"big"}}})");
  EXPECT_EQ(patched.json("tags"), R"({"b":"2"})");
  EXPECT_EQ(patched.text("properties.hardwareProfile.vmSize"), "big");
  EXPECT_EQ(patched.text("properties.priority"), "Spot");
  EXPECT_EQ(patched.text("properties.vmId"), created.text("properties.vmId"));
  EXPECT_THAT(patched.body, Not(testing::ContainsRegex("licenseType|userData")));
  EXPECT_EQ(rig.finish("PUT", kVm, kWest).json("tags"), "");
  EXPECT_EQ(rig.call("GET", kVm + "?%24expand=userData").text("properties.userData"), "dXNlcg==");
}

TEST(Vms, HavePowerStates) {
  Rig rig;
  rig.call("PUT", kVm, kWest);
  EXPECT_EQ(states_of(rig), "creating starting");
  rig.pass(kOperationMs);
  for (const auto& [action, during, after] : {std::tuple{"/powerOff", "stopping", "stopped"},
                                              {"/restart", "starting", "running"},
                                              {"/deallocate?hibernate=true", "deallocating", "deallocated Hibernated"},
                                              {"/start", "starting", "running"},
                                              {"/start", "running", "running"},
                                              {"/simulateEviction", "deallocating", "deallocated"},
                                              {"/redeploy", "deallocated", "deallocated"}}) {
    rig.call("POST", kVm + action);
    EXPECT_EQ(states_of(rig), std::string("updating ") + during) << action;
    rig.pass(kOperationMs);
    EXPECT_EQ(states_of(rig), std::string("succeeded ") + after) << action;
  }
  rig.pass(600'000);
  for (const char* action : {"/restart", "/powerOff", "/runCommand", "/assessPatches"}) {
    EXPECT_EQ(rig.call("POST", kVm + action, R"({"commandId":"x"})").error(), "409 OperationNotAllowed") << action;
  }
  EXPECT_EQ(rig.call("PUT", kVm + "/extensions/x", kWest).error(), "409 OperationNotAllowed");
  rig.finish("POST", kVm + "/generalize");
  EXPECT_EQ(states_of(rig), "succeeded generalized deallocated");
  EXPECT_EQ(rig.call("POST", kVm + "/start").error(), "409 OperationNotAllowed");

  rig.finish("PATCH", kVm, R"({"properties":{"evictionPolicy":"Delete"}})");
  rig.finish("POST", kVm + "/simulateEviction");
  EXPECT_EQ(rig.call("GET", kVm).error(), "404 ResourceNotFound");
}

TEST(Vms, TheLastOfOverlappingOperationsWins) {
  Rig rig;
  rig.finish("PUT", kVm, kWest);
  std::vector<Reply> replies;
  for (const char* action : {"/deallocate", "/start", "/reapply"}) {
    replies.push_back(rig.call("POST", kVm + action));
    rig.pass(kOperationMs / 3);
  }
  for (const char* states : {"updating starting", "updating running", "succeeded running"}) {
    EXPECT_EQ(states_of(rig), states);
    rig.pass(kOperationMs / 3);
  }
  for (const Reply& reply : replies) EXPECT_EQ(rig.call("GET", reply.operation()).text("status"), "Succeeded");
}

TEST(Vms, ADeletionIsFinalAndSparesTheNextOfItsName) {
  Rig rig;
  EXPECT_EQ(rig.call("DELETE", kVm).status, 204);
  rig.finish("PUT", kVm, kWest);
  EXPECT_EQ(rig.call("DELETE", kVm).status, 202);
  EXPECT_EQ(rig.call("PUT", kVm, kWest).error(), "409 OperationNotAllowed");
  EXPECT_EQ(rig.call("POST", kVm + "/start").error(), "409 OperationNotAllowed");
  rig.pass(kOperationMs - 1);
  EXPECT_EQ(rig.call("DELETE", kVm).status, 202);
  rig.pass(1);
  EXPECT_EQ(rig.finish("PUT", kVm, kWest).status, 201);
  EXPECT_EQ(states_of(rig), "succeeded running");
}

TEST(Vms, ShowTheirExtensionsAndLimitTheirRunCommands) {
  Rig rig;
  rig.finish("PUT", kVm, kWest);
  rig.finish("PUT", kVm + "/extensions/Script", R"({"properties":{"publisher":"P","type":"T"}})");
  const Reply vm = rig.call("GET", kVm + "?$expand=instanceView");
  EXPECT_EQ(vm.text("resources.0.type"), "Microsoft.Compute/virtualMachines/extensions");
  EXPECT_EQ(vm.text("properties.instanceView.extensions.0.type"), "P.T");
  rig.finish("DELETE", kVm + "/extensions/script");
  EXPECT_EQ(rig.finish("PUT", kVm, vm.body).json("resources"), "");
  for (int number = 0; number < 25; ++number) {
    rig.pass(15'000);
    rig.finish("PUT", kVm + "/runCommands/" + std::to_string(number), kWest);
  }
  EXPECT_EQ(rig.call("PUT", kVm + "/runCommands/more", kWest).error(), "400 BadRequest");
  EXPECT_EQ(rig.call("GET", kVm + "/runCommands").each("value", "name").size(), 25);
}

TEST(Lists, NeitherSkipNorRepeatWhenTheyChangeBetweenPages) {
  Rig rig("[emulate]\npage_size = 2");
  for (const char* name : {"/a", "/B", "/c", "/d"}) rig.finish("PUT", kVms + name, kWest);
  rig.finish("PUT", kVms + "/B/extensions/x", kWest);
  rig.finish("PUT", kVms + "/east", R"({"location":"eastus"})");
  const Reply first = rig.call("GET", kCompute + "/locations/westus/virtualMachines?api-version=1&statusOnly=true");
  EXPECT_THAT(first.each("value", "name"), ElementsAre("a", "B"));
  for (const char* name : {"/a", "/b"}) rig.finish("DELETE", kVms + name);
  const Reply second = rig.call("GET", first.text("nextLink"));
  EXPECT_THAT(second.each("value", "name"), ElementsAre("c", "d"));
  EXPECT_THAT(second.body, HasSubstr("PowerState/running"));
  EXPECT_EQ(second.json("nextLink"), "");
}

TEST(BadInput, GetsAnErrorAndChangesNothing) {
  Rig rig("azure_catalogue = false\n[emulate]\nmax_resources = 2");
  rig.finish("PUT", kVm, kWest);
  const std::string before = rig.call("GET", kVms).body;
  const auto with = [](const std::string& properties) {
    return R"({"location":"westus","properties":)" + properties + '}';
  };
  const std::string rows[][4] = {
      {"PUT", kVm, "{", "400 InvalidRequestContent"},
      {"PUT", kVm, "[]", "400 InvalidRequestContent"},
      {"PUT", kVm, "{\"location\":\"\xff\"}", "400 InvalidRequestContent"},
      {"PUT", kVm, with(std::string(100'000, '[')), "400 InvalidRequestContent"},
      {"PUT", kVm, with("1e999"), "400 InvalidRequestContent"},
      {"PUT", kVm, "", "400 LocationRequired"},
      {"PUT", kVm, R"({"location":7})", "400 InvalidRequestContent"},
      {"PUT", kVm, R"({"location":"a/b\r\n"})", "400 LocationNotAvailableForResourceType"},
      {"PATCH", kVm, R"({"location":"eastus"})", "409 InvalidResourceLocation"},
      {"PATCH", kVm, R"({"tags":["a"]})", "400 InvalidRequestContent"},
      {"PATCH", kVm, R"({"tags":{"a":")" + std::string(257, 'x') + "\"}}", "400 InvalidTag"},
      {"PATCH", kVm, with("[]"), "400 InvalidRequestContent"},
      {"PATCH", kVm, with(R"({"osProfile":{"computerName":1}})"), "400 InvalidRequestContent"},
      {"PATCH", kVm, with(R"({"storageProfile":{"dataDisks":[7]}})"), "400 InvalidRequestContent"},
      {"PATCH", kVm, with(R"({"x":")" + std::string(600'000, 'x') + "\"}"), "413 RequestEntityTooLarge"},
      {"PUT", kVm + "/extensions/x", with(R"({"publisher":{}})"), "400 InvalidRequestContent"},
      {"POST", kVm + "/runCommand", "{}", "400 InvalidParameter"},
      {"PUT", kVm + "2", kWest, "409 QuotaExceeded"},
      {"PUT", kVm + "%3Cb%3E", kWest, "400 InvalidParameter"},
      {"PUT", kVm + std::string(63, 'x'), kWest, "400 InvalidParameter"},
      {"PUT", kGroup + '.', kWest, "400 InvalidResourceGroup"},
      {"PUT", kVm + "%2Fextensions%2Fx", kWest, "400 InvalidResourceId"},
      {"GET", kVm + "%0D%0A", "", "400 InvalidResourceId"},
      {"GET", kVm + "%FF", "", "400 InvalidResourceId"},
      {"GET", kVm + std::string(9000, 'x'), "", "414 RequestUriTooLong"},
      {"GET", kVms + "?$skiptoken=zz", "", "400 InvalidSkipToken"},
      {"GET", kVms + "?$top=-1", "", "400 InvalidParameter"},
      {"GET", kVms + "?$filter=x", "", "501 NotImplemented"},
      {"PATCH", kVm + "2", "{}", "404 ResourceNotFound"},
      {"DELETE", kVm + "2/extensions/x", "", "404 ResourceNotFound"},
      {"PATCH", kVm, with(R"({"virtualMachineScaleSet":{"id":"/web"}})"), "501 NotImplemented"},
      {"PATCH", kVm, with(R"({"userData":5})"), "400 InvalidRequestContent"},
      {"POST", kVm, "", "501 NotImplemented"},
      {"POST", kVm + "/attachDetachDataDisks", "", "501 NotImplemented"},
      {"GET", kGroup + "/providers/Microsoft.Compute/disks", "", "501 NotImplemented"},
      {"GET", "/subscriptions", "", "501 NotImplemented"},
      {"GET", "/", "", "404 NotFound"},
  };
  for (const auto& [method, target, body, error] : rows) {
    EXPECT_EQ(rig.call(method, target, body).error(), error) << target.substr(0, 200) << ' ' << body.substr(0, 200);
  }
  EXPECT_EQ(rig.call("DELETE", kVm, "", "").error(), "401 AuthenticationFailed");
  EXPECT_EQ(rig.call("GET", kVms).body, before);
}

}  // namespace
}  // namespace sluice::emulator
