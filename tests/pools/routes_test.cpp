// The routes as the admin port calls them, with a real ledger and a clock that the test moves.
#include <sqlite3.h>

#include <condition_variable>
#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>

#include "io/pools/names.h"
#include "io/pools/pool_service.h"
#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

const std::string kSet = id_text(kSetId, kScaleSetType);
const std::string kPool = id_text(kPoolId, kPoolType);
const std::string kView = kPool + "/runtimeViews/latest";
const std::string kLease = "/v1/orders/lease";

std::string pool_body(const std::string& state = "Running", const std::string& scale_set = kSet) {
  return R"({"location":"westus","tags":{"a":"b"},"properties":{"virtualMachineState":")" + state +
         R"(","elasticityProfile":{"maxReadyCapacity":5,"minReadyCapacity":5},"attachedVirtualMachineScaleSetId":")" +
         scale_set + "\"}}";
}

std::string elasticity(const std::string& members) {
  return R"({"properties":{"elasticityProfile":{)" + members + "}}}";
}

class PoolRoutes : public testing::Test {
 protected:
  using Pending = std::shared_ptr<std::optional<AdminResponse>>;

  void restart() {
    service_.reset();
    const auto post = [this](std::function<void()> job) {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(std::move(job));
      posted_.notify_one();
    };
    service_.emplace(PoolService::Options{.state_dir = folder_.path}, post, nullptr);
  }

  Pending send(const AdminRequest& request) {
    if (!service_) restart();
    Pending pending = std::make_shared<Pending::element_type>();
    service_->handle(
        request, [pending](AdminResponse response) { *pending = std::move(response); }, now_ms_);
    return pending;
  }

  // The body, with the status as one more member.
  Json await(const Pending& pending) {
    for (service_->tick(now_ms_); !*pending; service_->tick(now_ms_)) {
      std::unique_lock lock(mutex_);
      if (!posted_.wait_for(lock, std::chrono::seconds(60), [&] { return !jobs_.empty(); })) {
        throw std::runtime_error("no answer");
      }
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
    Json body = Json::parse(pending->value_or(AdminResponse{}).body);
    body["http"] = pending->value_or(AdminResponse{}).status;
    return body;
  }

  Json call(const char* method, const std::string& path, const std::string& body = "") {
    return await(send({method, path, body}));
  }

  Json ok(const char* method, const std::string& path, const std::string& body = "") {
    Json answer = call(method, path, body);
    EXPECT_FALSE(answer.contains("error")) << answer;
    return answer;
  }

  // "Code: message", once it is seen that nothing has changed.
  std::string refusal(const char* method, const std::string& path, const std::string& body = "") {
    const auto everything = [&] { return call("GET", "/v1/pools").dump() + call("GET", kSet).dump(); };
    const std::string before = everything();
    Json answer = call(method, path, body);
    EXPECT_EQ(everything(), before);
    if (!answer.contains("error")) return answer.dump();
    return answer["error"]["code"].get<std::string>() + ": " + answer["error"]["message"].get<std::string>();
  }

  void make_scale_set() {
    ok("POST", "/subscriptions/sub/providers/Microsoft.StandbyPool/register");
    ok("PUT", kSet, R"({"location":"West US","sku":{"name":"D2","capacity":0},"zones":["1"]})");
  }

  void make_pool() {
    make_scale_set();
    ok("PUT", kPool, pool_body());
  }

  void succeed(const Json& orders) {
    for (const Json& order : orders) {
      ok("POST", "/v1/orders/" + order["id"].get<std::string>() + "/result", R"({"ok":true,"details":{"port":80}})");
    }
  }

  Json lease_all() { return ok("POST", kLease, R"({"max":100})")["orders"]; }

  // As another program would, while the server is stopped.
  void alter_ledger(const std::string& sql) {
    service_.reset();
    sqlite3* database = nullptr;
    sqlite3_open(folder_.ledger().c_str(), &database);
    EXPECT_EQ(sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr), SQLITE_OK) << sqlite3_errmsg(database);
    sqlite3_close(database);
  }

  uint64_t now_ms_ = 1'700'000'000'000;
  TemporaryFolder folder_;
  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> jobs_;
  std::optional<PoolService> service_;
};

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
  alter_ledger("PRAGMA user_version = 2");
  EXPECT_THAT([&] { restart(); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr("run a newer Sluice")));
  alter_ledger("PRAGMA user_version = 1; DELETE FROM scale_sets");
  EXPECT_EQ(call("GET", kPool)["error"]["code"], "LedgerDamaged");
  service_.reset();
  std::ofstream(folder_.ledger()) << "not a database";
  EXPECT_EQ(call("GET", kPool)["http"], 503);
  EXPECT_EQ(std::filesystem::file_size(folder_.ledger()), 14) << "it is left alone";
}

// Never write this file again: it stands for the ledgers that users have.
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

}  // namespace
}  // namespace sluice::pools
