#pragma once

#include <cstdint>
#include <string_view>

#include "io/protocol/batch.h"
#include "io/protocol/http/response.h"

namespace sluice {

// What can be wrong with one check or one group in valid JSON. The rest of its array is still answered.
enum class CheckFlaw : uint8_t {
  none,
  not_an_object,
  unknown_key,
  no_policy,
  bad_name,
  bad_cost,
  bad_reserve,
  bad_flag,
  bad_hold_id,
  two_operations,
  bad_group,
  not_for_a_group,
};

constexpr std::string_view describe(CheckFlaw flaw) {
  constexpr std::string_view kCauses[] = {
      "",
      "a check must be a JSON object",
      ("unknown key; a check has policy, subscription, resource, cost, region, reserve, refund, settle, acquire, "
       "release and renew, and a group has all"),
      "the check names no policy",
      "policy, subscription, resource and region must be strings",
      "the cost is not a whole number, 0 or more",
      "the reserve is not a whole number from 0 to 100, which is a percentage of the subscription's capacity",
      "refund, settle and acquire must be true or false",
      "release and renew take the id of a hold, a string of 16 hexadecimal digits",
      "a check can be only one of refund, settle, acquire, release and renew",
      "a group has the one key all, with an array of 1 to 15 checks",
      "a group cannot hold another group, a release or a renewal; send those beside it, in an array",
  };
  return kCauses[static_cast<size_t>(flaw)];
}

// Why an element of a body was not decided. An empty check stands in for it, which the engine answers with an error.
// It packs into one byte, so the flaws of a body never take more room in the batch than the body had.
struct ElementFlaw {
  CheckFlaw flaw = CheckFlaw::none;
  uint8_t place_in_group = 0;  // of the check that has the flaw, from 1; 0 if it is the element's own

  [[nodiscard]] char packed() const { return static_cast<char>(place_in_group << 4 | static_cast<uint8_t>(flaw)); }
  static ElementFlaw unpack(char byte) {
    const auto bits = static_cast<uint8_t>(byte);
    return {static_cast<CheckFlaw>(bits & 15), static_cast<uint8_t>(bits >> 4)};
  }
};
static_assert(static_cast<uint8_t>(CheckFlaw::not_for_a_group) < 16 && kMaxGroupSize < 16);

// Adds the checks of a /v1/admit body to the batch, with one reply for them all. The body has at most kMaxRequestBytes.
void add_json_checks(std::string_view body, HttpStyle style, Batch& batch);

}  // namespace sluice
