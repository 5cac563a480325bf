#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "io/server/mailbox.h"
#include "io/server/networks.h"
#include "tables/rules.h"

namespace sluice {

struct WorkerSettings {
  uint64_t time_scale = 1;
  uint64_t max_connections = 16'384;  // over all workers
  AllowedNetworks allowed_networks = {};
  std::vector<std::string> allowed_hosts = {};
};

// All that the workers share.
class Crew {
 public:
  Crew(uint32_t worker_count, WorkerSettings worker_settings, const Rules& rules)
      : settings(std::move(worker_settings)), rules_(&rules) {
    for (uint32_t index = 0; index < worker_count; ++index) mailboxes_.emplace_back(worker_count);
  }

  [[nodiscard]] uint32_t size() const { return mailboxes_.size(); }
  [[nodiscard]] Mailbox& mailbox(uint32_t worker) { return mailboxes_[worker]; }
  void ring_all() {
    for (Mailbox& each : mailboxes_) each.ring();
  }

  // A task points into the rules that made it, so the rules change only when no batch is under way anywhere: each
  // worker stops starting batches, and reports once its own are answered; after the last report, all switch.
  // The control thread begins this, one change at a time. The old rules may go once change_is_done().
  void begin_change(const Rules& rules) {
    unswitched_count_ = size();
    undrained_count_ = size();
    rules_ = &rules;
    ring_all();
  }
  [[nodiscard]] bool change_is_done() const { return unswitched_count_ == 0; }
  void await_change() const {
    while (const uint32_t count = unswitched_count_) unswitched_count_.wait(count);
  }

  // The workers' side of it.
  [[nodiscard]] const Rules& latest_rules() const { return *rules_; }
  void report_drained() {
    if (--undrained_count_ == 0) ring_all();
  }
  [[nodiscard]] bool all_are_drained() const { return undrained_count_ == 0; }
  void report_switched() {
    if (--unswitched_count_ == 0) unswitched_count_.notify_one();
  }

  const WorkerSettings settings;
  alignas(64) std::atomic<uint64_t> connection_count = 0;

 private:
  alignas(64) std::deque<Mailbox> mailboxes_;
  std::atomic<const Rules*> rules_;
  std::atomic<uint32_t> undrained_count_ = 0;
  std::atomic<uint32_t> unswitched_count_ = 0;
};

}  // namespace sluice
