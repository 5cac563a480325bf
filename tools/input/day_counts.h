// A plain number is seconds. But a spreadsheet keeps a date as a count of days, such as 45658.5, and a time of day as a
// part of one day. This looks for the signs that a file was saved that way.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

class DayCounts {
 public:
  // `date` is the row's date, if that has a column of its own. Throws std::invalid_argument if it shows that the time
  // is a part of a day.
  void add(int64_t time_ns, std::string_view date);

  // Most of the times are enough, since a spreadsheet may leave a cell as text or make 0 of a blank one.
  [[nodiscard]] bool are_likely() const { return likely_count_ > time_count_ / 2; }

 private:
  uint64_t time_count_ = 0;
  uint64_t likely_count_ = 0;
  bool has_whole_second_ = false;
  std::string first_date_;
};

}  // namespace sluice
