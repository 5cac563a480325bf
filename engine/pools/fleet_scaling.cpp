// Chooses which machine joins or leaves a scale set, and then grows or trims the pool to its target.
#include <algorithm>
#include <cassert>
#include <tuple>

#include "engine/pools/fleet.h"
#include "engine/pools/instances.h"
#include "engine/pools/machine_choice.h"
#include "engine/pools/mixed_states.h"
#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

const Zone& require_offered_zone(const ScaleSet& set, const std::string& name) {
  if (const Zone* const zone = offered_zone_named(set, name)) return *zone;
  throw Refusal("InvalidZone", "zone " + name + " is not among the zones of scale set " + set.spec.id.name);
}

// Of the zones that have an unclaimed instance, prefers one that the scale set no longer lists, and then the one with
// the most instances. The scale-in rule breaks ties, and chooses the instance within the zone.
const Machine& instance_for_scale_in(const ScaleSet& set) {
  const auto rank = [](const Zone& zone) {
    const bool none = zone.unclaimed.empty();
    return std::tuple(none, zone.offered, ~zone.instance_count, none ? 0 : zone.unclaimed.begin()->first);
  };
  const Zone& zone = *std::min_element(set.zones.begin(), set.zones.end(),
                                       [&](const Zone& a, const Zone& b) { return rank(a) < rank(b); });
  assert(!zone.unclaimed.empty());  // require_capacity leaves room for every claimed instance
  return *zone.unclaimed.begin()->second;
}

}  // namespace

void Fleet::require_capacity(const ScaleSet* set, uint64_t capacity) {
  if (capacity > kMaxInstances) {
    throw Refusal("CapacityTooLarge", "sku.capacity is at most " + std::to_string(kMaxInstances));
  }
  if (set != nullptr && capacity < set->claimed_count) {
    throw Refusal("CapacityBelowClaims",
                  "sku.capacity " + std::to_string(capacity) + " is below the " + std::to_string(set->claimed_count) +
                      " claimed instances; release some first",
                  Refusal::Kind::conflict);
  }
}

void Fleet::require_room_for_machines(uint64_t held, uint64_t wanted) const {
  require_room(state_.machine_count(), wanted - std::min(wanted, held), limits_.machines,
               "machines, counting those deleted in the last hour");
}

void Fleet::scale(const ScaleSet& scale_set, uint64_t capacity) {
  require_capacity(&scale_set, capacity);
  require_room_for_machines(scale_set.instances.size(), capacity);
  ScaleSet& set = editable(scale_set);
  while (set.instances.size() < capacity) add_instance(set, zone_for_scale_out(set), {.may_change_zone = true});
  while (set.instances.size() > capacity) reuse_or_retire(set, instance_for_scale_in(set));
  keep_pool_at_target(set);
}

const Machine& Fleet::claim(const ScaleSet& scale_set, const Claim& claim) {
  ScaleSet& set = editable(scale_set);
  if (const auto earlier = set.claims.find(claim.key); earlier != set.claims.end()) {
    if (earlier->second->role == Role::instance) return *earlier->second;
    throw Refusal("ClaimEnded",
                  "this Idempotency-Key claimed " + set.machine_name(earlier->second->instance.name_serial) +
                      ", which has since been deleted; use a new key",
                  Refusal::Kind::conflict);
  }
  require_capacity(&set, set.instances.size() + 1);
  const Zone& zone = claim.zone ? require_offered_zone(set, *claim.zone) : zone_for_scale_out(set);
  require_room_for_machines(zone.ready_count, 1);
  const uint64_t expires_ms = claim.lifetime_ms == 0 ? 0 : state_.now_ms() + claim.lifetime_ms;
  const Machine& machine = add_instance(
      set, zone, {.claimed = true, .expires_ms = expires_ms, .claim_key = claim.key, .may_change_zone = !claim.zone});
  keep_pool_at_target(set);
  return machine;
}

