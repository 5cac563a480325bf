#include "io/server/drain.h"

#include <algorithm>

#include "io/base/log.h"

namespace sluice {
namespace {

using std::chrono::milliseconds;

// Time for a load balancer to see /readyz fail. All three count from the start of the drain.
constexpr milliseconds kGrace{2'000};
constexpr milliseconds kOverdueAfter{4'000};
constexpr milliseconds kLimit{5'000};

// Clients that wait in a passed socket are served only once this server has gone, so it makes haste.
milliseconds grace_for(const DecisionPorts& ports) {
  const auto is_passed = [](const DecisionPort& port) {
    return port.listeners.has_passed_stream() || port.listeners.has_passed_datagrams();
  };
  return std::any_of(ports.begin(), ports.end(), is_passed) ? milliseconds(0) : kGrace;
}

}  // namespace

Drain::Drain(WorkerThreads& workers, const DecisionPorts& ports, AdminServer* admin, const Listeners& admin_port)
    : workers_(workers), admin_(admin), admin_port_(admin_port), grace_(grace_for(ports)) {
  if (admin_ != nullptr) admin_->announce_stop();
}

bool Drain::advance() {
  const Clock::duration elapsed = Clock::now() - began_;
  if (!are_workers_done_ && advance_workers(elapsed)) {
    are_workers_done_ = true;
    if (admin_ != nullptr) admin_->drain(admin_port_.has_passed_stream());
  }
  if (are_workers_done_ && (admin_ == nullptr || admin_->is_drained())) return true;
  if (elapsed < kLimit) return false;
  log_warning("some clients have not finished within 5 seconds, and are cut off");
  return true;
}

bool Drain::advance_workers(Clock::duration elapsed) {
  if (stage_ == StopStage::grace) {
    if (elapsed < grace_ && workers_.drain(stage_)) return false;
    workers_.close_ports();
    stage_ = StopStage::closing;
  }
  if (elapsed >= kOverdueAfter) stage_ = StopStage::overdue;
  return !workers_.drain(stage_);
}

}  // namespace sluice
