#include "tools/input/day_counts.h"

#include <fmt/format.h>

#include <stdexcept>

#include "io/base/text.h"
#include "tools/input/masked_url.h"

namespace sluice {
namespace {

constexpr int64_t kOneDayReadAsNs = 1'000'000'000;
// A spreadsheet's numbers for the first days of these years.
constexpr int64_t kYear2000ReadAsNs = 36'526 * kOneDayReadAsNs;
constexpr int64_t kYear2050ReadAsNs = 54'789 * kOneDayReadAsNs;

}  // namespace

void DayCounts::add(int64_t time_ns, std::string_view date) {
  ++time_count_;
  if (time_ns >= kYear2000ReadAsNs && time_ns < kYear2050ReadAsNs) ++likely_count_;
  has_whole_second_ |= time_ns >= kOneDayReadAsNs;
  if (has_whole_second_ || time_ns == 0 || date.empty()) return;
  ++likely_count_;
  if (first_date_.empty()) first_date_ = date;
  if (date != first_date_) {
    throw std::invalid_argument(
        fmt::format("the time on the date {} is a part of a day, as a spreadsheet keeps it; save the times as text "
                    "such as 13:48:37",
                    in_quotes(masked_if_url(date))));
  }
}

}  // namespace sluice
