// The messages of grpc.health.v1.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice::grpc {

enum class Health : uint8_t { serving = 1, not_serving = 2, service_unknown = 3 };

// The health of the service that a HealthCheckRequest names, or nothing if the message is malformed.
std::optional<Health> health_asked_by(std::string_view message);

// A HealthCheckResponse with its prefix. The bytes are static.
std::string_view health_response(Health health);

}  // namespace sluice::grpc
