// Leasing orders to provisioners at the pace of the throttle, and taking their results.
#include <algorithm>

#include "engine/pools/fleet.h"

namespace sluice::pools {
namespace {

constexpr uint8_t kCallersReservePercent = 20;
constexpr uint64_t kLargestBatch = 64;
// A throttled lane asks again this soon at the latest, as a reload or a refund can end its wait early.
constexpr uint64_t kLongestThrottleMs = 10'000;
constexpr uint64_t kUnknownThrottleMs = 1'000;

struct LaneTerms {
  std::string_view policy = {};  // empty for an order that is offered again: it has paid
  uint8_t reserve_percent = 0;
  bool deletes = false;
};

LaneTerms terms_of(LaneKind kind) {
  switch (kind) {
    case LaneKind::instance_create:
      return {"PutVM"};
    case LaneKind::instance_start:
      return {"UpdateVM"};
    case LaneKind::instance_delete:
      return {"DeleteVM", 0, true};
    case LaneKind::pool_create:
      return {"PutVM", kCallersReservePercent};
    case LaneKind::pool_start:
      return {"UpdateVM", kCallersReservePercent};
    case LaneKind::pool_stop:
      return {"DeleteVM", kCallersReservePercent};
    case LaneKind::pool_delete:
      return {"DeleteVM", kCallersReservePercent, true};
    default:
      return {.deletes = kind == LaneKind::delete_again};
  }
}

std::vector<Answer> pay(const ScaleSet& set, const LaneTerms& terms, std::span<const Machine* const> machines,
                        const Throttle& throttle) {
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

std::vector<Order> Fleet::lease(const LeaseRequest& request, const Throttle& throttle) {
  std::vector<Order> orders;
  // Batches grow while the throttle admits them, so that an empty bucket is not asked for many tokens in vain.
  uint64_t batch = 1;
  uint64_t deletes_left = request.max_deletes;
  for (const Books::Rotation& rotation : books_.rotations()) {
    for (auto next = rotation.begin(); next != rotation.end() && orders.size() < request.max;) {
      const auto [turn, id] = *next;
      const Lane& lane = id.scale_set->lanes[static_cast<size_t>(id.kind)];
      const bool deletes = terms_of(id.kind).deletes;
      const auto count = std::min<uint64_t>({batch, request.max - orders.size(), deletes ? deletes_left : batch});
      if (count != 0 && lane.throttled_until_ms <= books_.now_ms() &&
          (!request.wanted || request.wanted(*id.scale_set))) {
        const size_t leased_before = orders.size();
        const bool all_admitted = lease_from(id, count, request.lease_ms, throttle, orders);
        batch = all_admitted ? std::min(2 * batch, kLargestBatch) : 1;
        if (deletes) deletes_left -= orders.size() - leased_before;
        books_.send_to_back(id);
      }
      next = rotation.upper_bound(turn);
    }
  }
  return orders;
}

bool Fleet::lease_from(Books::LaneId id, uint64_t count, uint64_t lease_ms, const Throttle& throttle,
                       std::vector<Order>& orders) {
  ScaleSet& set = *id.scale_set;
  Lane& lane = set.lanes[static_cast<size_t>(id.kind)];
  std::vector<const Machine*> machines;
  for (auto next = lane.waiting.begin(); next != lane.waiting.end() && machines.size() < count; ++next) {
    machines.push_back(next->second);
  }
  const std::vector<Answer> answers = pay(set, terms_of(id.kind), machines, throttle);

  const size_t leased_before = orders.size();
  for (size_t i = 0; i < machines.size(); ++i) {
    const Answer& answer = answers[i];
    if (answer.admitted() || answer.fault == Fault::unknown_policy) {
      books_.edit(set, *machines[i], [&](Machine& edited) {
        edited.lease_until_ms = books_.now_ms() + lease_ms;
        if (edited.open_order != Action::none) return;
        edited.open_order = set.next_action(edited);
        ++edited.order_count;
        if (edited.open_order == Action::create) edited.create_count = edited.order_count;
      });
      orders.push_back({&set, machines[i]});
      continue;
    }
    const uint64_t wait_ms = answer.retry_after_ms == 0 ? kUnknownThrottleMs : answer.retry_after_ms;
    const uint64_t until_ms = books_.now_ms() + std::min(wait_ms, kLongestThrottleMs);
    if (answer.refused_by == kResourceLevel) {
      books_.edit(set, *machines[i], [&](Machine& edited) { edited.retry_at_ms = until_ms; });
    } else {
      lane.throttled_until_ms = until_ms;
    }
  }
  return orders.size() - leased_before == machines.size();
}

const Machine& Fleet::machine_of(OrderId id) const {
  const Machine* machine = books_.machine(id.machine);
  if (machine == nullptr || id.number == 0 || id.number > machine->order_count) {
    throw Refusal("OrderNotFound", "there is no order with this id", Refusal::Kind::not_found);
  }
  return *machine;
}

void Fleet::renew(OrderId id) {
  const Machine& machine = machine_of(id);
  if (id.number != machine.order_count || machine.open_order == Action::none) {
    throw Refusal("OrderClosed", "this order already has a result", Refusal::Kind::conflict);
  }
  books_.edit(books_.scale_set(machine.scale_set), machine,
              [&](Machine& edited) { edited.lease_until_ms = books_.now_ms() + kLeaseMs; });
}

bool Fleet::report(OrderId id, const OrderResult& result) {
  const Machine& machine = machine_of(id);
  ScaleSet& set = books_.scale_set(machine.scale_set);
  const bool first = id.number == machine.order_count && machine.open_order != Action::none;
  const bool unwanted = machine.role == Role::retired || machine.role == Role::deleted;
  const bool created_in_vain = !first && result.ok && id.number <= machine.create_count && unwanted;
  if (!first && !created_in_vain) return false;

  if (!result.details.empty()) books_.edit(set, machine, [&](Machine& edited) { edited.details = result.details; });
  if (created_in_vain) {
    books_.edit(set, machine, [](Machine& edited) {
      edited.role = Role::retired;
      edited.forget_at_ms = 0;
      edited.delete_again = edited.open_order == Action::remove;
    });
  } else if (result.ok) {
    succeed(set, machine);
  } else {
    fail(set, machine, result.reason);
  }
  return first;
}

void Fleet::succeed(ScaleSet& set, const Machine& machine) {
  const Action action = machine.open_order;
  books_.edit(set, machine, [&](Machine& edited) {
    constexpr Power kOutcomes[] = {Power::running, Power::running, Power::deallocated, Power::hibernated,
                                   Power::absent};
    edited.power = kOutcomes[static_cast<size_t>(action)];
    edited.open_order = Action::none;
    edited.lease_until_ms = 0;
    if (action == Action::create && edited.role == Role::pooled && set.pool.delay_ms != 0) {
      edited.settle_at_ms = books_.now_ms() + set.pool.delay_ms;
    }
    if (action == Action::remove && !std::exchange(edited.delete_again, false)) {
      edited.role = Role::deleted;
      edited.forget_at_ms = books_.now_ms() + remember_ms_;
    }
  });
  // Clearing away the machine of a failed order does not show that the fault is gone.
  if (action != Action::remove || set.tally.failed_action == Action::remove) {
    Tally& tally = books_.edit_tally(set);
    tally.failed_action = Action::none;
    tally.failure.clear();
  }
}

void Fleet::fail(ScaleSet& set, const Machine& machine, const std::string& reason) {
  const Action action = machine.open_order;
  const bool is_instance = machine.role == Role::instance;
  const bool retried = action == Action::remove || (action == Action::create && is_instance);
  Instance instance = machine.instance;
  books_.edit(set, machine, [&](Machine& edited) {
    edited.open_order = Action::none;
    edited.lease_until_ms = 0;
    edited.delete_again = false;
    if (retried) {
      edited.retry_at_ms = books_.now_ms() + kRetryMs;
    } else if (is_instance) {
      edited.instance.claim_key.clear();  // it passes to the replacement
    }
  });
  if (!retried) retire(set, machine);

  Tally& tally = books_.edit_tally(set);
  if (!retried && is_instance) {
    instance.warm = false;
    tally.warm -= std::min<uint64_t>(tally.warm, 1);
    ++tally.cold;
    books_.add(set, {.zone = machine.zone, .role = Role::instance, .instance = std::move(instance)});
  }
  if (!set.has_pool) return;
  tally.failed_action = action;
  tally.failure = std::string(kActionNames[static_cast<size_t>(action)]) + " of " + set.machine_name(machine.serial) +
                  " failed: " + (reason.empty() ? "the provisioner gave no reason" : reason);
  // A failed delete is no reason to hold back new machines; were it one, a few stuck deletes would empty the pool.
  if (action == Action::remove) return;
  books_.pause(set, books_.now_ms() + kRetryMs);
  for (const Zone& zone : set.zones) {
    while (!zone.pooled.empty() && zone.pooled.begin()->first.first == Readiness::not_ordered) {
      retire(set, *zone.pooled.begin()->second);
    }
  }
}

}  // namespace sluice::pools
