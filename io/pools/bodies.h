// The JSON bodies of requests, read into the engine's values. Each function throws a Refusal that names the field.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/pools/fleet.h"

namespace sluice::pools {

struct ScaleSetBody {
  ScaleSetSpec spec;
  std::optional<uint64_t> capacity;
};

struct PoolBody {
  PoolSpec spec;
  ResourceId scale_set;
};

struct ClaimBody {
  Claim claim;
  uint64_t wait_ms = 0;
};

struct LeaseBody {
  uint64_t max = 1;
  uint64_t max_deletes = 1;
  std::optional<std::string> scale_set;  // an id or a name
  std::optional<std::string> pool;
  uint64_t wait_ms = 0;
};

// `patched` is the document to which a PATCH applies; empty for a PUT.
ScaleSetBody read_scale_set(const ResourceId& id, std::string_view body, std::string_view patched);
PoolBody read_pool(const ResourceId& id, std::string_view body, std::string_view patched);
ClaimBody read_claim(std::string_view body, const std::string& idempotency_key);
LeaseBody read_lease(std::string_view body);
OrderResult read_result(std::string_view body);

// Any bytes as a JSON string.
std::string json_string(std::string_view text);
// A JSON merge patch (RFC 7396) applied to a document that one of the above has kept.
std::string merged(std::string_view document, std::string_view patch);

}  // namespace sluice::pools
