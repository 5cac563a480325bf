// Leasing orders to provisioners, as fast as the rate limits allow.
#include <algorithm>
#include <cassert>

#include "engine/pools/fleet.h"
#include "engine/pools/rollouts.h"
#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

// Orders for the pool leave this share of a bucket for the subscription's other callers.
constexpr uint8_t kCallersReservePercent = 20;
constexpr uint64_t kLargestBatch = 64;
// A throttled queue tries again after at most this long, because a reload or a refund can bring tokens back early.
constexpr uint64_t kLongestThrottleMs = 10'000;
constexpr uint64_t kUnknownThrottleMs = 1'000;  // the wait after a refusal that gives no time to retry

struct OrderQueueTerms {
  std::string_view policy = {};  // empty for an order that is offered again, since its first lease was charged
  uint8_t reserve_percent = 0;
  bool deletes = false;
};

OrderQueueTerms terms_of(OrderQueueKind kind) {
  switch (kind) {
    case OrderQueueKind::instance_create:
      return {"PutVM"};
    case OrderQueueKind::instance_start:
      return {"UpdateVM"};
    case OrderQueueKind::instance_delete:
      return {"DeleteVM", 0, true};
    case OrderQueueKind::pool_create:
      return {"PutVM", kCallersReservePercent};
    case OrderQueueKind::pool_start:
      return {"UpdateVM", kCallersReservePercent};
    case OrderQueueKind::pool_stop:
      return {"DeleteVM", kCallersReservePercent};
    case OrderQueueKind::pool_delete:
      return {"DeleteVM", kCallersReservePercent, true};
    default:
      return {.deletes = kind == OrderQueueKind::delete_reoffered};
  }
}

std::string_view cause_of(const Answer& refusal) {
  if (refusal.verdict == Verdict::overloaded) {
    return "the bucket table has no room for them; raise --buckets, or turn paceOrders off";
  }
  if (refusal.verdict == Verdict::too_costly) return "its capacity is too small; raise it, or turn paceOrders off";
  if (refusal.verdict == Verdict::blocked) return "the subscription is blocked; unblock it, or turn paceOrders off";
  if (refusal.fault == Fault::needs_acquire) {
    return "an order cannot keep a hold; give the policy a refill or a quota, or turn paceOrders off";
  }
  return describe(refusal.fault);
}

std::vector<Answer> charge_for_orders(const ScaleSet& set, const OrderQueueTerms& terms,
                                      std::span<const Machine* const> machines, const Throttle& throttle) {
  std::vector<Answer> answers(machines.size());
  if (!throttle || !set.spec.pace_orders || terms.policy.empty()) return answers;
  std::vector<std::string> resources;
  resources.reserve(machines.size());
  std::vector<Check> checks;
  checks.reserve(machines.size());
  for (const Machine* machine : machines) {
    checks.push_back({.policy = terms.policy,
                      .subscription = set.spec.id.subscription,
                      .resource = resources.emplace_back(set.spec.id.group + '/' + set.machine_name(machine->serial)),
                      .region = set.spec.location,
                      .reserve_percent = terms.reserve_percent});
  }
  throttle(checks, answers);
  return answers;
}

}  // namespace

std::string_view policy_of(OrderQueueKind kind) { return terms_of(kind).policy; }

std::vector<Order> Fleet::lease(const LeaseRequest& request, const Throttle& throttle) {
  if (!request.wanted) state_.note_poll(nullptr, request.max_probes.has_value(), state_.now_ms());
  std::vector<Order> orders;
  // The batch doubles while the throttle admits all of it, and falls back to 1 on a refusal. That way an empty bucket
  // gets one check that fails, and not many.
  uint64_t batch = 1;
  uint64_t deletes_left = request.max_deletes;
  for (const FleetState::Rotation& rotation : state_.rotations()) {
    for (auto next = rotation.begin(); next != rotation.end() && orders.size() < request.max;) {
      const auto [turn, id] = *next;
      const OrderQueue& queue = id.scale_set->queues[static_cast<size_t>(id.kind)];
      assert(!queue.waiting.empty() && queue.turn == turn);
      const bool deletes = terms_of(id.kind).deletes;
      const auto count = std::min<uint64_t>({batch, request.max - orders.size(), deletes ? deletes_left : batch});
      if (count != 0 && queue.throttled_until_ms <= state_.now_ms() &&
          (!request.wanted || request.wanted(*id.scale_set))) {
        const size_t leased_before = orders.size();
        const bool all_admitted = lease_from(id, count, request, throttle, orders);
        batch = all_admitted ? std::min(2 * batch, kLargestBatch) : 1;
        if (deletes) deletes_left -= orders.size() - leased_before;
        state_.send_to_back(id);
      }
      next = rotation.upper_bound(turn);
    }
  }
  lease_probes(request, orders);
  return orders;
}

