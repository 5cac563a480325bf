// How a pool's target is divided among its zones, and which of them fail.
#pragma once

#include <array>
#include <string>

#include "engine/pools/scale_set.h"

namespace sluice::pools {

// The zones that a scale set lists, each with its share of the target. Those that scale-out picks next come first.
struct ZoneShares {
  struct Entry {
    const Zone* zone;
    uint64_t share;
  };

  explicit ZoneShares(const ScaleSet& set);

  [[nodiscard]] const Entry* begin() const { return entries.data(); }
  [[nodiscard]] const Entry* end() const { return entries.data() + count; }

  std::array<Entry, kMaxZones> entries = {};
  size_t count = 0;
};

// The wait before a zone or a model is tried again, which doubles with each failure up to a limit.
[[nodiscard]] uint64_t backoff_ms(uint64_t failure_count);

[[nodiscard]] const Zone* offered_zone_named(const ScaleSet& set, const std::string& name);  // or null
[[nodiscard]] bool all_zones_fail(const ScaleSet& set);
// Names the failing zones and the latest failure. Empty if there is none.
[[nodiscard]] std::string zone_trouble_of(const ScaleSet& set);

}  // namespace sluice::pools
