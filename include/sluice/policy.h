// What is limited, and how much. Plain values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sluice {

struct Limit {
  uint32_t refill = 0;  // tokens gained per period
  uint32_t capacity = 0;

  bool operator==(const Limit&) const = default;
};

enum class Refill : uint8_t { stepped, smooth };

// A plan: other limits for some subscriptions. A level that is left out keeps the policy's limit.
struct Override {
  std::vector<std::string> subscriptions = {};
  std::optional<Limit> resource = {};
  std::optional<Limit> subscription = {};
};

struct Policy {
  std::string name = {};
  uint32_t period_ms = 60'000;
  Refill refill = Refill::stepped;
  std::optional<Limit> resource = {};
  std::optional<Limit> subscription = {};
  bool ignore_case = false;  // fold ASCII case in subscriptions and resources
  bool shadow = false;       // count what would be refused, and admit it
  std::vector<Override> overrides = {};
};

// What to do with a check that needs a new bucket when the table has no room.
enum class OnFull : uint8_t { deny, admit };

struct PolicySet {
  std::vector<Policy> policies = {};
  std::string region = "default";  // for checks that name none
  OnFull on_full = OnFull::deny;
};

// Azure Compute's published policies.
std::vector<Policy> azure_policies();

}  // namespace sluice
