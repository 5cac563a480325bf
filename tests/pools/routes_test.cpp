// What the routes answer, and what a restart keeps of it.
#include <fstream>

#include "tests/pools/routes_fixture.h"

namespace sluice::pools {
namespace {

using testing::HasSubstr;

std::string elasticity(const std::string& members) {
  return R"({"properties":{"elasticityProfile":{)" + members + "}}}";
}

TEST_F(PoolRoutes, AnIncompatibleScaleSetIsRefusedOnAttachingAndOnEditing) {
  const std::array<std::string, 3> faults[] = {
      {"AutoscaleNotSupported", "Running", R"({"autoscaleEnabled":true})"},
      {"FaultDomainCountNotSupported", "Running", R"({"platformFaultDomainCount":2})"},
      {"UniformOrchestrationNotSupported", "Running", R"({"orchestrationMode":"Uniform"})"},
      {"EphemeralDiskNotSupported", "Deallocated",
       R"({"virtualMachineProfile":{"storageProfile":{"osDisk":{"diffDiskSettings":{"option":"Local"}}}}})"},
      {"HibernationNotEnabled", "Hibernated", R"({"additionalCapabilities":{"hibernationEnabled":false}})"},
  };
  make_scale_set();
  for (const auto& [code, state, properties] : faults) {
    ok("PUT", kSet, R"({"location":"westus","properties":)" + properties + "}");
    EXPECT_THAT(refusal("PUT", kPool, pool_body(state)), testing::StartsWith(code));
    ok("PUT", kSet, R"({"location":"westus","properties":{"additionalCapabilities":{"hibernationEnabled":true}}})");
    ok("PUT", kPool, pool_body(state));
    EXPECT_THAT(refusal("PATCH", kSet, R"({"sku":{"capacity":3},"properties":)" + properties + "}"),
                testing::StartsWith(code));
    ok("DELETE", kPool);
  }
}

TEST_F(PoolRoutes, EachRefusalHasItsCodeAndNamesTheField) {
  ok("PUT", kSet, R"({"location":"westus"})");
  EXPECT_THAT(refusal("PUT", kPool, pool_body()), HasSubstr("MissingSubscriptionRegistration"));
  EXPECT_THAT(refusal("PATCH", kSet, R"({"location":"East US"})"), HasSubstr("LocationCannotChange"));
  make_pool();
  const std::string pools = id_text({"sub", "group", ""}, kPoolType);
  const std::array<std::string, 4> faults[] = {
      {"PATCH", kPool, R"({"location":"East US"})", "RegionMismatch"},
      {"PATCH", kSet, R"({"location":"East US"})", "RegionMismatch"},
      {"PUT", kPool, pool_body("Running", id_text({"other", "group", "web"}, kScaleSetType)), "SubscriptionMismatch"},
      {"PUT", kPool, pool_body("Running", kSet + "2"), "ScaleSetNotFound"},
      {"PUT", kPool, pool_body("Running", "web"), "properties.attachedVirtualMachineScaleSetId must be like"},
      {"PUT", kPool, pool_body("Asleep"), "properties.virtualMachineState must be one of"},
      {"PUT", pools + "second", pool_body(), "ScaleSetAlreadyHasPool"},
      {"PUT", pools + "ab", pool_body(), "InvalidPoolName"},
      {"PUT", pools + "a_b", pool_body(), "InvalidPoolName"},
      {"PUT", pools + std::string(25, 'a'), pool_body(), "InvalidPoolName"},
      {"PATCH", kPool, elasticity(R"("minReadyCapacity":6)"), "MinAboveMax"},
      {"PATCH", kPool, elasticity(R"("maxReadyCapacity":10001)"), "MaxReadyCapacityTooLarge"},
      {"PATCH", kPool, elasticity(R"("maxReadyCapacity":-1)"), "elasticityProfile.maxReadyCapacity must be a whole"},
      {"PATCH", kPool, elasticity(R"("postProvisioningDelay":"30")"), "postProvisioningDelay must be an ISO 8601"},
      {"PATCH", kPool, "{", "the body is not JSON"},
      {"PATCH", kSet, R"({"sku":{"capacity":1e30}})", "CapacityTooLarge"},
      {"PATCH", kSet, R"({"zones":["1",1]})", "zones repeats 1"},
      {"PATCH", kSet, R"({"a":)" + std::string(10'000, '[') + std::string(10'000, ']') + "}", "levels deep"},
      {"POST", kSet + "/claim", R"({"zone":"9"})", "InvalidZone"},
      {"POST", kSet + "/claim", R"({"waitSeconds":"long"})", "waitSeconds must be a number"},
      {"DELETE", kSet + "/virtualMachines/web-1", "", "InstanceNotFound"},
      {"DELETE", kPool + "/standbyVirtualMachines/web-99", "", "MachineNotFound"},
      {"POST", kLease, R"({"max":0})", "max must be from 1"},
      {"POST", kLease, R"({"scaleSet":"other"})", "ScaleSetNotFound"},
      {"POST", "/v1/orders/1-1/result", R"({"ok":true})", "OrderNotFound"},
      {"POST", "/v1/orders/x/renew", "", "OrderNotFound"},
      {"POST", kPool, "", "MethodNotAllowed"},
  };
  for (const auto& [method, path, body, cause] : faults) {
    EXPECT_THAT(refusal(method.c_str(), path, body), HasSubstr(cause));
  }
  ok("PATCH", kPool, elasticity(R"("maxReadyCapacity":10000)"));
}

TEST_F(PoolRoutes, ZeroIsAValueInAPatchAndAnEmptyTargetIsWarnedOf) {
  make_pool();
  succeed(lease_all());
  Json pool = ok("PATCH", kPool, elasticity(R"("minReadyCapacity":0)"));
  EXPECT_EQ(pool["properties"]["elasticityProfile"].dump(), R"({"maxReadyCapacity":5,"minReadyCapacity":0})");
  EXPECT_EQ(pool["tags"]["a"], "b");
  EXPECT_FALSE(pool["properties"].contains("warning"));
  pool = ok("PATCH", kPool, elasticity(R"("maxReadyCapacity":0)"));
  EXPECT_THAT(pool["properties"]["warning"].dump(), HasSubstr("target is 0"));
  const Json orders = lease_all();
  EXPECT_EQ(orders.size(), 5);
  for (const Json& order : orders) EXPECT_EQ(order["action"], "delete");
}

TEST_F(PoolRoutes, TheRuntimeViewCountsStatesAndGivesTheProvisionersReason) {
  make_pool();
  ok("PATCH", kPool, elasticity(R"("postProvisioningDelay":"PT30S")"));
  succeed(ok("POST", kLease, R"({"max":2})")["orders"]);
  EXPECT_EQ(ok("GET", kView)["properties"]["ready"], 0);
  now_ms_ += 30'000;
  lease_all();
  ok("POST", "/v1/orders/3-1/result", R"({"ok":false,"reason":"no \"write\" permission"})");
  Json view = ok("GET", kView)["properties"];
  EXPECT_EQ(view["ready"], 2);
  EXPECT_EQ(view["status"]["code"], "HealthState/degraded");
  EXPECT_EQ(view["status"]["message"], "create of web-3 failed: no \"write\" permission");
  EXPECT_EQ(view["instanceCountSummary"][0]["zone"], 1);
  const std::string counts = view["instanceCountSummary"][0]["instanceCountsByState"].dump();
  for (const char* count : {R"(2,"state":"Running")", R"(2,"state":"Creating")", R"(1,"state":"Deleting")"}) {
    EXPECT_THAT(counts, HasSubstr(count));
  }
}

TEST_F(PoolRoutes, AClaimAndALeaseWaitUntilTheyAreServedOrTheirTimeIsUp) {
  make_scale_set();
  const Pending lease = send({"POST", kLease, R"({"waitSeconds":30})"});
  const Pending served = send({"POST", kSet + "/claim", R"({"waitSeconds":30})"});
  const Json orders = await(lease)["orders"];
  EXPECT_FALSE(served->has_value());
  succeed(orders);
  EXPECT_EQ(await(served)["details"]["port"], 80);

  const Pending unserved = send({"POST", kSet + "/claim", R"({"waitSeconds":30})"});
  now_ms_ += 30'000;
  EXPECT_EQ(await(unserved)["state"], "Creating");
}

TEST_F(PoolRoutes, LeasesAndKeysOutliveARestart) {
  make_pool();
  const Json claimed = await(send({"POST", kSet + "/claim", "", "job-1"}));
  const Json orders = lease_all();
  now_ms_ += 59'999;
  restart();
  EXPECT_EQ(await(send({"POST", kSet + "/claim", "", "job-1"})), claimed);
  EXPECT_EQ(lease_all().size(), 0);
  now_ms_ += 1;
  EXPECT_EQ(lease_all(), orders);
}

TEST_F(PoolRoutes, AMachinesNameIsNotUsedAgainOnceItsScaleSetIsForgotten) {
  make_scale_set();
  EXPECT_EQ(ok("POST", kSet + "/claim")["machine"], "web-1");
  ok("DELETE", kSet);
  now_ms_ += kRememberMs;
  EXPECT_EQ(call("POST", kLease, R"({"scaleSet":"web"})")["error"]["code"], "ScaleSetNotFound");
  restart();
  make_scale_set();
  EXPECT_EQ(ok("POST", kSet + "/claim")["machine"], "web-2");
}

TEST_F(PoolRoutes, AnAnswerWaitsForTheLedgerAndTheCallerDoesNot) {
  make_pool();
  sqlite3* blocker = nullptr;
  sqlite3_open(folder_.ledger().c_str(), &blocker);
  ASSERT_EQ(sqlite3_exec(blocker, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr), SQLITE_OK);
  const Pending claim = send({"POST", kSet + "/claim"});
  service_->tick(now_ms_);
  EXPECT_FALSE(claim->has_value());
  sqlite3_close(blocker);
  EXPECT_EQ(await(claim)["http"], 200);
}

TEST_F(PoolRoutes, ANewerLedgerIsRefusedAndADamagedOneTurnsPoolsOff) {
  make_pool();
  alter_ledger("PRAGMA user_version = 4");
  EXPECT_THAT([&] { restart(); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr("run a newer Sluice")));
  alter_ledger("PRAGMA user_version = 3; DELETE FROM scale_sets");
  EXPECT_EQ(call("GET", kPool)["error"]["code"], "LedgerDamaged");
  service_.reset();
  std::ofstream(folder_.ledger()) << "not a database";
  EXPECT_EQ(call("GET", kPool)["http"], 503);
  EXPECT_EQ(std::filesystem::file_size(folder_.ledger()), 14) << "it is left alone";
}

TEST_F(PoolRoutes, DamageThatAFailedWriteUncoversTurnsPoolsOff) {
  make_pool();
  sqlite3* database = nullptr;
  sqlite3_open(folder_.ledger().c_str(), &database);
  const char* const damage = R"(DELETE FROM scale_sets;
      CREATE TRIGGER fails BEFORE INSERT ON machines BEGIN SELECT RAISE(ABORT, 'no'); END)";
  EXPECT_EQ(sqlite3_exec(database, damage, nullptr, nullptr, nullptr), SQLITE_OK) << sqlite3_errmsg(database);
  sqlite3_close(database);
  EXPECT_EQ(call("POST", kSet + "/claim")["error"]["code"], "LedgerDamaged");
  EXPECT_EQ(call("GET", kPool)["error"]["code"], "LedgerDamaged");
}

TEST_F(PoolRoutes, SavedTextThatIsNoLongerJsonIsDamage) {
  const std::pair<const char*, const char*> faults[] = {
      {"UPDATE scale_sets SET document = '{'", "scale set 1 has a document that is not JSON"},
      {"UPDATE scale_sets SET model = 'a'", "scale set 1 has a model that is not JSON"},
      {"UPDATE scale_sets SET pool_document = '{'", "scale set 1 has a pool's document that is not JSON"},
      {"UPDATE machines SET details = 'a'", "machine 1 has a details field that is not JSON"},
      {"UPDATE machines SET details = '7' || char(0) || '7'", "machine 1 has a details field that is not JSON"},
      {"UPDATE machines SET details = CAST(x'22F0' AS TEXT)", "machine 1 has a details field that is not JSON"},
      {"UPDATE machines SET details = printf('%.1000000c', '[')", "machine 1 has a details field that is not JSON"},
  };
  for (const auto& [damage, cause] : faults) {
    service_.reset();
    std::filesystem::copy_file(SLUICE_SOURCE_DIR "/tests/pools/ledger-v1.db", folder_.ledger(),
                               std::filesystem::copy_options::overwrite_existing);
    alter_ledger(damage);
    Json error = call("GET", kPool)["error"];
    EXPECT_EQ(error["code"], "LedgerDamaged");
    EXPECT_THAT(error["message"].get<std::string>(), HasSubstr(cause));
  }
}

// Bodies are read by one library and saved text is checked by another, so the second must take all that the first
// writes.
TEST_F(PoolRoutes, AnyDetailsThatWereAcceptedSurviveARestart) {
  const std::string values[] = {
      "[1.7976931348623157e308,-1.7976931348623157e308,1e308,4.9e-324,2.2250738585072014e-308]",
      "[0e999,1e-999,-0.0,18446744073709551615,-9223372036854775808,123456789012345678901234]",
      R"(["\u0000\u001f\u007f\ud83d\ude00\uffff\udbff\udfff",{"":null}])",
      std::string(63, '[') + std::string(63, ']'),
      R"("text")",
      "7",
      "false"};
  make_pool();
  for (const std::string& details : values) {
    const std::string order = lease_all().at(0)["id"];
    ok("POST", "/v1/orders/" + order + "/result", R"({"ok":true,"details":)" + details + "}");
    restart();
    EXPECT_EQ(await(send({"POST", kSet + "/claim"}))["details"], Json::parse(details)) << details;
    ok("PATCH", kPool, R"({"properties":{"elasticityProfile":{"maxReadyCapacity":1,"minReadyCapacity":1}}})");
    now_ms_ += kLeaseMs;
  }
}

// Never regenerate ledger-v1.db: it represents the ledgers that users already have.
TEST_F(PoolRoutes, OpensALedgerOfVersionOne) {
  std::filesystem::copy_file(SLUICE_SOURCE_DIR "/tests/pools/ledger-v1.db", folder_.ledger());
  Json view = ok("GET", kView)["properties"];
  EXPECT_EQ(view["target"], 3);
  EXPECT_EQ(view["ready"], 2);
  EXPECT_EQ(view["warm"], 1);
  Json instance = await(send({"POST", kSet + "/claim", "", "job-1"}));
  EXPECT_EQ(instance["name"], "web-1");
  EXPECT_EQ(instance["details"]["address"], "192.0.2.1");
  EXPECT_EQ(lease_all().size(), 0);
  now_ms_ += 60'000;
  Json order = lease_all().at(0);
  EXPECT_EQ(order["machine"], "web-4");
  EXPECT_EQ(order["model"]["image"], "v1");
}

// Nor these two. They hold a claimed machine whose start is leased, and which a late deallocate may have stopped.
TEST_F(PoolRoutes, OpensALedgerOfVersionTwo) {
  std::filesystem::copy_file(SLUICE_SOURCE_DIR "/tests/pools/ledger-v2.db", folder_.ledger());
  std::filesystem::copy_file(SLUICE_SOURCE_DIR "/tests/pools/ledger-v2.receipt", folder_.path + "/pools.receipt");
  Json instance = await(send({"POST", kSet + "/claim", "", "job-1"}));
  EXPECT_EQ(instance["name"], "web-1");
  EXPECT_EQ(instance["details"]["address"], "192.0.2.1");
  EXPECT_EQ(call("POST", "/v1/orders/1-3/renew", R"({"holder":"first"})")["error"]["code"], "LeaseLost");
  ok("POST", "/v1/orders/1-3/renew", R"({"holder":"second"})");
  ok("POST", "/v1/orders/1-3/result", R"({"ok":true})");
  Json order = lease_all().at(0);
  EXPECT_EQ(order["id"], "1-4");
  EXPECT_EQ(order["action"], "start");
  EXPECT_EQ(order["model"]["image"], "v1");
  restart();
  ok("POST", "/v1/orders/1-4/result", R"({"ok":true})");
  EXPECT_EQ(ok("GET", kSet + "/virtualMachines/web-1")["state"], "Running");
}

// Nor these. Their pool has every setting, a claim, an hour of history, and a rollout under way.
TEST_F(PoolRoutes, OpensALedgerOfVersionThree) {
  std::filesystem::copy_file(SLUICE_SOURCE_DIR "/tests/pools/ledger-v3.db", folder_.ledger());
  std::filesystem::copy_file(SLUICE_SOURCE_DIR "/tests/pools/ledger-v3.receipt", folder_.path + "/pools.receipt");
  EXPECT_EQ(await(send({"POST", kSet + "/claim", "", "job-1"}))["details"]["address"], "192.0.2.1");
  Json view = ok("GET", kView)["properties"];
  EXPECT_EQ(view["rollout"]["state"], "Rolling");
  EXPECT_EQ(view["rollout"]["oldReady"], 3);
  EXPECT_EQ(view["schedule"]["next"]["keep"], 4);
  EXPECT_THAT(view["prediction"]["forecastInfo"], HasSubstr(R"("HoursOfWeekLearned":1,)"));
  EXPECT_EQ(ok("GET", kPool + "/events")["value"].at(0)["message"], "the pool was created");
  EXPECT_EQ(ok("GET", kPool + "/waits")["count"], 1);
  ok("POST", kPool + "/rollback");
  EXPECT_EQ(ok("GET", kSet)["properties"]["virtualMachineProfile"]["image"], "v1");
}

TEST_F(PoolRoutes, OnlySoManyChangesWaitForALedgerThatIsStuck) {
  make_pool();
  sqlite3* blocker = nullptr;
  sqlite3_open(folder_.ledger().c_str(), &blocker);
  ASSERT_EQ(sqlite3_exec(blocker, "BEGIN IMMEDIATE", nullptr, nullptr, nullptr), SQLITE_OK);
  Pending last;
  for (int count = 0; count < 2000; ++count) last = send({"POST", kSet + "/claim"});
  EXPECT_EQ(call("POST", kSet + "/claim")["error"]["code"], "TooManyPending");
  sqlite3_close(blocker);
  EXPECT_EQ(await(last)["http"], 200);
  EXPECT_EQ(ok("POST", kSet + "/claim")["instanceId"], "2001");
}

}  // namespace
}  // namespace sluice::pools
