#include "tools/input/formats/any_format.h"

#include <vector>

#include "io/base/text.h"
#include "tools/input/formats/formats.h"
#include "tools/input/table_reader.h"

namespace sluice {
namespace {

std::vector<std::string_view> first_filled_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty() && lines.size() <= kMaxTitleLines) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!trimmed(line).empty()) lines.push_back(trimmed(line));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

OpenFile open_log_like(std::string_view sample, LineReader& lines) {
  if (auto reader = open_json_lines(sample, lines)) return {FormatKind::json, std::move(reader)};
  // Envoy's comes before the combined format, which it resembles.
  for (const auto open : {open_w3c_log, open_envoy_log, open_load_balancer_log, open_combined_log}) {
    if (auto reader = open(sample, lines)) return {FormatKind::server_log, std::move(reader)};
  }
  return {};
}

bool starts_as_table(const LineReader& lines, const IsHeader& is_header) {
  LineReader head(lines.name(), std::string(lines.head()));
  return open_csv(head, is_header) != nullptr;
}

}  // namespace

OpenFile open_any_format(LineReader& lines, const IsHeader& is_header) {
  if (auto reader = open_json_document(lines)) return {FormatKind::json, std::move(reader)};
  const std::vector<std::string_view> samples = first_filled_lines(lines.head());
  for (size_t at = 0; at < samples.size(); ++at) {
    // A log may start with other text, or with half a line. But a table's cell may also hold a line of a log.
    if (at == 1 && starts_as_table(lines, is_header)) break;
    if (OpenFile log = open_log_like(samples[at], lines); log.reader) return log;
  }
  return {FormatKind::table, open_csv(lines, is_header)};
}

}  // namespace sluice
