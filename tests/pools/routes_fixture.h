// The routes as the admin port calls them, with a real ledger and a clock that the test moves.
#pragma once

#include <sqlite3.h>

#include <condition_variable>
#include <deque>
#include <nlohmann/json.hpp>

#include "io/pools/names.h"
#include "io/pools/pool_service.h"
#include "tests/pools/rig.h"

namespace sluice::pools {

using Json = nlohmann::json;

inline const std::string kSet = id_text(kSetId, kScaleSetType);
inline const std::string kPool = id_text(kPoolId, kPoolType);
inline const std::string kView = kPool + "/runtimeViews/latest";
inline const std::string kLease = "/v1/orders/lease";

inline std::string pool_body(const std::string& state = "Running", const std::string& scale_set = kSet) {
  return R"({"location":"westus","tags":{"a":"b"},"properties":{"virtualMachineState":")" + state +
         R"(","elasticityProfile":{"maxReadyCapacity":5,"minReadyCapacity":5},"attachedVirtualMachineScaleSetId":")" +
         scale_set + "\"}}";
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

  // Runs the service until it answers. Returns the JSON body, with the status added as the member "http".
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

  // Makes a call that should be refused, checks that it changed nothing, and returns "Code: message".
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

  // Stops the service and runs SQL on its ledger, as another program might.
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

}  // namespace sluice::pools
