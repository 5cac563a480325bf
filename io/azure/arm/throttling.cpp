#include "io/azure/arm/throttling.h"

#include <fmt/format.h>

#include "io/azure/arm/scaled_clock.h"
#include "io/protocol/http/json.h"
#include "io/protocol/http/refusal.h"

namespace sluice::arm {
namespace {

https::Response with_retry_after(https::Response response, uint64_t seconds) {
  if (seconds > 0) response.headers.push_back({"Retry-After", std::to_string(seconds)});
  return response;
}

}  // namespace

void add_compute_header(https::Response& response, std::string_view policy, const Answer& answer) {
  std::vector<std::string> counts;
  for (const auto& [level, left] :
       {std::pair{kSubscriptionLevel, answer.subscription}, {kResourceLevel, answer.resource}}) {
    if (left.remaining < 0) continue;
    counts.push_back(fmt::format("Microsoft.Compute/{}{};{}", policy, bucket_suffix(level), left.remaining));
  }
  if (!counts.empty())
    response.headers.push_back({std::string(kRemainingHeader), fmt::to_string(fmt::join(counts, ","))});
}

void add_arm_headers(https::Response& response, const ArmPolicyNames& policy, const Answer& answer) {
  for (const auto& [name, left] :
       {std::pair{policy.principal_header, answer.resource}, {policy.subscription_header, answer.subscription}}) {
    if (left.remaining >= 0) response.headers.push_back({std::string(name), std::to_string(left.remaining)});
  }
}

https::Response compute_refusal(const Refusal& refusal) {
  std::string body = json_object([&](JsonWriter& json) {
    write_azure_refusal_member(json, {refusal.policy, refusal.level, refusal.capacity, refusal.retry_after_s == 0,
                                      ScaledClock::unix_ms(), refusal.retry_after_s * 1000});
  });
  return with_retry_after(https::json_response(429, std::move(body)), refusal.retry_after_s);
}

https::Response arm_refusal(const Refusal& refusal) {
  const std::string message = fmt::format(
      "Too many requests have been received from {} for Resource Manager's limit {}, which holds {}. Try again after "
      "{} seconds.",
      refusal.level == kResourceLevel ? "this principal" : "this subscription", refusal.policy, refusal.capacity,
      refusal.retry_after_s);
  return with_retry_after(https::error_response(429, kArmRefusalCode, message), refusal.retry_after_s);
}

}  // namespace sluice::arm
