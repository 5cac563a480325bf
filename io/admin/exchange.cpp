#include "io/admin/exchange.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/base/json_writer.h"
#include "io/protocol/http/json.h"

namespace sluice {

AdminResponse admin_error(unsigned status, std::string_view code, std::string_view message) {
  const auto write_error = [&](JsonWriter& json) { write_error_member(json, code, message); };
  return {status, json_object(write_error, JsonEscapes::ascii) + '\n'};
}

AdminResponse method_not_allowed(const std::vector<std::string_view>& methods) {
  AdminResponse response =
      admin_error(405, "MethodNotAllowed", fmt::format("this route takes {}", fmt::join(methods, " ")));
  const bool takes_get = std::find(methods.begin(), methods.end(), "GET") != methods.end();
  response.allow = fmt::format("{}{}", fmt::join(methods, ", "), takes_get ? ", HEAD" : "");
  return response;
}

std::optional<AdminError> read_admin_error(std::string_view body) {
  try {
    const nlohmann::json document = nlohmann::json::parse(body);
    return AdminError{document.at("error").at("code"), document.at("error").at("message")};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace sluice
