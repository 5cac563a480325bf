#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "io/cluster/node.h"
#include "io/cluster/socket_network.h"

namespace sluice::cluster {

// The cluster thread: it runs a Node on real sockets and the real clock.
class NodeThread final : private NodeHost {
 public:
  using Job = std::function<void(Node&)>;

  // The cluster thread calls these, and none may block.
  struct Hooks {
    std::function<void(SharedBytes rules, bool starts_over)> adopt_rules;  // as in NodeHost
    std::function<void(AdminRequest, Respond)> answer_as_leader;           // any thread may respond
    std::function<void(bool leads)> on_lead_changed;
    std::function<void(const Gaps&)> save_gaps;
  };

  // The listener, the group and the clock outlive it. See Node for `own_rules`.
  NodeThread(Identity identity, int listener, WorkerGroup& group, ServerClock& clock, SharedBytes own_rules,
             const SavedCopy& saved, Hooks hooks);
  // The workers' batches that are still under way get no answers.
  ~NodeThread();

  // Any other thread may call these. Jobs run in order, and call() waits for its own.
  void post(Job job) const { inbox_->post(std::move(job)); }
  void call(const Job& job) const;
  // The probe gives Node::why_not_ready(), and may outlive this.
  [[nodiscard]] std::function<std::string()> readiness_probe() const;
  [[nodiscard]] LeadGuard& lead_guard() { return node_.lead_guard; }

 private:
  // What other threads share with this one. A response can come after it has ended, and is then dropped.
  struct Inbox {
    void post(Job job);

    std::mutex mutex;
    const Forwarding* forwarding = nullptr;
    std::vector<Job> jobs;
    std::atomic<bool> has_jobs = false;
    std::atomic<std::chrono::steady_clock::time_point> last_turn = std::chrono::steady_clock::now();
    std::string why_not_ready = "it is starting";
  };

  void run();
  void run_jobs();
  void report();

  [[nodiscard]] ClockReading now() const override { return clock_.now(); }
  void shift_clock(int64_t by_ns) override { clock_.shift(by_ns); }
  [[nodiscard]] uint64_t random_number() override;
  void adopt_rules(SharedBytes rules, bool starts_over) override { hooks_.adopt_rules(std::move(rules), starts_over); }
  void answer_as_leader(AdminRequest request, Respond respond) override;

  Forwarding& forwarding_;
  ServerClock& clock_;
  const Hooks hooks_;
  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  SocketNetwork network_;
  Node node_;
  bool leads_ = false;
  Gaps saved_gaps_;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace sluice::cluster
