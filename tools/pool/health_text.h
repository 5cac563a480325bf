// The answers of the routes about a pool's health, as text.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sluice::pools {

std::string orders_text(nlohmann::json orders);
std::string events_text(nlohmann::json events);
std::string waits_text(nlohmann::json waits);              // empty if there have been none
std::string health_settings_text(nlohmann::json profile);  // empty if none is on

// How long before the timestamp `now` the timestamp `then` was, such as "3h20m", or "-" if either is null.
std::string age_text(const nlohmann::json& then, const nlohmann::json& now);

}  // namespace sluice::pools
