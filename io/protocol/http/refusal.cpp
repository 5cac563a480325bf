#include "io/protocol/http/refusal.h"

#include <array>
#include <chrono>

#include "io/protocol/http/json.h"
#include "io/protocol/http/response.h"

namespace sluice {
namespace {

// By whether the request is too costly, and then by whether the resource refused it.
constexpr std::string_view kAzureMessages[2][2] = {
    {"The server rejected the request because too many requests have been received for this subscription.",
     "The server rejected the request because too many requests have been received for this resource."},
    {"The server rejected the request because it costs more than the limit allows at once for this subscription.",
     "The server rejected the request because it costs more than the limit allows at once for this resource."}};

// Writes a separator, and then the last `kWidth` digits of the number.
template <int kWidth>
char* put_field(char* at, char separator, uint32_t number) {
  *at = separator;
  for (int place = kWidth; place > 0; --place, number /= 10) at[place] = static_cast<char>('0' + number % 10);
  return at + 1 + kWidth;
}

// A time as Azure writes it: 2024-07-01T19:54:21.0910000+00:00
class TimeText {
 public:
  // Refusals that follow each other mostly name the same minute, so only the seconds are written each time.
  std::string_view format(uint64_t unix_ms) {
    if (unix_ms / kMinuteMs != minute_) [[unlikely]]
      start_minute(unix_ms / kMinuteMs);
    const auto ms = static_cast<uint32_t>(unix_ms % kMinuteMs);
    put_field<3>(put_field<2>(&text_[seconds_at_], ':', ms / 1000), '.', ms);
    return {text_.data(), size_};
  }

 private:
  static constexpr uint64_t kMinuteMs = 60'000;

  [[gnu::noinline]] void start_minute(uint64_t unix_minute) {
    using namespace std::chrono;
    const sys_time<minutes> instant{minutes(unix_minute)};
    const sys_days midnight = floor<days>(instant);
    const year_month_day date{midnight};
    const hh_mm_ss clock{instant - midnight};
    char* at = detail::put(text_.data(), int{date.year()});
    at = put_field<2>(at, '-', unsigned{date.month()});
    at = put_field<2>(at, '-', unsigned{date.day()});
    at = put_field<2>(at, 'T', clock.hours().count());
    at = put_field<2>(at, ':', clock.minutes().count());
    seconds_at_ = at - text_.data();
    size_ = detail::put(at, ":00.0000000+00:00") - text_.data();
    minute_ = unix_minute;
  }

  std::array<char, 64> text_{};
  uint64_t minute_ = UINT64_MAX;
  size_t seconds_at_ = 0;
  size_t size_ = 0;
};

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
  static constinit thread_local TimeText start_text, end_text;
  const std::string_view start_time = start_text.format(refusal.wall_ms);
  const std::string_view end_time = end_text.format(refusal.wall_ms + refusal.retry_after_ms);
  json.begin_object("error");
  json.member("code", json_plain("OperationNotAllowed"));
  json.member("message", json_plain(kAzureMessages[refusal.is_too_costly][refusal.level == kResourceLevel]));
  json.begin_array("details");
  json.begin_object();
  json.member("code", json_plain("TooManyRequests"));
  json.member("target", bucket_name);
  json.member_holding_json("message", [&](auto& detail) {
    detail.begin_object();
    detail.member("operationGroup", bucket_name);
    detail.member("startTime", json_plain(start_time));
    detail.member("endTime", json_plain(end_time));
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
