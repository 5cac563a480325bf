// The times of one file. A date such as 01/02/2024 is settled by any other in the file, even by a later one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "tools/input/line_reader.h"
#include "tools/input/parse_time.h"

namespace sluice {

class FileTime {
 public:
  explicit FileTime(int64_t time_ns = 0) : day_first_ns_(time_ns), month_first_ns_(time_ns) {}
  FileTime(int64_t day_first_ns, int64_t month_first_ns, std::shared_ptr<const DateOrder> order)
      : day_first_ns_(day_first_ns), month_first_ns_(month_first_ns), order_(std::move(order)) {}

  // If it is not, ns() is only a guess until the whole file has been read.
  [[nodiscard]] bool is_settled() const { return !order_ || *order_ != DateOrder::unknown; }
  [[nodiscard]] int64_t ns() const {
    return order_ && *order_ == DateOrder::month_first ? month_first_ns_ : day_first_ns_;
  }

 private:
  int64_t day_first_ns_;
  int64_t month_first_ns_;
  std::shared_ptr<const DateOrder> order_;  // the file's; null if the time does not depend on it
};

class FileTimes {
 public:
  explicit FileTimes(DateOrder stated) : stated_(stated), order_(std::make_shared<DateOrder>(stated)) {}

  // Throws std::invalid_argument if the text is no time, or a date in the order that the file does not have.
  FileTime read(std::string_view text, size_t line);
  // For the end of the file. Fails if some date is still ambiguous.
  void require_settled(const LineReader& lines) const;

 private:
  DateOrder stated_;
  std::shared_ptr<DateOrder> order_;
  size_t settling_line_ = 0;
  size_t first_ambiguous_line_ = 0;
  std::string first_ambiguous_text_;
};

}  // namespace sluice
