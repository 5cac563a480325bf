#pragma once

#include <string_view>

#include "io/protocol/batch.h"
#include "io/protocol/http/reply.h"

namespace sluice {

// What can be wrong with one check in valid JSON. The other checks of its array are still answered.
enum class CheckFlaw : char { none, not_an_object, unknown_key, no_policy, bad_name, bad_cost, bad_refund };

constexpr std::string_view describe(CheckFlaw flaw) {
  constexpr std::string_view kCauses[] = {
      "",
      "a check must be a JSON object",
      "unknown key; a check has policy, subscription, resource, cost, region and refund",
      "the check names no policy",
      "policy, subscription, resource and region must be strings",
      "the cost is not a whole number, 0 or more",
      "refund must be true or false",
  };
  return kCauses[static_cast<size_t>(flaw)];
}

// Adds the checks of a /v1/admit body to the batch, with one reply for them all. The body has at most kMaxRequestBytes.
void add_json_checks(std::string_view body, HttpStyle style, Batch& batch);

}  // namespace sluice
