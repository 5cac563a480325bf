#include "tools/input/demand_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "io/base/text.h"
#include "tools/input/parse_time.h"
#include "tools/input/table_reader.h"

namespace sluice::pools {
namespace {

int64_t parse_time_ms(std::string_view text) { return parse_time_ns(text) / 1'000'000; }

// Spreadsheets write 12 as 12.0 or 12,00. A point or comma with three digits after it could mark thousands, so 1.000 is
// refused.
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

DemandTrace read_counts(TableReader& table, const LineReader& lines) {
  struct Count {
    int64_t time_ms;
    uint64_t instances;
    size_t line;
  };
  const size_t time_column = table.column("time").value_or(0);
  const size_t instances_column = table.column("instances").value_or(0);
  std::vector<Count> counts;
  while (table.next()) {
    counts.push_back(
        {table.parse(time_column, parse_time_ms), table.parse(instances_column, parse_instances), table.line_number()});
  }
  if (counts.empty()) return {};
  const auto is_earlier = [](const Count& a, const Count& b) { return a.time_ms < b.time_ms; };
  // In a sorted file, rows with equal times apply in file order. In an unsorted file that order means nothing, so two
  // different counts for one time are an error.
  if (!std::is_sorted(counts.begin(), counts.end(), is_earlier)) {
    std::stable_sort(counts.begin(), counts.end(), is_earlier);
    const auto clash = std::adjacent_find(counts.begin(), counts.end(), [](const Count& a, const Count& b) {
      return a.time_ms == b.time_ms && a.instances != b.instances;
    });
    if (clash != counts.end()) {
      lines.fail(clash[1].line,
                 fmt::format("line {} has another count for the same time, and the rows are out of order, "
                             "so either could be the later; sort them, oldest first",
                             clash->line));
    }
  }
  std::vector<DemandStep> steps;
  steps.reserve(counts.size());
  for (const Count& count : counts) {
    steps.push_back({static_cast<uint64_t>(count.time_ms - counts.front().time_ms), count.instances});
  }
  return {static_cast<uint64_t>(counts.front().time_ms), std::move(steps)};
}

DemandTrace read_jobs(TableReader& table, const LineReader& lines) {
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
  return {static_cast<uint64_t>(events.front().time_ms), std::move(steps)};
}

}  // namespace

DemandTrace read_demand_trace(LineReader& lines) {
  TableReader table(lines, {{"time", "instances"}, {"start", "end"}});
  const bool has_counts = table.column("time") && table.column("instances");
  DemandTrace trace = has_counts ? read_counts(table, lines) : read_jobs(table, lines);
  if (trace.steps.empty()) lines.fail(0, "it has a header and no rows");
  return trace;
}

}  // namespace sluice::pools
