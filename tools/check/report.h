// What `sluice check`, `refund` and `settle` print about policies.
#pragma once

#include <cstdint>
#include <optional>

#include "sluice/client.h"

namespace sluice {

// What the wording depends on, besides the answer.
struct Asked {
  Operation operation;
  std::optional<uint64_t> cost;
  bool by_route;
  uint8_t reserve_percent;
};

void print_text(const RoutedAnswer& routed, const Asked& asked);
void print_json(const RoutedAnswer& routed, const Asked& asked);

}  // namespace sluice
