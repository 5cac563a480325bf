#include "io/protocol/http_json.h"

#include <fmt/compile.h>

#include <chrono>

#include "io/protocol/append.h"

namespace sluice {
namespace {

void append_escaped(Buffer& out, std::string_view text) {
  constexpr size_t kLongestEscape = 6;
  char* at = out.extend(text.size() * kLongestEscape);
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < ' ' || code > '~') {
      at = fmt::format_to(at, FMT_COMPILE("\\u{:04x}"), code);
      continue;
    }
    if (byte == '"' || byte == '\\') *at++ = '\\';
    *at++ = byte;
  }
  out.end_at(at);
}

// As Azure writes it: 2024-07-01T19:54:21.0910000+00:00
void append_time(Buffer& out, uint64_t unix_ms) {
  using namespace std::chrono;
  const sys_time<milliseconds> instant{milliseconds(unix_ms)};
  const sys_days midnight = floor<days>(instant);
  const year_month_day date{midnight};
  const hh_mm_ss clock{instant - midnight};
  constexpr size_t kRoom = 64;
  out.end_at(fmt::format_to(out.extend(kRoom), FMT_COMPILE("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}0000+00:00"),
                            int{date.year()}, unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                            clock.minutes().count(), clock.seconds().count(), clock.subseconds().count()));
}

}  // namespace

void append_answer_members(Buffer& out, const Answer& answer) {
  constexpr std::string_view kLevels[] = {"", R"("resource")", R"("subscription")", R"("resource","subscription")"};
  const bool has_wait = answer.admitted() || answer.verdict == Verdict::throttled;
  append(out, R"("verdict":")", name_of(answer.verdict), R"(","retry_after_ms":)",
         has_wait ? static_cast<int64_t>(answer.retry_after_ms) : -1, R"(,"resource_remaining":)",
         answer.resource.remaining, R"(,"subscription_remaining":)", answer.subscription.remaining,
         R"(,"refused_by":[)", kLevels[answer.refused_by], "]");
}

void append_error_member(Buffer& out, std::string_view code, std::string_view message) {
  append(out, R"("error":{"code":")", code, R"(","message":")");
  append_escaped(out, message);
  out.append(R"("})");
}

// A policy's name needs no escaping; see fault_in_policy().
void append_throttled_member(Buffer& out, const RefusingBucket& bucket, const Answer& answer, uint64_t wall_ms) {
  const std::string_view suffix = bucket_suffix(bucket.level);
  append(out, R"("error":{"code":"OperationNotAllowed","message":"The server rejected the request because )",
         answer.verdict == Verdict::too_costly ? std::string_view("it costs more than the limit allows at once")
                                               : std::string_view("too many requests have been received"),
         " for this ", bucket.level == kResourceLevel ? std::string_view("resource") : std::string_view("subscription"),
         R"(.","details":[{"code":"TooManyRequests","target":")", bucket.policy, suffix,
         R"(","message":"{\"operationGroup\":\")", bucket.policy, suffix, R"(\",\"startTime\":\")");
  append_time(out, wall_ms);
  out.append(R"(\",\"endTime\":\")");
  append_time(out, wall_ms + answer.retry_after_ms);
  append(out, R"(\",\"allowedRequestCount\":)", bucket.capacity, R"(}"}]})");
}

}  // namespace sluice
