#include "engine/pools/zones.h"

#include <algorithm>
#include <tuple>

namespace sluice::pools {

// Any remainder goes to the zones with the fewest instances. A tie goes to the zone that already has the machines, so
// that none is deleted needlessly.
ZoneShares::ZoneShares(const ScaleSet& set) {
  for (const Zone& zone : set.zones) {
    if (zone.offered) entries.at(count++).zone = &zone;
  }
  const auto rank = [](const Zone* zone) {
    return std::tuple(zone->instance_count, ~zone->pooled.size(), ~zone->ready_count, zone);
  };
  std::sort(entries.begin(), entries.begin() + count,
            [&](const Entry& a, const Entry& b) { return rank(a.zone) < rank(b.zone); });
  const uint64_t target = set.target();
  for (size_t place = 0; place < count; ++place)
    entries[place].share = target / count + (place < target % count ? 1 : 0);
}

uint64_t backoff_ms(uint64_t failure_count) {
  constexpr uint64_t kMostDoublings = 3;
  return kRetryMs << (std::clamp<uint64_t>(failure_count, 1, kMostDoublings + 1) - 1);
}

const Zone* offered_zone_named(const ScaleSet& set, const std::string& name) {
  for (const Zone& zone : set.zones) {
    if (zone.offered && zone.name == name) return &zone;
  }
  return nullptr;
}

bool all_zones_fail(const ScaleSet& set) {
  return std::all_of(set.zones.begin(), set.zones.end(),
                     [&](const Zone& zone) { return !zone.offered || set.is_failing(zone); });
}

std::string zone_trouble_of(const ScaleSet& set) {
  const FailingZones& failing = set.activity.failing_zones;
  if (failing.names.empty()) return "";
  if (all_zones_fail(set)) return failing.failure + " (every zone is failing)";
  std::string names;
  for (const Zone& zone : set.zones) {
    if (set.is_failing(zone)) names += (names.empty() ? "zone " : " and zone ") + zone.name;
  }
  return names + (failing.names.size() == 1 ? " is" : " are") + " failing: " + failing.failure;
}

}  // namespace sluice::pools
