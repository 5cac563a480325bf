#include "io/protocol/grpc/health.h"

#include <protozero/pbf_reader.hpp>

namespace sluice::grpc {

std::optional<Health> health_asked_by(std::string_view message) {
  protozero::data_view service;
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next(1, protozero::pbf_wire_type::length_delimited)) service = reader.get_view();
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return service.empty() || service == "ratelimit" ? Health::serving : Health::service_unknown;
}

std::string_view health_response(Health health) {
  // Each is two bytes long: field 1 as a varint, and its value.
  static constexpr char kResponses[][7] = {{0, 0, 0, 0, 2, 8, 1}, {0, 0, 0, 0, 2, 8, 2}, {0, 0, 0, 0, 2, 8, 3}};
  return {kResponses[static_cast<size_t>(health) - 1], sizeof kResponses[0]};
}

}  // namespace sluice::grpc
