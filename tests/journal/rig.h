// Several nodes' pools and tenants on one real etcd. The test's thread is the control thread of them all.
#pragma once

#include <gmock/gmock.h>

#include <condition_variable>
#include <list>
#include <optional>

#include "io/etcd/membership.h"
#include "io/server/shared_services.h"
#include "tests/journal/relay.h"
#include "tests/support/etcd_cluster.h"

namespace sluice {

using namespace std::chrono_literals;
using testing::HasSubstr;

inline const std::string kGroup = "/subscriptions/sub/resourceGroups/group/providers/";
inline const std::string kSet = kGroup + "Microsoft.Compute/virtualMachineScaleSets/web";
inline const std::string kPool = kGroup + "Microsoft.StandbyPool/standbyVirtualMachinePools/spare";
inline const std::string kRegister = "/subscriptions/sub/providers/Microsoft.StandbyPool/register";
inline const std::string kPrefix = etcd::prefix_of("test");

// The values of every member of this name that is text.
std::vector<std::string> texts_named(const std::string& name, const std::string& json);
// "200", or else the status and the code: "503 LeaseNotHeld".
std::string outcome_of(const AdminResponse& response);
std::string contents_of(const std::string& path);

struct Node {
  std::unique_ptr<const Rules> rules;
  TenantTable table;
  uint64_t bucket_calls = 0;  // of for_each_task and Decide
  std::optional<SharedServices> services;

  SharedServices* operator->() { return &services.value(); }
  // As a worker finds it.
  [[nodiscard]] Tenant find(const std::string& name, bool ignore_case = false) const {
    return table.find(rules->policies.hash_subscription(name, ignore_case), ignore_case);
  }
  [[nodiscard]] bool blocks(const std::string& name) const { return find(name).is_blocked(); }
};

class Journals : public testing::Test {
 protected:
  using Pending = std::shared_ptr<std::optional<AdminResponse>>;
  struct Start {
    std::string folder = {};  // its name; if empty, there is no --state
    bool simulates_machines = false;
    bool is_relayed = false;
    bool awaits_loading = true;
  };

  void SetUp() override;

  static std::unique_ptr<const Rules> rules_with_seed(uint64_t seed);
  // Creates it if need be.
  std::string folder(const std::string& name);
  Node& start(const Start& how);
  Node& start() { return start({}); }
  static void stop(Node& node) { node.services.reset(); }

  // Makes the leader key anew, and returns its create revision. No node is told.
  uint64_t new_lease();
  void lead(Node& node);

  // Runs the nodes until the condition holds. Throws if that takes far too long.
  void run_until(const std::function<bool()>& condition);
  Pending send(Node& node, const AdminRequest& request);
  AdminResponse await(const Pending& pending);
  AdminResponse call(Node& node, const char* method, const std::string& path, const std::string& body = "");
  // Returns the body, and expects success.
  std::string ok(Node& node, const char* method, const std::string& path, const std::string& body = "");

  AdminResponse block(Node& node, const std::string& name) {
    return call(node, "PUT", "/v1/tenants/" + name, R"({"blocked":true})");
  }
  // A pool of this size, whose machines are not yet made.
  void make_pool(Node& node, int size);
  void provision(Node& node);
  // Returns the machine's name.
  std::string claim(Node& node, const std::string& key = "");
  std::vector<std::string> instances(Node& node);

  etcd::Listing stored(const std::string& prefix = "") {
    return client_->get(etcd::with_prefix(kPrefix + prefix), 30s);
  }
  void put(const std::string& key, const std::string& value) { client_->commit({.puts = {{key, value}}}, 30s); }
  void wipe(const std::string& prefix) { client_->commit({.deletes = {etcd::with_prefix(kPrefix + prefix)}}, 30s); }
  // Puts the keys with that prefix back as they were, at one stroke.
  void restore(const std::string& prefix, const etcd::Listing& backup);

  journal::Tuning tuning_{.seed_grace = 0ms};
  uint64_t now_ms_ = 1'700'000'000'000;
  std::unique_ptr<EtcdCluster> etcd_;
  std::unique_ptr<etcd::Client> client_;
  std::unique_ptr<Relay> relay_;

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<std::function<void()>> jobs_;
  std::list<Node> nodes_;
};

}  // namespace sluice
