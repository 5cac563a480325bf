// Dynamic sizing: learns when a scale set scales out, and says how many machines its pool needs. docs/pool-demand.md
// explains the method. Times are Unix times.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/pools/target_records.h"

namespace sluice::pools {

inline constexpr uint64_t kDemandStepMs = 300'000;
inline constexpr size_t kForecastHours = 12;

struct SizingTerms {
  double warm_percent = kDefaultWarmPercent;
  uint64_t refill_ms = 0;
  uint64_t most = 0;
  bool has_fault = false;  // then the forecast is not to blame for cold scale-outs
};

// Begins the step that holds `unix_ms`, and may lower `recent.size`. If that does not follow the present step, the time
// between them was not watched, and teaches nothing. Returns whether `history` has changed.
bool begin_step(RecentDemand& recent, DemandHistory& history, const SizingTerms& terms, uint64_t unix_ms);

// Counts scale-outs, and raises `recent.size` to what is needed now. A surplus shrinks by the machines that were taken.
void count_scale_outs(RecentDemand& recent, const DemandHistory& history, const SizingTerms& terms, uint64_t warm,
                      uint64_t cold);

// The scale-outs to expect in each of kForecastHours hours, from the start of the present one.
[[nodiscard]] std::vector<uint64_t> hourly_forecast(const RecentDemand& recent, const DemandHistory& history);
[[nodiscard]] uint64_t forecast_start_ms(const RecentDemand& recent);
[[nodiscard]] uint64_t hours_learned(const DemandHistory& history);  // how many of the week's 168

// Null if the record is one that this code could have made.
[[nodiscard]] const char* contradiction_in(const RecentDemand& recent);
[[nodiscard]] const char* contradiction_in(const DemandHistory& history);

}  // namespace sluice::pools
