// The JSON bodies of requests, read into the engine's values. Each function throws a Refusal that names the field.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/pools/fleet.h"

namespace sluice::pools {

inline constexpr std::string_view kMixedStateName = "Mix";
// The members of a vmStateDistribution, by Power.
inline constexpr std::array<const char*, 3> kPercentNames = {"runningPercent", "deallocatedPercent",
                                                             "hibernatedPercent"};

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
  uint64_t holder = 0;
  std::string holder_name;
  std::optional<uint64_t> max_probes;
};

enum class Edit : uint8_t { put, patch, patch_replacing_model };

// `stored` is the scale set's document, or empty if it is new.
ScaleSetBody read_scale_set(const ResourceId& id, std::string_view body, std::string_view stored, Edit edit);
// `patched` is the document to which a PATCH applies; empty for a PUT. `stored_schedules` are those that the pool has
// now.
PoolBody read_pool(const ResourceId& id, std::string_view body, std::string_view patched,
                   std::string_view stored_schedules = {});
// A scale set's document with an earlier model and size in place of its own.
std::string with_model(std::string_view document, const EarlierModel& earlier);
// Azure's PATCH replaces the tags as a whole, so a patch that has any is merged into this.
std::string without_tags_replaced_by(std::string_view document, std::string_view patch);
ClaimBody read_claim(std::string_view body, const std::string& idempotency_key);
LeaseBody read_lease(std::string_view body);
uint64_t read_renewal(std::string_view body);  // returns the holder
OrderResult read_result(std::string_view body);

// Applies a JSON merge patch (RFC 7396) to the `document` of a scale set's or a pool's spec.
std::string merged(std::string_view document, std::string_view patch);
std::string merged_without_secrets(std::string_view document, std::string_view patch);

}  // namespace sluice::pools
