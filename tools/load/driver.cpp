#include "tools/load/driver.h"

#include <sys/prctl.h>

#include <csignal>
#include <random>

#include "io/client/placement.h"
#include "tools/report/progress.h"

namespace sluice::load {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;
constexpr uint64_t kLostAfterNs = kSecondNs;
constexpr uint64_t kSilentForNs = 10 * kSecondNs;
constexpr uint64_t kLongestWaitNs = kSecondNs / 20;

volatile std::sig_atomic_t interrupted = 0;

}  // namespace

Driver::Driver(Traffic& traffic) : traffic_(traffic), workload_(traffic.workload) {
  const Placement placement(workload_.servers);
  std::vector<std::vector<bool>> owned(workload_.servers.size());
  for (uint32_t subscription = 0; owned.size() > 1 && subscription < workload_.keys.subscription_count();
       ++subscription) {
    std::vector<bool>& home = owned[placement.home_of(workload_.keys.subscription_name(subscription))];
    home.resize(workload_.keys.subscription_count());
    home[subscription] = true;
  }
  for (size_t server = 0; server < owned.size(); ++server) {
    if (owned.size() == 1 || !owned[server].empty()) connect_to(server, std::move(owned[server]));
  }
  prctl(PR_SET_TIMERSLACK, 1);  // the default of 50 µs would count as the server's latency
  const struct sigaction stop_once = {{[](int) { interrupted = 1; }}, {}, static_cast<int>(SA_RESETHAND), nullptr};
  sigaction(SIGINT, &stop_once, nullptr);
}

void Driver::connect_to(size_t server, std::vector<bool> owned) {
  const Address address = resolve_address(workload_.servers[server]);
  KeySource& keys = key_sources_.emplace_back(workload_.keys, std::move(owned), std::random_device()());
  for (size_t count = 0; count < workload_.connections; ++count) {
    servers_.push_back(server);
    on_connection(connections_.size(), [&] { connections_.emplace_back(traffic_, address, keys); });
    watched_.push_back({connections_.back().descriptor(), POLLIN, 0});
  }
}

template <class Action>
void Driver::on_connection(size_t index, const Action& action) {
  try {
    action();
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(workload_.servers[servers_[index]] + ": " + error.what());
  }
}

// With --rate, requests are due on a fixed schedule, which slow answers do not delay. Without it, all are due at once.
uint64_t Driver::next_due_ns() const {
  if (workload_.rate == 0) return began_ns_;
  return began_ns_ + checks_sent_ / workload_.rate * kSecondNs +
         checks_sent_ % workload_.rate * kSecondNs / workload_.rate;
}

void Driver::send_due(uint64_t now_ns) {
  const auto is_due = [&] { return checks_sent_ < check_count_ && next_due_ns() <= now_ns; };
  for (size_t visited = 0; visited < connections_.size() && is_due(); ++visited) {
    turn_ = turn_ + 1 == connections_.size() ? 0 : turn_ + 1;
    Connection& connection = connections_[turn_];
    if (!connection.has_room()) continue;
    const uint64_t sent_ns = clock_ns();
    while (connection.has_room() && is_due()) {
      if (connection.queue(workload_.rate == 0 ? sent_ns : next_due_ns(), sent_ns)) checks_sent_ += workload_.batch;
    }
    on_connection(turn_, [&] { connection.flush(); });
  }
}

bool Driver::await_replies(uint64_t wait_ns) {
  for (size_t index = 0; index < watched_.size(); ++index) {
    watched_[index].events = connections_[index].has_output() ? POLLIN | POLLOUT : POLLIN;
  }
  const timespec wait{0, static_cast<long>(workload_.spin ? 0 : std::min(wait_ns, kLongestWaitNs))};
  if (ppoll(watched_.data(), watched_.size(), &wait, nullptr) <= 0) return false;
  for (size_t index = 0; index < watched_.size(); ++index) {
    if (watched_[index].revents == 0) continue;
    on_connection(index, [&] {
      if (watched_[index].revents != POLLOUT) connections_[index].receive();
      connections_[index].flush();
    });
    // Sending on this connection right away keeps the server busy while the other connections are read.
    if (workload_.rate == 0) {
      turn_ = (index == 0 ? connections_.size() : index) - 1;
      send_due(clock_ns());
    }
  }
  return true;
}

void Driver::stop_sending(uint64_t end_ns) {
  if (workload_.rate != 0 && next_due_ns() < end_ns) {
    const double behind_seconds = static_cast<double>(end_ns - next_due_ns()) / kSecondNs;
    const auto behind = static_cast<uint64_t>(behind_seconds * static_cast<double>(workload_.rate));
    traffic_.counts.unsent += std::min(behind, check_count_ - checks_sent_);
  }
  check_count_ = checks_sent_;
}

void Driver::run(uint64_t duration_ns, uint64_t check_count) {
  RunCounts& counts = traffic_.counts;
  const uint64_t earlier_ns = counts.elapsed_ns;
  Progress progress("decisions", 0);
  began_ns_ = clock_ns();
  checks_sent_ = 0;
  check_count_ = check_count;
  uint64_t heard_ns = began_ns_;
  uint64_t lost_when_heard = counts.lost;
  for (uint64_t now_ns = began_ns_;;) {
    if (checks_sent_ < check_count_ && (now_ns - began_ns_ >= duration_ns || interrupted != 0)) {
      stop_sending(began_ns_ + std::min(now_ns - began_ns_, duration_ns));
    }
    bool idle = true;
    for (Connection& connection : connections_) {
      if (workload_.protocol == Protocol::udp) connection.give_up(now_ns - std::min(now_ns, kLostAfterNs));
      idle &= connection.idle();
    }
    if (idle && checks_sent_ >= check_count_) break;
    if (idle && counts.lost == lost_when_heard) heard_ns = now_ns;
    if (now_ns - heard_ns > kSilentForNs && !idle) throw std::runtime_error("no answer has come for ten seconds");

    send_due(now_ns);
    const bool scheduled = checks_sent_ < check_count_ && next_due_ns() > now_ns;
    const bool heard = await_replies(scheduled ? next_due_ns() - std::min(next_due_ns(), clock_ns()) : kNever);
    now_ns = clock_ns();
    if (heard) {
      heard_ns = now_ns;
      lost_when_heard = counts.lost;
      counts.elapsed_ns = earlier_ns + now_ns - began_ns_;
    }
    progress.update(counts.decisions());
  }
  if (counts.decisions() == 0 && counts.lost != 0) throw std::runtime_error("no answer came; is this the native port?");
  // A run with --rate lasts until the next request would have been due, so that the reported rate is not too high.
  counts.elapsed_ns = std::max(counts.elapsed_ns, earlier_ns + next_due_ns() - began_ns_);
}

}  // namespace sluice::load
