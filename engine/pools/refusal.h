#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "engine/pools/records.h"

namespace sluice::pools {

// A request that cannot be met. It is thrown before anything changes.
struct Refusal : std::runtime_error {
  enum class Kind : uint8_t { invalid, not_found, conflict };

  Refusal(const char* error_code, const std::string& message, Kind refusal_kind = Kind::invalid)
      : std::runtime_error(message), code(error_code), kind(refusal_kind) {}

  const char* code;
  Kind kind;
};

// Throws a Refusal if `held` would grow past `limit` when `added` more come. `what` names the things that are counted.
void require_room(uint64_t held, uint64_t added, uint64_t limit, const char* what);

// Each throws a Refusal for the first rule that is broken.
void require_valid(const ScaleSetSpec& scale_set);
void require_valid(const PoolSpec& pool);
void require_compatible(const ScaleSetSpec& scale_set, const PoolSpec& pool);

}  // namespace sluice::pools
