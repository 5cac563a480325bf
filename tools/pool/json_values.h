#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace sluice::pools {

// A value as the body of a request. JSON null stands for no body.
inline std::string body_of(const nlohmann::json& value) {
  return value.is_null() ? "" : value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// A value as a table shows it: a string without its quotes, and null as a dash.
inline std::string text_of(const nlohmann::json& value) {
  if (value.is_null()) return "-";
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace sluice::pools
