// Why a pool is degraded.
#include <algorithm>

#include "engine/pools/fleet.h"
#include "engine/pools/unanswered_probes.h"

namespace sluice::pools {
namespace {

// A throttled queue is checked every few seconds for as long as a provisioner has room for its orders.
constexpr uint64_t kThrottleMemoryMs = 30'000;

uint64_t since_ms(const FleetState& state, uint64_t at_ms) { return state.now_ms() - std::min(state.now_ms(), at_ms); }

// Since when some queue of the set has had orders waiting without a break, or else now.
uint64_t waiting_since_ms(const FleetState& state, const ScaleSet& set) {
  uint64_t earliest_ms = state.now_ms();
  for (const OrderQueue& queue : set.queues) {
    if (!queue.waiting.empty()) earliest_ms = std::min(earliest_ms, queue.waiting_since_ms);
  }
  return earliest_ms;
}

std::string nobody_polls(const FleetState& state, const ScaleSet& set) {
  if (since_ms(state, std::max(waiting_since_ms(state, set), state.polls_of(set).any_ms)) < kPatienceMs) return "";
  return "orders wait, and no provisioner has polled for " + std::to_string(kPatienceMs / 1000) +
         " s or more; is `sluice pool provision` running?";
}

std::string throttle_holds(const FleetState& state, const ScaleSet& set) {
  for (size_t kind = 0; kind < set.queues.size(); ++kind) {
    const OrderQueue& queue = set.queues[kind];
    if (queue.refused_ms == 0 || since_ms(state, queue.refused_ms) > kThrottleMemoryMs) continue;
    if (queue.refused_ms - queue.refused_since_ms < kPatienceMs) continue;
    return "the throttle has held orders for " + std::to_string(kPatienceMs / 1000) + " s or more: policy " +
           std::string(policy_of(static_cast<OrderQueueKind>(kind))) +
           " has too few tokens; raise its limit, or turn paceOrders off";
  }
  return "";
}

std::string nobody_probes(const FleetState& state, const ScaleSet& set) {
  if (!set.has_pool || !set.pool.health.wants_probes() || state.are_probes_offered(set)) return "";
  if (since_ms(state, state.polls_of(set).any_ms) >= kProbePatienceMs) {
    return "no provisioner has polled for " + std::to_string(kProbePatienceMs / 1000) +
           " s or more, so machines are handed out unchecked; is `sluice pool provision` running?";
  }
  return "the pool wants probes, but no provisioner offers them, so machines are handed out unchecked; run `sluice "
         "pool provision --probes`, or lease with maxProbes";
}

// Such as "create of web-12".
std::string order_text(const ScaleSet& set, const Machine& machine) {
  return std::string(kActionNames[static_cast<size_t>(set.order_of(machine))]) + " of " +
         set.machine_name(machine.serial);
}

std::string orders_overdue(const FleetState& state, const ScaleSet& set) {
  const uint64_t limit_ms = set.pool.health.overdue_ms;
  if (limit_ms == 0) return "";
  const auto limit = [&] { return std::to_string(limit_ms / 1000) + " s or more"; };
  // An order from a ledger that kept no such time has 0.
  const auto oldest = set.open_orders.lower_bound({1, 0});
  if (oldest != set.open_orders.end() && since_ms(state, oldest->first) >= limit_ms) {
    const Machine& machine = *state.machine(oldest->second);
    const std::string& holder = machine.health.holder_name;
    return "orders are overdue: the " + order_text(set, machine) + " has had no result for " + limit() +
           (holder.empty() ? "" : ", and was last with " + holder);
  }
  for (const OrderQueue& queue : set.queues) {
    if (queue.waiting.empty()) continue;
    if (since_ms(state, std::max({queue.waiting_since_ms, queue.moved_ms, state.watched_since_ms()})) < limit_ms)
      continue;
    const Machine& machine = *queue.waiting.begin()->second;
    return "orders are overdue: no provisioner has taken the " + order_text(set, machine) + ", or any like it, for " +
           limit();
  }
  return "";
}

}  // namespace

std::string_view kind_of_trouble(std::string_view trouble) {
  constexpr std::pair<std::string_view, std::string_view> kKindsByOpening[] = {
      {"orders wait", "no_provisioner"}, {"no provisioner", "no_provisioner"},   {"orders are stalled", "throttled"},
      {"the throttle", "throttled"},     {"the pool wants probes", "no_probes"}, {"orders are overdue", "overdue"},
      {"the pool cannot fill", "full"}};
  for (const auto& [opening, kind] : kKindsByOpening) {
    if (trouble.starts_with(opening)) return kind;
  }
  return "failed";
}

void Fleet::note_throttling(OrderQueue& queue, bool was_refused) const {
  if (!was_refused) {
    if (queue.waiting.empty()) queue.refused_ms = 0;
    return;
  }
  if (queue.refused_ms == 0 || since_ms(state_, queue.refused_ms) > kThrottleMemoryMs) {
    queue.refused_since_ms = state_.now_ms();
  }
  queue.refused_ms = state_.now_ms();
}

// The first reason that applies is given. With no provisioner, nothing else can get better.
std::string Fleet::trouble_of(const ScaleSet& set) const {
  if (std::string trouble = nobody_polls(state_, set); !trouble.empty()) return trouble;
  if (has_unanswered_probe(set)) {
    if (std::string trouble = nobody_probes(state_, set); !trouble.empty()) return trouble;
  }
  if (std::string trouble = refill_trouble_of(set); !trouble.empty()) return trouble;
  for (const auto reason : {throttle_holds, nobody_probes, orders_overdue}) {
    if (std::string trouble = reason(state_, set); !trouble.empty()) return trouble;
  }
  if (set.unknown_time_zone.empty()) return "";
  return "the time zone " + set.unknown_time_zone +
         " is not installed, so its schedules go by UTC; install tzdata, and restart";
}

void Fleet::review_health(const ScaleSet& set) {
  if (!state_.is_watched() || !set.has_pool) return;
  std::string trouble = trouble_of(set);
  if (trouble.empty() != set.activity.is_degraded) return;
  // Just after a restart, it is too early to tell that a trouble which takes time to show is over.
  const uint64_t start_ms = state_.watched_since_ms();
  if (trouble.empty() && !set.has_fresh_health && since_ms(state_, start_ms) < kPatienceMs + kThrottleMemoryMs) {
    const Polls polls = state_.polls_of(set);
    const bool is_served = (set.pool.health.wants_probes() ? polls.probing_ms : polls.any_ms) > start_ms;
    if (!is_served || std::any_of(set.queues.begin(), set.queues.end(),
                                  [](const OrderQueue& queue) { return queue.refused_ms != 0; })) {
      return;
    }
  }
  const bool is_degraded = !trouble.empty();
  editable(set).has_fresh_health = true;
  state_.edit_activity(editable(set)).is_degraded = is_degraded;
  state_.record(editable(set), is_degraded ? "degraded" : "recovered",
                is_degraded ? std::move(trouble) : "the pool is healthy");
}

void Fleet::review_health() {
  if (state_.now_ms() < review_at_ms_) return;
  // The pause grows with the number of pools, so that reviews take a fixed share of the time.
  review_at_ms_ = state_.now_ms() + std::max<uint64_t>(1000, state_.pools_by_name().size() / 4);
  for (const auto& entry : state_.pools_by_name()) review_health(*entry.second);
}

void Fleet::note_work_on(ScaleSet& set, const Machine& machine) {
  state_.note_poll(machine.health.holder_serves_all ? nullptr : &set, machine.open_order == Action::probe,
                   state_.now_ms());
}

}  // namespace sluice::pools
