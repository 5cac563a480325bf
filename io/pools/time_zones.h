// The time zones of the system's tzdata, for schedules. Any thread may call these.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/pools/schedule.h"

namespace sluice::pools {

// A TimeZones function. It knows the names that `time_zone_named` returns.
[[nodiscard]] std::optional<LocalSecond> system_time_zones(const std::string& time_zone, int64_t local_s);

// The proper spelling of a name such as "europe/berlin", or of an offset such as "+5:30". Throws std::invalid_argument.
[[nodiscard]] std::string time_zone_named(std::string_view typed);

}  // namespace sluice::pools
