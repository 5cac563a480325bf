// Chooses which machine joins or leaves a scale set, and then grows or trims the pool to its target.
#include <algorithm>
#include <cassert>
#include <tuple>

#include "engine/pools/fleet.h"

namespace sluice::pools {
namespace {

// Picks the zone with the fewest instances. A tie goes to a zone with a ready machine, and then to the one with the
// most pooled machines, since that zone would be trimmed next. In these ranks, ~ makes the larger number sort first.
Zone& zone_for_scale_out(ScaleSet& set) {
  const auto rank = [](const Zone& zone) {
    return std::tuple(!zone.offered, zone.instance_count, zone.ready_count == 0, ~zone.pooled.size());
  };
  return *std::min_element(set.zones.begin(), set.zones.end(),
                           [&](const Zone& a, const Zone& b) { return rank(a) < rank(b); });
}

Zone& zone_named(ScaleSet& set, const std::string& name) {
  for (Zone& zone : set.zones) {
    if (zone.offered && zone.name == name) return zone;
  }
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
  while (set.instances.size() > capacity) retire(set, instance_for_scale_in(set));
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
  Zone& zone = claim.zone ? zone_named(set, *claim.zone) : zone_for_scale_out(set);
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

const Machine& Fleet::add_instance(ScaleSet& set, Zone& zone, Instance instance) {
  ScaleSetActivity& activity = state_.edit_activity(set);
  instance.id = ++activity.last_instance_id;
  instance.warm = zone.ready_count != 0;
  ++(instance.warm ? activity.warm : activity.cold);
  if (!instance.warm)
    return state_.add(set, {.zone = zone.name, .role = Role::instance, .instance = std::move(instance)});

  const Machine& oldest_ready = *zone.pooled.rbegin()->second;
  assert(oldest_ready.role == Role::pooled && set.readiness_of(oldest_ready) == Readiness::ready);
  instance.name_serial = oldest_ready.serial;
  state_.edit(set, oldest_ready, [&](Machine& edited) {
    edited.role = Role::instance;
    edited.instance = std::move(instance);
    edited.retry_at_ms = 0;
  });
  return oldest_ready;
}

void Fleet::keep_pool_at_target(ScaleSet& set) {
  retire_aged(set);
  // The target is divided evenly among the zones. Any remainder goes to the zones with the fewest instances, which
  // scale-out picks next. A tie goes to the zone that already has the machines, so that none is deleted needlessly.
  std::array<Zone*, kMaxZones> offered = {};
  size_t zone_count = 0;
  for (Zone& zone : set.zones) {
    if (zone.offered) offered.at(zone_count++) = &zone;
    while (!zone.offered && !zone.pooled.empty()) retire(set, *zone.pooled.begin()->second);
  }
  const auto rank = [](const Zone* zone) {
    return std::tuple(zone->instance_count, ~zone->pooled.size(), ~zone->ready_count, zone);
  };
  std::sort(offered.begin(), offered.begin() + zone_count, [&](Zone* a, Zone* b) { return rank(a) < rank(b); });

  const uint64_t target = set.target();
  const auto share = [&](size_t place) { return target / zone_count + (place < target % zone_count ? 1 : 0); };
  for (size_t place = 0; place < zone_count; ++place) {
    const Zone& zone = *offered[place];
    while (zone.pooled.size() > share(place)) retire(set, *zone.pooled.begin()->second);
  }
  // Adds one machine to each zone in turn. Orders go out in that sequence, so the zones stay even when the throttle
  // lets only part of a refill through.
  for (bool added = set.activity.paused_until_ms == 0; added;) {
    added = false;
    for (size_t place = 0; place < zone_count; ++place) {
      if (offered[place]->pooled.size() == share(place)) continue;
      if (state_.machine_count() >= limits_.machines) return state_.pause(set, state_.now_ms() + kRetryMs);
      state_.add(set, {.zone = offered[place]->name});
      added = true;
    }
  }
  assert(set.activity.paused_until_ms == 0 ? set.pooled_count() == target : set.pooled_count() <= target);
  assert(counts_agree(set));
}

}  // namespace sluice::pools
