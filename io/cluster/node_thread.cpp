#include "io/cluster/node_thread.h"

#include <pthread.h>

#include <future>

#include "tables/random_seed.h"

namespace sluice::cluster {

void NodeThread::Inbox::post(Job job) {
  const std::lock_guard lock(mutex);
  if (forwarding == nullptr) return;
  jobs.push_back(std::move(job));
  has_jobs = true;
  forwarding->wake();
}

NodeThread::NodeThread(Identity identity, int listener, WorkerGroup& group, ServerClock& clock, SharedBytes own_rules,
                       const SavedCopy& saved, Hooks hooks)
    : forwarding_(*group.forwarding),
      clock_(clock),
      hooks_(std::move(hooks)),
      network_(listener, forwarding_.wake_descriptor()),
      node_(std::move(identity), *this, network_, group, std::move(own_rules), saved),
      saved_gaps_(saved.gaps) {
  inbox_->forwarding = &forwarding_;
  thread_ = std::thread([this] { run(); });
}

NodeThread::~NodeThread() {
  post([this](Node&) { is_stopping_ = true; });
  thread_.join();
  const std::lock_guard lock(inbox_->mutex);
  inbox_->forwarding = nullptr;
  inbox_->jobs.clear();
}

void NodeThread::call(const Job& job) const {
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> has_run = done->get_future();
  post([&job, done](Node& node) {
    job(node);
    done->set_value();
  });
  has_run.wait();
}

std::function<std::string()> NodeThread::readiness_probe() const {
  return [inbox = inbox_]() -> std::string {
    if (std::chrono::steady_clock::now() - inbox->last_turn.load() >= std::chrono::milliseconds(kStuckAfterMs)) {
      return "the cluster thread has been stuck for a second; the state folder may be stalled";
    }
    const std::lock_guard lock(inbox->mutex);
    return inbox->why_not_ready;
  };
}

void NodeThread::run() {
  pthread_setname_np(pthread_self(), "sluice-cluster");
  while (!is_stopping_) {
    network_.wait(forwarding_.begin_sleep() ? node_.sleep_ms() : 0);
    forwarding_.end_sleep();
    node_.begin_turn();
    network_.deliver(node_.events());
    if (inbox_->has_jobs) run_jobs();
    node_.end_turn();
    report();
  }
}

void NodeThread::run_jobs() {
  std::vector<Job> jobs;
  {
    const std::lock_guard lock(inbox_->mutex);
    jobs.swap(inbox_->jobs);
    inbox_->has_jobs = false;
  }
  for (const Job& job : jobs) job(node_);
}

// Only this thread writes the cause, so it can compare without the lock.
void NodeThread::report() {
  inbox_->last_turn.store(std::chrono::steady_clock::now(), std::memory_order_relaxed);
  if (const bool leads = node_.role() == Role::leading; std::exchange(leads_, leads) != leads) {
    hooks_.on_lead_changed(leads);
  }
  if (const Gaps& gaps = node_.gaps(); gaps != saved_gaps_ && gaps.latest().resumed_ns != 0) {
    hooks_.save_gaps(saved_gaps_ = gaps);
  }
  std::string cause = node_.why_not_ready();
  if (cause == inbox_->why_not_ready) return;
  const std::lock_guard lock(inbox_->mutex);
  inbox_->why_not_ready = std::move(cause);
}

uint64_t NodeThread::random_number() { return random_seed(); }

void NodeThread::answer_as_leader(AdminRequest request, Respond respond) {
  hooks_.answer_as_leader(std::move(request), [inbox = inbox_, respond = std::move(respond)](AdminResponse response) {
    inbox->post([respond, response = std::move(response)](Node&) mutable { respond(std::move(response)); });
  });
}

}  // namespace sluice::cluster
