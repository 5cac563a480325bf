#include "tests/journal/rig.h"

namespace sluice {

std::vector<std::string> texts_named(const std::string& name, const std::string& json) {
  const std::string start = '"' + name + "\":\"";
  std::vector<std::string> texts;
  for (size_t at = json.find(start); at != std::string::npos; at = json.find(start, at)) {
    at += start.size();
    texts.push_back(json.substr(at, json.find('"', at) - at));
  }
  return texts;
}

std::string outcome_of(const AdminResponse& response) {
  const std::optional<AdminError> error = read_admin_error(response.body);
  return std::to_string(response.status) + (error ? " " + error->code : "");
}

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Journals::SetUp() {
  SKIP_WITHOUT_ETCD();
  etcd_ = std::make_unique<EtcdCluster>(EtcdCluster::Settings{.election_ms = 100});
  client_ = std::make_unique<etcd::Client>(etcd_->options());
  relay_ = std::make_unique<Relay>(etcd_->url());
}

std::unique_ptr<const Rules> Journals::rules_with_seed(uint64_t seed) {
  Configuration configuration;
  configuration.limits = {.policies = {{.name = "rate", .subscription = Limit{1, 10}}},
                          .plans = {{"pro", {{.policy = "rate", .subscription = Limit{1, 100}}}}}};
  return std::make_unique<const Rules>(configuration, LimitHistory(seed), 0);
}

std::string Journals::folder(const std::string& name) {
  std::filesystem::create_directory(etcd_->file(name));
  return etcd_->file(name);
}

Node& Journals::start(const Start& how) {
  Node& node = nodes_.emplace_back();
  node.rules = rules_with_seed(nodes_.size());
  node.services.emplace(
      SharedServices::Options{how.is_relayed ? etcd::Options{{relay_->url()}} : etcd_->options(),
                              "test",
                              {how.folder.empty() ? "" : folder(how.folder), how.simulates_machines},
                              tuning_},
      node.table,
      TenantHost{[&node]() -> const Rules& { return *node.rules; },
                 [&node](std::span<const Task>, const TaskVisitor&) { ++node.bucket_calls; }, [] {}},
      [this](std::function<void()> job) {
        const std::lock_guard lock(mutex_);
        jobs_.push_back(std::move(job));
        posted_.notify_one();
      },
      [&node](std::span<const Check>, std::span<Answer>) { ++node.bucket_calls; });
  const auto has_pools = [&] { return outcome_of(call(node, "GET", "/v1/pools")) != "503 CatchingUp"; };
  if (how.awaits_loading) run_until([&] { return node->is_loaded() && has_pools(); });
  return node;
}

uint64_t Journals::new_lease() {
  wipe("leader");
  return client_->commit({.puts = {{etcd::leader_key_of("test"), "1"}}}, 30s).value();
}

void Journals::lead(Node& node) {
  node->set_lease(new_lease());
  run_until([&] { return node->takes_changes(); });
}

void Journals::run_until(const std::function<bool()>& condition) {
  for (const auto deadline = std::chrono::steady_clock::now() + 120s; !condition();) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("the condition never held");
    std::unique_lock lock(mutex_);
    posted_.wait_for(lock, 10ms, [&] { return !jobs_.empty(); });
    const std::vector<std::function<void()>> jobs = std::exchange(jobs_, {});
    lock.unlock();
    for (const std::function<void()>& job : jobs) job();
    for (Node& node : nodes_) {
      if (node.services) node->tick(now_ms_);
    }
  }
}

Journals::Pending Journals::send(Node& node, const AdminRequest& request) {
  Pending pending = std::make_shared<Pending::element_type>();
  node->handle(
      request, [pending](AdminResponse response) { *pending = std::move(response); }, now_ms_);
  return pending;
}

AdminResponse Journals::await(const Pending& pending) {
  run_until([&] { return pending->has_value(); });
  return pending->value();
}

AdminResponse Journals::call(Node& node, const char* method, const std::string& path, const std::string& body) {
  return await(send(node, {method, path, body}));
}

std::string Journals::ok(Node& node, const char* method, const std::string& path, const std::string& body) {
  const AdminResponse response = call(node, method, path, body);
  EXPECT_LT(response.status, 300) << method << " " << path << ": " << response.body;
  return response.body;
}

void Journals::make_pool(Node& node, int size) {
  const std::string count = std::to_string(size);
  ok(node, "POST", kRegister);
  ok(node, "PUT", kSet, R"({"location":"westus","zones":["1","2"]})");
  ok(node, "PUT", kPool,
     R"({"location":"westus","properties":{"virtualMachineState":"Running","attachedVirtualMachineScaleSetId":")" +
         kSet + R"(","elasticityProfile":{"maxReadyCapacity":)" + count + R"(,"minReadyCapacity":)" + count + "}}}");
}

void Journals::provision(Node& node) {
  for (const std::string& order : texts_named("id", ok(node, "POST", "/v1/orders/lease", R"({"max":100})")))
    ok(node, "POST", "/v1/orders/" + order + "/result", R"({"ok":true,"details":{"port":80}})");
}

std::string Journals::claim(Node& node, const std::string& key) {
  const AdminResponse response = await(send(node, {"POST", kSet + "/claim", "", key}));
  return response.status == 200 ? texts_named("machine", response.body).at(0) : outcome_of(response);
}

std::vector<std::string> Journals::instances(Node& node) {
  return texts_named("machine", call(node, "GET", kSet + "/virtualMachines").body);
}

void Journals::restore(const std::string& prefix, const etcd::Listing& backup) {
  etcd::Transaction transaction;
  for (const etcd::Entry& entry : backup.entries) transaction.puts.push_back({entry.key, entry.value});
  for (const etcd::Entry& entry : stored(prefix).entries) {
    if (std::ranges::count(backup.entries, entry.key, &etcd::Entry::key) == 0)
      transaction.deletes.push_back({entry.key});
  }
  client_->commit(transaction, 30s);
}

}  // namespace sluice
