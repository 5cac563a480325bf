#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

// Both parts are still percent-encoded.
struct QueryParameter {
  std::string_view name;
  std::string_view value;
};
std::vector<QueryParameter> parameters_of(std::string_view query);

// The value of a query's parameter, still percent-encoded. Names ignore case, and may be percent-encoded too.
std::optional<std::string_view> query_value(std::string_view query, std::string_view name);

// The $skiptoken that continues a list after the item with this key. It is the key in hexadecimal, which no client's
// decoding and encoding of a link can change.
std::string skip_token_of(std::string_view key);
// The reverse. Returns nothing if the text is no token.
std::optional<std::string> key_in_skip_token(std::string_view token);

}  // namespace sluice
