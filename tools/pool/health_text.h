// The answers of the routes about a pool's health, as text.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sluice::pools {

std::string orders_text(nlohmann::json orders);
std::string events_text(nlohmann::json events);
std::string waits_text(nlohmann::json waits);              // empty if there have been none
std::string health_settings_text(nlohmann::json profile);  // empty if none is on

std::string duration_or_dash(const nlohmann::json& seconds);  // such as "3h20m"

}  // namespace sluice::pools
