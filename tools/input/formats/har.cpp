// An entry of a HAR file, which a browser's developer tools save. Its headers are a list of names and values.
#include <vector>

#include "tables/ascii_case.h"
#include "tools/input/formats/formats.h"

namespace sluice {
namespace {

// A page also loads data: and blob: URLs, and Chrome marks what it took from its cache.
bool reached_a_server(const Record& entry) {
  const std::string start = lower_case(entry.value_of("request.url").substr(0, 4));
  const std::string_view cache = entry.value_of("_fromCache");
  return (start == "http" || start.starts_with("ws") || start.starts_with('/')) && cache != "memory" && cache != "disk";
}

}  // namespace

void adapt_har_entry(Record& record) {
  if (record.value_of("startedDateTime").empty()) return;
  const Record entry = record;
  record.start(entry.line());
  std::vector<std::string_view> header_names;
  std::vector<std::string_view> header_values;
  const bool is_request = reached_a_server(entry);
  for (size_t at = 0; at < entry.size(); ++at) {
    const auto [name, value] = entry[at];
    if (name == "request.headers.name") {
      header_names.push_back(value);
    } else if (name == "request.headers.value") {
      header_values.push_back(value);
    } else {
      record.add(name, name == "request.method" && !is_request ? "" : value);
    }
  }
  for (size_t at = 0; at < std::min(header_names.size(), header_values.size()); ++at) {
    record.add("request.headers." + std::string(header_names[at]), header_values[at]);
  }
}

}  // namespace sluice
