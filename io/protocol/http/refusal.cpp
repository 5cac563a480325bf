#include "io/protocol/http/refusal.h"

#include <array>
#include <chrono>

#include "io/protocol/http/json.h"
#include "io/protocol/http/response.h"

namespace sluice {
namespace {

// Writes a separator, and then the last `kWidth` digits of the number.
template <int kWidth>
char* put_field(char* at, char separator, uint32_t number) {
  *at = separator;
  for (int place = kWidth; place > 0; --place, number /= 10) at[place] = static_cast<char>('0' + number % 10);
  return at + 1 + kWidth;
}

using TimeText = std::array<char, 64>;

// As Azure writes it: 2024-07-01T19:54:21.0910000+00:00
std::string_view format_time(TimeText& room, uint64_t unix_ms) {
  using namespace std::chrono;
  const sys_time<milliseconds> instant{milliseconds(unix_ms)};
  const sys_days midnight = floor<days>(instant);
  const year_month_day date{midnight};
  const hh_mm_ss clock{instant - midnight};
  char* at = detail::put(room.data(), int{date.year()});
  at = put_field<2>(at, '-', unsigned{date.month()});
  at = put_field<2>(at, '-', unsigned{date.day()});
  at = put_field<2>(at, 'T', clock.hours().count());
  at = put_field<2>(at, ':', clock.minutes().count());
  at = put_field<2>(at, ':', clock.seconds().count());
  at = put_field<3>(at, '.', clock.subseconds().count());
  return {room.data(), detail::put(at, "0000+00:00")};
}

void write_in_azures_shape(JsonWriter& json, const Decision& decision) {
  const LimitPlace place = decision.refusing_limit();
  const PolicyEntry& policy = decision.policy_of(place.check);
  write_azure_refusal_member(
      json, {policy.name, place.level, decision.limits_of(place.check, policy).most_at(place.level),
             decision.outcome.verdict == Verdict::too_costly, decision.batch.wall_ms, decision.outcome.retry_after_ms});
}

void write_in_plain_words(JsonWriter& json, const Decision& decision) {
  const bool is_throttled = decision.outcome.verdict == Verdict::throttled;
  json.begin_object("error");
  json.member("code", json_plain("RateLimited"));
  json.member("message", json_plain(is_throttled ? std::string_view("Too many requests. Try again later.")
                                                 : std::string_view("The request costs more than the limit allows.")));
  json.member("limit", json_plain(decision.policy_of(decision.outcome.deciding_check).name));
  if (is_throttled) json.member("retry_after", decision.retry_after_s());
  json.end_object();
}

}  // namespace

// A policy's name needs no escaping, because fault_in_policy() allows only plain characters in it.
void write_azure_refusal_member(JsonWriter& json, const AzureRefusal& refusal) {
  const auto bucket_name = json_plain(refusal.policy, bucket_suffix(refusal.level));
  const std::string_view cause = refusal.is_too_costly ? std::string_view("it costs more than the limit allows at once")
                                                       : std::string_view("too many requests have been received");
  const std::string_view level =
      refusal.level == kResourceLevel ? std::string_view("resource") : std::string_view("subscription");
  json.begin_object("error");
  json.member("code", json_plain("OperationNotAllowed"));
  json.member("message", json_plain("The server rejected the request because ", cause, " for this ", level, "."));
  json.begin_array("details");
  json.begin_object();
  json.member("code", json_plain("TooManyRequests"));
  json.member("target", bucket_name);
  json.member_holding_json("message", [&](auto& detail) {
    TimeText room;
    detail.begin_object();
    detail.member("operationGroup", bucket_name);
    detail.member("startTime", json_plain(format_time(room, refusal.wall_ms)));
    detail.member("endTime", json_plain(format_time(room, refusal.wall_ms + refusal.retry_after_ms)));
    detail.member("allowedRequestCount", refusal.capacity);
    detail.end_object();
  });
  json.end_object();
  json.end_array();
  json.end_object();
}

void write_refusal_member(JsonWriter& json, const Decision& decision) {
  if (decision.outcome.verdict == Verdict::blocked) {
    write_error_member(json, "Blocked", "This account is blocked.");
  } else if (decision.outcome.verdict == Verdict::overloaded) {
    write_error_member(json, error_code_of(503), "The limiter has no room for a new bucket. Nothing was charged.");
  } else if (decision.batch.rules->speaks_azure) {
    write_in_azures_shape(json, decision);
  } else {
    write_in_plain_words(json, decision);
  }
}

}  // namespace sluice
