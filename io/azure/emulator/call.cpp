#include "io/azure/emulator/call.h"

#include <algorithm>

#include "io/admin/query.h"
#include "io/base/percent_encoding.h"
#include "io/base/text.h"
#include "tables/routes/route_pattern.h"

namespace sluice::emulator {

std::string_view Call::raw_query() const {
  return std::string_view(request.target).substr(std::min(request.target.size(), request.path().size() + 1));
}

std::string Call::query(std::string_view name) const {
  return percent_decoded(query_value(raw_query(), name).value_or(""));
}

bool Call::expands(std::string_view word) const {
  std::string words = lower_case(query("$expand"));
  std::erase(words, ' ');
  return (',' + words + ',').find(',' + lower_case(word) + ',') != std::string::npos;
}

std::string Call::link_to(std::string_view path) const {
  std::string link = request.origin;
  for (const std::string& segment : segments_of(path, false)) {
    link += '/';
    // Clients look for "Microsoft.Compute" as it is.
    for (const char byte : segment)
      link += byte == '.' || byte == '_' ? std::string{byte} : percent_encoded({&byte, 1});
  }
  constexpr size_t kMostVersionBytes = 64;
  const std::string version = query("api-version").substr(0, kMostVersionBytes);
  return link + "?api-version=" + (version.empty() ? "2024-07-01" : percent_encoded(version));
}

}  // namespace sluice::emulator
