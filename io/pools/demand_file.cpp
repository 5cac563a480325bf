#include "io/pools/demand_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "io/formats/table_reader.h"
#include "io/formats/text.h"
#include "io/formats/time_text.h"

namespace sluice::pools {
namespace {

int64_t parse_time_ms(std::string_view text) { return parse_time_ns(text) / 1'000'000; }

// Spreadsheets write 12 as 12.0 or 12,00. Three digits after the mark could be thousands, so 1.000 is refused.
uint64_t parse_instances(std::string_view text) {
  const char* end = text.data() + text.size();
  uint64_t count = 0;
  const auto read = std::from_chars(text.data(), end, count);
  const std::string_view rest(read.ptr, end);
  const bool is_whole = rest.empty() || (rest.find_first_of(".,") == 0 && rest.size() != 4 &&
                                         rest.find_first_not_of('0', 1) == std::string_view::npos);
  if (read.ec != std::errc{} || !is_whole || count > kMaxInstances) {
    throw std::invalid_argument(fmt::format("instances {} must be a whole number from 0 to {}, in plain digits",
                                            in_quotes(text), kMaxInstances));
  }
  return count;
}

std::vector<DemandStep> read_counts(TableReader& table, size_t time_column, size_t instances_column) {
  std::vector<DemandStep> steps;
  int64_t start_ms = 0;
  while (table.next()) {
    const int64_t time_ms = table.parse(time_column, parse_time_ms);
    if (steps.empty()) start_ms = time_ms;
    if (!steps.empty() && time_ms - start_ms < static_cast<int64_t>(steps.back().time_ms)) {
      table.fail(fmt::format("time {} is before that of the row above; sort the rows by time, oldest first",
                             in_quotes(table[time_column])));
    }
    steps.push_back({static_cast<uint64_t>(time_ms - start_ms), table.parse(instances_column, parse_instances)});
  }
  return steps;
}

std::vector<DemandStep> read_jobs(TableReader& table, const LineReader& lines) {
  struct Event {
    int64_t time_ms;
    bool starts;
  };
  const size_t start_column = table.column("start").value_or(0);
  const size_t end_column = table.column("end").value_or(0);
  std::vector<Event> events;
  while (table.next()) {
    const int64_t start_ms = table.parse(start_column, parse_time_ms);
    const int64_t end_ms = table.parse(end_column, parse_time_ms);
    if (end_ms < start_ms) {
      table.fail(
          fmt::format("end {} is before start {}", in_quotes(table[end_column]), in_quotes(table[start_column])));
    }
    events.push_back({start_ms, true});
    events.push_back({end_ms, false});
  }
  if (events.empty()) return {};
  std::stable_sort(events.begin(), events.end(), [](const Event& a, const Event& b) { return a.time_ms < b.time_ms; });

  std::vector<DemandStep> steps(1);
  for (const Event& event : events) {
    const uint64_t running = event.starts ? steps.back().instances + 1 : steps.back().instances - 1;
    if (running > kMaxInstances) lines.fail(0, fmt::format("more than {} jobs run at once", kMaxInstances));
    steps.push_back({static_cast<uint64_t>(event.time_ms - events.front().time_ms), running});
  }
  return steps;
}

}  // namespace

std::vector<DemandStep> read_demand(LineReader& lines) {
  TableReader table(lines, {{"time", "instances"}, {"start", "end"}});
  const auto time = table.column("time");
  const auto instances = table.column("instances");
  std::vector<DemandStep> steps = time && instances ? read_counts(table, *time, *instances) : read_jobs(table, lines);
  if (steps.empty()) lines.fail(0, "it has a header and no rows");
  return steps;
}

}  // namespace sluice::pools
