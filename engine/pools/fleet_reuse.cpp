// Returns the machine of an instance that is no longer needed to the pool.
#include "engine/pools/fleet.h"
#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

// There is room if the pool is short once the instance has gone, or if it can do without a machine that it has yet to
// get. Only the zone's own share counts, unless the zones are uneven anyway.
bool has_room_in(const ScaleSet& set, const Zone& zone) {
  const uint64_t target = set.target_beside(set.instances.size() - 1);
  const uint64_t zone_count = std::max<uint64_t>(set.spec.zones.size(), 1);
  const bool is_zone_short = zone.pooled.size() < (target + zone_count - 1) / zone_count;
  if (set.pooled_count() < target && (is_zone_short || set.may_be_uneven())) return true;
  return !zone.pooled.empty() && zone.pooled.begin()->first.first <= Readiness::creating;
}

bool is_reusable(const ScaleSet& set, const Machine& machine, uint64_t now_ms) {
  const bool is_idle = machine.power != Power::absent && machine.open_order == Action::none;
  const uint64_t max_age_ms = set.pool.health.max_age_ms;
  if (max_age_ms != 0 && now_ms >= machine.health.created_ms + max_age_ms) return false;
  return is_idle && machine.model_version == set.version_to_create(machine);
}

}  // namespace

bool Fleet::reuse_or_retire(ScaleSet& set, const Machine& machine) {
  const Zone* const zone = set.has_pool && set.pool.reuse_on_scale_in ? offered_zone_named(set, machine.zone) : nullptr;
  const bool has_key = !machine.instance.claim_key.empty();
  if (zone == nullptr || !is_reusable(set, machine, state_.now_ms()) || !has_room_in(set, *zone) ||
      (has_key && state_.machine_count() >= limits_.machines)) {
    retire(set, machine);
    return false;
  }
  // The machine that it displaces goes first, or a scale-in of many would count that one for each of them.
  if (set.pooled_count() >= set.target_beside(set.instances.size() - 1)) retire(set, *zone->pooled.begin()->second);
  Instance ended = machine.instance;
  state_.record(set, "reused", set.machine_name(machine.serial) + " returned to the pool", true);
  state_.edit(set, machine, [&](Machine& edited) {
    edited.role = Role::pooled;
    edited.instance = {};
    edited.kept_as = Power::running;
    edited.retry_at_ms = 0;
    ++edited.reuse_count;
  });
  // A record with no machine remembers the key, so that a retried claim gets neither this machine nor another.
  if (has_key) {
    ended.expires_ms = 0;
    state_.add(set,
               {.role = Role::deleted, .instance = std::move(ended), .forget_at_ms = state_.now_ms() + remember_ms_});
  }
  return true;
}

}  // namespace sluice::pools
