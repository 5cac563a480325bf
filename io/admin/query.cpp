#include "io/admin/query.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/base/percent_encoding.h"
#include "tables/ascii_case.h"
#include "tables/read_integer.h"

namespace sluice {

std::vector<QueryParameter> parameters_of(std::string_view query) {
  std::vector<QueryParameter> parameters;
  while (!query.empty()) {
    const std::string_view parameter = query.substr(0, query.find('&'));
    query.remove_prefix(std::min(query.size(), parameter.size() + 1));
    if (parameter.empty()) continue;
    const std::string_view name = parameter.substr(0, parameter.find('='));
    parameters.push_back({name, parameter.substr(std::min(parameter.size(), name.size() + 1))});
  }
  return parameters;
}

std::optional<std::string_view> query_value(std::string_view query, std::string_view name) {
  for (const QueryParameter& parameter : parameters_of(query)) {
    if (equal_folded(percent_decoded(parameter.name), name)) return parameter.value;
  }
  return std::nullopt;
}

std::string skip_token_of(std::string_view key) {
  std::string token;
  for (const unsigned char byte : key) token += fmt::format("{:02x}", byte);
  return token;
}

std::optional<std::string> key_in_skip_token(std::string_view token) {
  if (token.size() % 2 != 0) return std::nullopt;
  std::string key;
  for (size_t at = 0; at < token.size(); at += 2) {
    uint8_t byte = 0;
    if (!read_integer(token.substr(at, 2), byte, 16)) return std::nullopt;
    key += static_cast<char>(byte);
  }
  return key;
}

}  // namespace sluice
