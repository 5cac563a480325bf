#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <random>

#include "io/base/contain.h"
#include "io/cluster/node.h"
#include "io/state/history_file.h"
#include "io/worker/borrowed_shards.h"
#include "io/worker/dispatcher.h"
#include "tests/cluster/sim_network.h"

namespace sluice::test {

inline constexpr uint64_t kSimCapacity = 1'000'000;
inline constexpr uint64_t kSimStartNs = 1'800'000'000'000'000'000;

// Nothing refills while a test runs. Each edition has another capacity, and the odd ones have one more policy.
inline Configuration sim_configuration(uint8_t edition) {
  const Limit limit{100, static_cast<uint32_t>(kSimCapacity + edition)};
  Configuration configuration;
  configuration.limits.policies = {
      {.name = "tenant", .period_ms = 86'400'000, .resource = limit, .subscription = limit},
      {.name = "everyone", .subscription = Limit{.quota = kSimCapacity}, .window = Window::year},
      {.name = "jobs", .subscription = Limit{.concurrent = 2}, .hold_ms = 3'600'000},
      {.name = "brief", .period_ms = 1'000, .refill = Refill::smooth, .subscription = Limit{50, 50}},
  };
  if (edition % 2 == 1) configuration.limits.policies.push_back({.name = "extra", .subscription = limit});
  return configuration;
}

// What a node keeps through a restart, if it is given the same one again.
struct SimDisk {
  SimDisk(uint32_t shard_count, uint64_t bucket_count, uint64_t seed) : history(seed) {
    for (uint32_t shard = 0; shard < shard_count; ++shard) {
      std::vector<Line>& memory =
          memories.emplace_back(BucketTable::bytes_for(bucket_count / shard_count) / sizeof(Line));
      tables.push_back(BucketTable::create(std::as_writable_bytes(std::span(memory)), bucket_count / shard_count));
    }
  }

  [[nodiscard]] std::map<uint64_t, uint64_t> entries() const {
    std::map<uint64_t, uint64_t> all;
    for (const BucketTable& table : tables) {
      for (const Line& line : table.lines()) {
        for (unsigned index = 0; index < kSlotsPerLine; ++index) {
          if (line.keys[index] != 0) all[line.keys[index]] = line.states[index];
        }
      }
    }
    return all;
  }

  std::deque<std::vector<Line>> memories;
  std::vector<BucketTable> tables;
  LimitHistory history;
  cluster::Gaps gaps;
};

// A real Node and real dispatchers on one thread. This plays the control thread and the clients' connections.
class SimNode final : private cluster::NodeHost, private Recipient {
 public:
  using OnAnswers = std::function<void(std::span<const Answer>)>;

  SimNode(const std::string& its_address, SimWires& wires, std::shared_ptr<SimDisk> its_disk, const uint64_t& now_ms,
          int64_t clock_error_ms, uint64_t seed)
      : address(its_address),
        disk(std::move(its_disk)),
        sockets(wires, its_address),
        now_ms_(now_ms),
        random_(seed),
        shift_ns_(clock_error_ms * 1'000'000),
        rules_(std::make_unique<Rules>(sim_configuration(0), disk->history, now().server_ns / kNsPerMs)),
        group_(disk->tables, {.is_in_cluster = true}, *rules_) {
    disk->history = rules_->policies.history();
    for (uint32_t worker = 0; worker < group_.size(); ++worker) dispatchers_.emplace_back(group_, worker);
    const uint64_t saved_ns = disk->entries().empty() ? 0 : disk->tables[0].header().clock_ns;
    saved_ns == 0 ? clear_tables() : disk->gaps.add({saved_ns, now().server_ns});
    node = std::make_unique<cluster::Node>(cluster::Identity{id, address, "test", "token"},
                                           static_cast<NodeHost&>(*this), sockets, group_, published(0, *rules_),
                                           cluster::SavedCopy{saved_ns, disk->gaps});
  }

  // The threads take their turns in any order, and some miss one.
  void step() {
    for (int turn = 0; turn < 3; ++turn) {
      if (random_() % 4 != 0) step_cluster_thread();
      for (uint32_t worker = 0; worker < group_.size(); ++worker) {
        if (random_() % 4 != 0) step_worker(worker);
      }
    }
    if (random_() % 4 == 0) step_control_thread();
  }

  // The names must outlive the answer.
  void ask(std::vector<Check> checks, OnAnswers on_answers) {
    unread_.push_back({std::move(checks), std::move(on_answers)});
  }
  [[nodiscard]] bool is_idle() const { return unread_.empty() && under_way_.empty(); }
  [[nodiscard]] bool leads() const { return node->role() == cluster::Role::leading; }
  [[nodiscard]] bool is_ready() const { return node->why_not_ready().empty(); }
  [[nodiscard]] const Rules& rules() const { return *rules_; }
  [[nodiscard]] bool is_any_shard_noting_changes() {
    const BorrowedShards shards(group_);
    return std::ranges::any_of(shards.all(), &Shard::is_noting_changes);
  }

  // Returns false if it does not lead, or is busy with other rules.
  bool reload(uint8_t edition) {
    const cluster::LeadGuard::Hold lead(node->lead_guard);
    if (!lead || old_rules_ || !adoptions_.empty()) return false;
    const auto survey = [&](LimitSurvey& taken) {
      for (const BorrowedShards shards(group_); Shard* const shard : shards.all())
        shard->run_survey(taken, now().server_ns);
    };
    auto rules = std::make_unique<Rules>(sim_configuration(edition), disk->history, now().server_ns / kNsPerMs, survey);
    node->publish_rules(published(edition, *rules));
    put_in_force(std::move(rules));
    return true;
  }

  void start_pass() {
    for (Dispatcher& dispatcher : dispatchers_) dispatcher.shards().start_pass(now().server_ns / kNsPerMs);
  }

  const std::string address;
  const std::shared_ptr<SimDisk> disk;
  SimWires::Sockets sockets;

 private:
  struct Request {
    std::vector<Check> checks;
    OnAnswers on_answers;
  };

  static cluster::SharedBytes published(uint8_t edition, const Rules& rules) {
    return std::make_shared<std::string>(static_cast<char>(edition) + history_as_bytes(rules.policies.history()));
  }

  void step_cluster_thread() {
    node->begin_turn();
    sockets.deliver(node->events());
    for (const auto& job : std::exchange(jobs_, {})) job();
    node->end_turn();
    if (node->gaps().latest().resumed_ns != 0) disk->gaps = node->gaps();
  }

  void step_worker(uint32_t worker) {
    Dispatcher& dispatcher = dispatchers_[worker];
    dispatcher.begin_turn(now(), group_.wakeup(worker).take());
    for (Batch* batch = nullptr; !unread_.empty() && (batch = dispatcher.batch()) != nullptr; unread_.pop_front()) {
      const std::vector<Check>& checks = unread_.front().checks;
      const auto first_check = static_cast<uint32_t>(batch->checks().size());
      for (const Check& check : checks) batch->add(check);
      batch->add(ReplySlot{.first_check = first_check, .check_count = static_cast<uint32_t>(checks.size())});
      under_way_[++request_count_] = std::move(unread_.front().on_answers);
      dispatcher.address(*this, request_count_);
    }
    dispatcher.launch();
    if (dispatcher.shards().in_pass()) dispatcher.shards().do_pass_slice(now().server_ns);
  }

  void deliver(std::span<const ReplySlot> replies, const Batch& batch, uint64_t number) override {
    under_way_.extract(number).mapped()(batch.answers().subspan(replies[0].first_check, replies[0].check_count));
  }

  void step_control_thread() {
    if (!group_.reload.is_done()) return;
    old_rules_.reset();
    if (adoptions_.empty() || is_slow_to_adopt) return;
    Adoption& adoption = adoptions_.front();
    if (!std::exchange(adoption.has_begun, true)) {
      const std::string_view published = *adoption.rules;
      adoption.error = thrown_by([&] {
        const LimitHistory history = history_from_bytes(published.substr(1));
        put_in_force(std::make_unique<Rules>(sim_configuration(published[0]), history, history.changed_ms()));
      });
      return;
    }
    if (adoption.starts_over) clear_tables();
    jobs_.emplace_back([this, error = adoption.error] { node->on_rules_adopted(error ? cause_of(error) : ""); });
    adoptions_.pop_front();
  }

  void put_in_force(std::unique_ptr<Rules> rules) {
    disk->history = rules->policies.history();
    old_rules_ = std::exchange(rules_, std::move(rules));
    group_.begin_reload(*rules_);
  }

  void clear_tables() {
    for (const BorrowedShards shards(group_); Shard* const shard : shards.all()) shard->clear();
  }

  [[nodiscard]] ClockReading now() const override { return {kSimStartNs + now_ms_ * kNsPerMs + shift_ns_, now_ms_}; }
  void shift_clock(int64_t by_ns) override { shift_ns_ += by_ns; }
  [[nodiscard]] uint64_t random_number() override { return random_(); }
  void adopt_rules(cluster::SharedBytes rules, bool starts_over) override {
    adoptions_.push_back({rules, starts_over});
  }
  void answer_as_leader(AdminRequest request, Respond respond) override {
    ++admin_request_count;
    jobs_.emplace_back([this, request, respond] {
      respond({leads() ? 200 : cluster::kMisdirected, address + request.body});
    });
  }

  struct Adoption {
    cluster::SharedBytes rules;
    bool starts_over;
    bool has_begun = false;
    std::exception_ptr error = nullptr;
  };

  const uint64_t& now_ms_;
  std::mt19937_64 random_;
  int64_t shift_ns_;
  std::unique_ptr<Rules> rules_;
  std::unique_ptr<Rules> old_rules_;
  WorkerGroup group_;
  std::deque<Dispatcher> dispatchers_;
  std::deque<Request> unread_;
  std::map<uint64_t, OnAnswers> under_way_;
  uint64_t request_count_ = 0;
  std::deque<Adoption> adoptions_;
  std::vector<std::function<void()>> jobs_;  // for the cluster thread

 public:
  const uint64_t id = random_() | 1;
  std::unique_ptr<cluster::Node> node;
  cluster::NodeFacts facts{.has_tenants = true};
  uint64_t admin_request_count = 0;  // that reached its host
  bool is_hung = false;
  bool is_slow_to_adopt = false;
};

}  // namespace sluice::test
