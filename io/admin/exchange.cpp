#include "io/admin/exchange.h"

#include <nlohmann/json.hpp>

namespace sluice {

AdminResponse admin_error(unsigned status, std::string_view code, std::string_view message) {
  const nlohmann::json body = {{"error", {{"code", code}, {"message", message}}}};
  return {status, body.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + '\n'};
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
