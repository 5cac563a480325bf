// How Azure tells a client about its buckets.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/azure/https/message.h"
#include "sluice/check.h"
#include "tables/azure/resource_manager.h"

namespace sluice::arm {

inline constexpr std::string_view kRemainingHeader = "x-ms-ratelimit-remaining-resource";
inline constexpr std::string_view kArmRefusalCode = "SubscriptionRequestsThrottled";

// These add the headers with the tokens left, for the levels that the answer has.
void add_compute_header(https::Response& response, std::string_view policy, const Answer& answer);
void add_arm_headers(https::Response& response, const ArmPolicyNames& policy, const Answer& answer);

struct Refusal {
  std::string_view policy;
  uint8_t level;  // kResourceLevel or kSubscriptionLevel
  uint64_t capacity;
  uint64_t retry_after_s;  // of real time; 0 if the request costs more than the capacity, so that no wait helps
};

// The 429 of one of Compute's buckets, or of Resource Manager's, with Retry-After but without the headers above.
https::Response compute_refusal(const Refusal& refusal);
https::Response arm_refusal(const Refusal& refusal);

}  // namespace sluice::arm
