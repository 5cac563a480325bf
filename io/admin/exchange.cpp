#include "io/admin/exchange.h"

#include <nlohmann/json.hpp>

namespace sluice {

AdminResponse admin_error(unsigned status, std::string_view code, std::string_view message) {
  const nlohmann::json body = {{"error", {{"code", code}, {"message", message}}}};
  return {status, body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n'};
}

}  // namespace sluice
