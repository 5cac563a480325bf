// Keeps a pool at its target while its zones cannot all have their shares, and evens them out afterwards. No ready
// machine is given up for the sake of evenness until another is ready in its place.
#include <algorithm>
#include <tuple>

#include "engine/pools/fleet.h"
#include "engine/pools/machine_choice.h"
#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

int64_t surplus_of(const ZoneShares::Entry& entry) {
  return static_cast<int64_t>(entry.zone->pooled.size()) - static_cast<int64_t>(entry.share);
}

size_t place_of(const FailingZones& failing, const std::string& zone) {
  return std::find(failing.names.begin(), failing.names.end(), zone) - failing.names.begin();
}

bool is_due_for_trial(const ScaleSet& set, const Zone& zone) {
  const FailingZones& failing = set.activity.failing_zones;
  const bool is_creating = !zone.pooled.empty() && zone.pooled.begin()->first.first <= Readiness::creating;
  return !is_creating && failing.retry_at_ms.at(place_of(failing, zone.name)) == 0;
}

}  // namespace

void Fleet::note_zone_failure(ScaleSet& set, const std::string& zone, Action action, const std::string& failure) {
  state_.edit_pauses(set, [&](ScaleSetActivity& activity) {
    FailingZones& failing = activity.failing_zones;
    const size_t place = place_of(failing, zone);
    if (place == failing.names.size()) {
      failing.names.push_back(zone);
      failing.failure_counts.push_back(0);
      failing.retry_at_ms.push_back(0);
    }
    // Orders that were under way together count as one failure.
    if (failing.retry_at_ms[place] == 0) {
      failing.retry_at_ms[place] = state_.now_ms() + backoff_ms(++failing.failure_counts[place]);
    }
    failing.failure = failure;
    failing.failed_action = action;
    activity.is_uneven = true;
  });
}

void Fleet::forget_zone_failures(ScaleSet& set, const std::function<bool(const std::string&, uint64_t)>& which) {
  for (auto place = std::ssize(set.activity.failing_zones.names); place-- != 0;) {
    if (!which(set.activity.failing_zones.names[place], set.activity.failing_zones.retry_at_ms[place])) continue;
    state_.edit_pauses(set, [&](ScaleSetActivity& activity) {
      FailingZones& failing = activity.failing_zones;
      failing.names.erase(failing.names.begin() + place);
      failing.failure_counts.erase(failing.failure_counts.begin() + place);
      failing.retry_at_ms.erase(failing.retry_at_ms.begin() + place);
      if (failing.names.empty()) failing = {};
    });
  }
}

void Fleet::count_toward_target(ScaleSet& set, const Machine& machine) {
  state_.edit(set, machine, [](Machine& edited) { edited.purpose = Purpose::fill; });
}

void Fleet::keep_uneven_pool_at_target(ScaleSet& set) {
  const uint64_t target = set.target();
  // A pool that wants no machines tries no zone, so it leaves that to the next instance.
  forget_zone_failures(set, [&](const std::string& zone, uint64_t retry_at_ms) {
    return set.spec.zones.size() < 2 || offered_zone_named(set, zone) == nullptr || (target == 0 && retry_at_ms == 0);
  });
  for (const Zone& zone : set.zones) {
    while (const Machine* ready = oldest_ready_in(zone.surge)) count_toward_target(set, *ready);
  }
  resume_rollout_if_canary_is_ready(set);
  complete_rollout_if_done(set, false);

  const ZoneShares shares(set);
  const auto trim_rank = [&](const ZoneShares::Entry& entry) {
    const bool has_surplus = surplus_of(entry) > 0;
    return std::tuple(!has_surplus, has_surplus ? entry.zone->pooled.begin()->first.first : Readiness::ready,
                      -surplus_of(entry));
  };
  while (set.pooled_count() > target) {
    const auto* fullest = std::min_element(shares.begin(), shares.end(),
                                           [&](const auto& a, const auto& b) { return trim_rank(a) < trim_rank(b); });
    retire(set, machine_to_trim(set, *fullest->zone));
  }
  complete_rollout_if_done(set, false);
  retire_old_machines(set);
  start_stopped_machines(set);
  fill_where_possible(set, shares);
  restore_mix(set);
  add_canary_if_due(set, shares);
  even_out(set, shares);
}

void Fleet::fill_where_possible(ScaleSet& set, const ZoneShares& shares) {
  const auto rank = [&](const ZoneShares::Entry& entry) {
    return std::tuple(set.is_failing(*entry.zone), surplus_of(entry));
  };
  while (set.activity.paused_until_ms == 0 && set.pooled_count() < set.target()) {
    const Zone& zone = *std::min_element(shares.begin(), shares.end(), [&](const auto& a, const auto& b) {
                          return rank(a) < rank(b);
                        })->zone;
    if (zone.surge.empty()) {
      add_pooled(set, zone, Purpose::fill);
    } else {
      count_toward_target(set, *zone.surge.rbegin()->second);
    }
  }
}

// A zone that is short gets surge machines. Each that becomes ready puts the pool over its target, and so a machine of
// the fullest zone is trimmed.
void Fleet::even_out(ScaleSet& set, const ZoneShares& shares) {
  const uint64_t target = set.target();
  // Claims that go by speed or model move the remainder about, and it is not worth a machine to follow them.
  const bool places_remainder = !set.pool.is_mixed() && !set.activity.rollout.is_under_way();
  bool is_even = !set.activity.rollout.is_under_way();
  for (const auto& [zone, share] : shares) {
    const uint64_t least = places_remainder ? share : target / shares.count;
    uint64_t most = least - std::min<uint64_t>(least, zone->pooled.size());
    uint64_t wanted = most;
    const bool is_failing = set.is_failing(*zone);
    if (is_failing) {
      most = target == 0 ? 0 : std::max<uint64_t>(most, 1);
      wanted = target != 0 && is_due_for_trial(set, *zone) ? 1 : 0;
    }
    is_even = is_even && !is_failing && wanted == 0;
    while (zone->surge.size() > most) retire(set, *zone->surge.begin()->second);
    while (zone->surge.size() < wanted && set.activity.paused_until_ms == 0) add_pooled(set, *zone, Purpose::surge);
  }
  if (set.activity.is_uneven == is_even) state_.edit_activity(set).is_uneven = !is_even;
}

}  // namespace sluice::pools
