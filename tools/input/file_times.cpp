#include "tools/input/file_times.h"

#include <fmt/format.h>

#include "io/base/text.h"
#include "tools/input/masked_url.h"

namespace sluice {
namespace {

// The error quotes the text, which is a URL if the columns are swapped, so it is made from the masked one.
TimeReadings read_cell(std::string_view text, DateOrder stated) {
  try {
    return read_time(text, stated);
  } catch (const std::invalid_argument&) {
    return read_time(masked_url(text), stated);
  }
}

std::string_view first_part(DateOrder order) { return order == DateOrder::day_first ? "day" : "month"; }

}  // namespace

FileTime FileTimes::read(std::string_view text, size_t line) {
  const auto [day_first_ns, month_first_ns] = read_cell(text, stated_);
  if (day_first_ns && month_first_ns) {
    if (day_first_ns == month_first_ns) return FileTime(*day_first_ns);
    if (first_ambiguous_line_ == 0) {
      first_ambiguous_line_ = line;
      first_ambiguous_text_ = text;
    }
    return {*day_first_ns, *month_first_ns, order_};
  }
  const DateOrder order = day_first_ns ? DateOrder::day_first : DateOrder::month_first;
  if (*order_ == DateOrder::unknown) {
    *order_ = order;
    settling_line_ = line;
  }
  if (order != *order_) {
    throw std::invalid_argument(
        fmt::format("the time {} has the {} first, but {} has the {} first", in_quotes(text), first_part(order),
                    settling_line_ > 0 ? fmt::format("line {}", settling_line_) : "--date-order", first_part(*order_)));
  }
  return FileTime(day_first_ns.value_or(month_first_ns.value_or(0)));
}

void FileTimes::require_settled(const LineReader& lines) const {
  if (first_ambiguous_line_ == 0 || *order_ != DateOrder::unknown) return;
  lines.fail(first_ambiguous_line_,
             fmt::format("the time {} can have the day or the month first, and no other date in the file says which; "
                         "add --date-order dmy or --date-order mdy",
                         in_quotes(first_ambiguous_text_)));
}

}  // namespace sluice
