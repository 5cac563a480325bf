#pragma once

#include <cstdint>
#include <string>

#include "sluice/policy.h"

namespace sluice {

inline constexpr uint32_t kMinPeriodMs = 1'000;
inline constexpr uint32_t kMaxPeriodMs = 86'400'000;
inline constexpr uint32_t kMaxTokens = 1'000'000'000;  // of a capacity or a refill
inline constexpr size_t kMaxPolicies = 4096;

// Each says what is wrong, or returns "" if nothing is. They are separate so that a loader can name the line at fault.
std::string fault_in_limit(const Limit& limit, const Policy& policy);
std::string fault_in_override(const Override& plan, const Policy& policy);
std::string fault_in_policy(const Policy& policy);  // its overrides aside

}  // namespace sluice