void Fleet::protect(const ScaleSet& set, const Machine& instance, bool is_protected) {
  assert(instance.role == Role::instance);
  state_.edit(editable(set), instance, [&](Machine& edited) { edited.instance.claimed = is_protected; });
}

const Machine& Fleet::add_instance(ScaleSet& set, const Zone& zone, Instance instance) {
  ScaleSetActivity& activity = state_.edit_activity(set);
  instance.id = ++activity.last_instance_id;
  instance.warm = zone.ready_count != 0;
  ++(instance.warm ? activity.warm : activity.cold);
  return give_machine(set, zone.name, machine_to_hand_out(set, zone), std::move(instance));
}

const Machine& Fleet::give_machine(ScaleSet& set, const std::string& zone, const Machine* ready, Instance instance) {
  if (ready == nullptr) return state_.add(set, {.zone = zone, .role = Role::instance, .instance = std::move(instance)});

  assert(ready->role == Role::pooled && set.readiness_of(*ready) == Readiness::ready);
  // No two instances share a name, or a release that is repeated late would take the machine from its next holder.
  if (instance.name_serial == 0)
    instance.name_serial = ready->reuse_count == 0 ? ready->serial : state_.new_name_serial();
  state_.edit(set, *ready, [&](Machine& edited) { hand_out(edited, std::move(instance)); });
  if (!set.has_old_model(*ready)) complete_rollout_if_done(set, true);
  return *ready;
}

void Fleet::end_pauses(ScaleSet& set) {
  const auto end_if_due = [this](uint64_t& at_ms) {
    if (at_ms <= state_.now_ms()) at_ms = 0;
  };
  state_.edit_pauses(set, [&](ScaleSetActivity& activity) {
    end_if_due(activity.paused_until_ms);
    end_if_due(activity.rollout.retry_at_ms);
    for (uint64_t& at_ms : activity.failing_zones.retry_at_ms) end_if_due(at_ms);
  });
  // A start may be what failed, so the running machines that are missing by now are made anew.
  if (set.pool.is_mixed()) fill_where_possible(set, ZoneShares(set));
  keep_pool_at_target(set);
}

bool Fleet::add_pooled(ScaleSet& set, const Zone& zone, Purpose purpose) {
  if (state_.machine_count() >= limits_.machines) {
    state_.pause(set, state_.now_ms() + kRetryMs);
    return false;
  }
  state_.add(set, {.zone = zone.name, .kept_as = state_for_new_machine(set), .purpose = purpose});
  return true;
}

void Fleet::keep_pool_at_target(ScaleSet& set) {
  follow_scale_outs(set);
  retire_aged(set);
  for (const Zone& zone : set.zones) {
    while (!zone.offered && !zone.pooled.empty()) retire(set, *zone.pooled.begin()->second);
    while (!zone.offered && !zone.surge.empty()) retire(set, *zone.surge.begin()->second);
  }
  set.may_be_uneven() ? keep_uneven_pool_at_target(set) : keep_zones_at_shares(set, ZoneShares(set));
  assert(set.activity.paused_until_ms == 0 ? set.pooled_count() == set.target() : set.pooled_count() <= set.target());
  assert(counts_agree(set));
}

void Fleet::keep_zones_at_shares(ScaleSet& set, const ZoneShares& shares) {
  for (const auto& [zone, share] : shares) {
    while (zone->pooled.size() > share) retire(set, *zone->pooled.begin()->second);
  }
  // Adds one machine to each zone in turn. Orders go out in that sequence, so the zones stay even when the throttle
  // lets only part of a refill through.
  for (bool added = set.activity.paused_until_ms == 0; added;) {
    added = false;
    for (const auto& [zone, share] : shares) {
      if (zone->pooled.size() == share) continue;
      if (!add_pooled(set, *zone, Purpose::fill)) return;
      added = true;
    }
  }
}

}  // namespace sluice::pools
