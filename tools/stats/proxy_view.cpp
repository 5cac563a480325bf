#include "tools/stats/proxy_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "tools/report/text_table.h"

namespace sluice {
namespace {

constexpr size_t kLinesAboveRows = 5;

// In whole seconds, unless it is short.
std::string wait_text(uint64_t wait_us) {
  const uint64_t wait_ms = wait_us / 1000;
  return format_duration(wait_ms < 1000 ? wait_ms : (wait_ms + 500) / 1000 * 1000);
}

}  // namespace

std::string proxy_stats_text(const pacer::Statistics& statistics, size_t max_lines) {
  std::string text = fmt::format(
      "sluice proxy to {}, up {}\n"
      "now:    {} waiting, {} in flight\n"
      "calls:  {} answered, {} refused, {} dropped, {} failed; {} throttled upstream\n",
      printable(statistics.upstream), format_duration(statistics.uptime_ms / 1000 * 1000),
      with_commas(statistics.waiting), with_commas(statistics.in_flight), with_commas(statistics.answered),
      with_commas(statistics.refused), with_commas(statistics.dropped), with_commas(statistics.failed),
      with_commas(statistics.throttled));
  std::vector<std::pair<std::pair<std::string, std::string>, pacer::Spending>> ranked(statistics.spending.begin(),
                                                                                      statistics.spending.end());
  std::stable_sort(ranked.begin(), ranked.end(),
                   [](const auto& left, const auto& right) { return left.second.tokens > right.second.tokens; });
  ranked.resize(std::min(ranked.size(), max_lines - std::min(max_lines, kLinesAboveRows)));
  if (ranked.empty()) return text;

  TextTable table{{{"policy"}}};
  for (const char* const heading : {"tokens", "waited", "longest", "throttled", "refused"}) {
    table.columns.push_back({heading, Align::right});
  }
  table.columns.push_back({"caller"});  // last, since a user agent can be long
  for (const auto& [names, spending] : ranked) {
    table.rows.push_back({names.second, with_commas(spending.tokens), wait_text(spending.waited_us),
                          wait_text(spending.longest_wait_us), with_commas(spending.throttled),
                          with_commas(spending.refused), names.first});
  }
  return text + "\n" + to_text(table);
}

}  // namespace sluice
