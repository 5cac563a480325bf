#include "io/protocol/http/json.h"

#include <array>
#include <chrono>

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

}  // namespace

void write_answer_members(JsonWriter& json, const Answer& answer) {
  const bool has_wait = answer.admitted() || answer.verdict == Verdict::throttled;
  json.member("verdict", json_plain(name_of(answer.verdict)));
  json.member("retry_after_ms", has_wait ? static_cast<int64_t>(answer.retry_after_ms) : -1);
  json.member("resource_remaining", answer.resource.remaining);
  json.member("subscription_remaining", answer.subscription.remaining);
  json.begin_array("refused_by");
  if ((answer.refused_by & kResourceLevel) != 0) json.value(json_plain("resource"));
  if ((answer.refused_by & kSubscriptionLevel) != 0) json.value(json_plain("subscription"));
  json.end_array();
}

void write_error_member(JsonWriter& json, std::string_view code, std::string_view message) {
  json.begin_object("error");
  json.member("code", code);
  json.member("message", message);
  json.end_object();
}

void write_throttled_member(JsonWriter& json, const RefusingBucket& bucket, const Answer& answer, uint64_t wall_ms) {
  // A policy's name needs no escaping, because fault_in_policy() allows only plain characters in it.
  const auto bucket_name = json_plain(bucket.policy, bucket_suffix(bucket.level));
  const std::string_view cause = answer.verdict == Verdict::too_costly
                                     ? std::string_view("it costs more than the limit allows at once")
                                     : std::string_view("too many requests have been received");
  const std::string_view level =
      bucket.level == kResourceLevel ? std::string_view("resource") : std::string_view("subscription");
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
    detail.member("startTime", json_plain(format_time(room, wall_ms)));
    detail.member("endTime", json_plain(format_time(room, wall_ms + answer.retry_after_ms)));
    detail.member("allowedRequestCount", bucket.capacity);
    detail.end_object();
  });
  json.end_object();
  json.end_array();
  json.end_object();
}

}  // namespace sluice