bool Fleet::lease_from(FleetState::OrderQueueId id, uint64_t count, const LeaseRequest& request,
                       const Throttle& throttle, std::vector<Order>& orders) {
  ScaleSet& set = *id.scale_set;
  OrderQueue& queue = set.queues[static_cast<size_t>(id.kind)];
  std::vector<const Machine*> machines;
  for (auto next = queue.waiting.begin(); next != queue.waiting.end() && machines.size() < count; ++next) {
    machines.push_back(next->second);
  }
  const std::vector<Answer> answers = charge_for_orders(set, terms_of(id.kind), machines, throttle);

  const size_t leased_before = orders.size();
  queue.stalled_by.reset();
  queue.moved_ms = state_.now_ms();
  for (size_t i = 0; i < machines.size(); ++i) {
    const Answer& answer = answers[i];
    if (answer.admitted() || answer.fault == Fault::unknown_policy) {
      state_.edit(set, *machines[i], [&](Machine& edited) {
        open_lease(edited, request);
        if (edited.open_order != Action::none) {
          edited.last_reoffered_order = edited.order_count;
          return;
        }
        edited.open_order = set.next_action(edited);
        edited.power_in_doubt = false;
        ++edited.order_count;
        if (edited.open_order != Action::create) return;
        edited.create_count = edited.order_count;
        edited.model_version = set.version_to_create(edited);
      });
      orders.push_back({&set, machines[i]});
      continue;
    }
    const uint64_t wait_ms = answer.retry_after_ms == 0 ? kUnknownThrottleMs : answer.retry_after_ms;
    const uint64_t until_ms = state_.now_ms() + std::min(wait_ms, kLongestThrottleMs);
    if (answer.verdict != Verdict::throttled) queue.stalled_by = answer;
    if (answer.verdict == Verdict::throttled && answer.refused_by == kResourceLevel) {
      state_.edit(set, *machines[i], [&](Machine& edited) { edited.retry_at_ms = until_ms; });
    } else {
      queue.throttled_until_ms = until_ms;
    }
  }
  const bool all_admitted = orders.size() - leased_before == machines.size();
  note_throttling(queue, !all_admitted);
  state_.note_poll(&set, request.max_probes.has_value(), state_.now_ms());
  return all_admitted;
}

std::string Fleet::refill_trouble_of(const ScaleSet& set) const {
  for (size_t kind = 0; kind < set.queues.size(); ++kind) {
    if (const std::optional<Answer>& refusal = set.queues[kind].stalled_by) {
      return "orders are stalled: their checks of policy " + std::string(policy_of(static_cast<OrderQueueKind>(kind))) +
             " are answered " + std::string(name_of(refusal->verdict)) + ", because " + std::string(cause_of(*refusal));
    }
  }
  if (std::string trouble = rollout_trouble_of(set); !trouble.empty()) return trouble;
  if (std::string trouble = zone_trouble_of(set); !trouble.empty()) return trouble;
  if (!set.healthy()) return set.activity.failure;
  if (set.pooled_count() == set.target() || state_.machine_count() < limits_.machines) return "";
  return "the pool cannot fill, because a server holds at most " + std::to_string(limits_.machines) + " machines";
}

const Machine& Fleet::machine_of(OrderId id) const {
  const Machine* machine = state_.machine(id.machine);
  if (machine == nullptr || id.number == 0 || id.number > machine->order_count) {
    throw Refusal("OrderNotFound", "there is no order with this id", Refusal::Kind::not_found);
  }
  return *machine;
}

void Fleet::renew(OrderId id, uint64_t holder) {
  const Machine& machine = machine_of(id);
  if (id.number != machine.order_count || machine.open_order == Action::none) {
    throw Refusal("OrderClosed", "this order already has a result", Refusal::Kind::conflict);
  }
  if (holder != 0 && holder != machine.lease_holder) {
    throw Refusal("LeaseLost", "another provisioner has leased this order", Refusal::Kind::conflict);
  }
  note_work_on(state_.scale_set(machine.scale_set), machine);
  state_.edit(state_.scale_set(machine.scale_set), machine,
              [&](Machine& edited) { edited.lease_until_ms = state_.now_ms() + kLeaseMs; });
}

}  // namespace sluice::pools
