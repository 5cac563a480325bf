#include "io/protocol/http/reply.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "io/base/append.h"
#include "io/protocol/http/checks.h"
#include "io/protocol/http/date.h"
#include "io/protocol/http/json.h"

namespace sluice {
namespace {

struct Status {
  uint16_t number;
  std::string_view reason;
  std::string_view code;  // for error.code
};

constexpr Status kStatuses[] = {
    {200, "OK", ""},
    {429, "Too Many Requests", ""},
    {400, "Bad Request", "BadRequest"},
    {403, "Forbidden", "Forbidden"},
    {404, "Not Found", "NotFound"},
    {405, "Method Not Allowed", "MethodNotAllowed"},
    {413, "Content Too Large", "ContentTooLarge"},
    {414, "URI Too Long", "UriTooLong"},
    {431, "Request Header Fields Too Large", "HeadersTooLarge"},
    {503, "Service Unavailable", "ServiceUnavailable"},
};

const Status& status_numbered(uint32_t number) {
  const Status* const found = std::find_if(std::begin(kStatuses), std::end(kStatuses),
                                           [&](const Status& status) { return status.number == number; });
  assert(found != std::end(kStatuses));
  return *found;
}

constexpr std::string_view kOverloadedCause = "The limiter has no room for a new bucket. Nothing was charged.";

void start_response(Buffer& out, HttpStyle style, uint32_t status) {
  if (status == 200) {
    append(out, "HTTP/1.1 200 OK\r\n");
  } else if (style.is_403_form) {
    append(out, "HTTP/1.1 403 Forbidden\r\nX-Sluice-Status: ", status, "\r\n");
  } else {
    append(out, "HTTP/1.1 ", status, " ", status_numbered(status).reason, "\r\n");
  }
  if (style.close) {
    out.append("Connection: close\r\n");
  } else if (style.is_http_10) {
    out.append("Connection: keep-alive\r\n");
  }
}

void finish_without_body(Buffer& out, std::string_view date_line) {
  append(out, date_line, "Content-Length: 0\r\n\r\n");
}

// The body was written from offset `start` on, before its length was known. This moves it up, and inserts the value of
// Content-Length and the blank line in front of it. A response to HEAD then drops the body.
void insert_length(Buffer& out, size_t start, bool keep_body) {
  const size_t body_bytes = out.size() - start;
  std::array<char, 32> line;
  const size_t line_bytes = detail::put(detail::put(line.data(), body_bytes), "\r\n\r\n") - line.data();
  char* const body = out.extend(line_bytes) - body_bytes;
  std::memmove(body + line_bytes, body, body_bytes);
  std::memcpy(body, line.data(), line_bytes);
  if (!keep_body) out.end_at(body + line_bytes);
}

template <class WriteJson>
void finish_with_json(Buffer& out, HttpStyle style, std::string_view date_line, WriteJson write_json) {
  JsonWriter json(out, JsonEscapes::bytewise);
  if (style.is_403_form) {
    out.append("X-Sluice-Body: ");
    write_json(json);
    out.append("\r\n");
    return finish_without_body(out, date_line);
  }
  append(out, date_line, "Content-Type: application/json\r\nContent-Length: ");
  const size_t start = out.size();
  write_json(json);
  out.append("\n");
  insert_length(out, start, !style.is_head);
}

void write_failure(Buffer& out, HttpStyle style, uint32_t status, std::string_view cause, std::string_view date_line) {
  start_response(out, style, status);
  if (status == 405) out.append("Allow: POST\r\n");
  finish_with_json(out, style, date_line, [&](JsonWriter& json) {
    json.begin_object();
    write_error_member(json, status_numbered(status).code, cause);
    json.end_object();
  });
}

void write_error(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  write_failure(out, style_of(reply), style_of(reply).error_status, reply.text, http_date_line(batch.wall_ms));
}

void write_bad_header(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  std::array<char, 256> cause;
  char* end = detail::put(cause.data(), "the header ");
  end = detail::put(end, reply.text.substr(0, 128));
  end = detail::put(end, " is missing, empty or repeated");
  write_failure(out, style_of(reply), 400, {cause.data(), end}, http_date_line(batch.wall_ms));
}

void append_azure_header(Buffer& out, std::string_view policy, const Answer& answer) {
  append(out, "x-ms-ratelimit-remaining-resource: ");
  if (answer.subscription.remaining >= 0) {
    append(out, "Microsoft.Compute/", policy, bucket_suffix(kSubscriptionLevel), ";", answer.subscription.remaining);
    if (answer.resource.remaining >= 0) append(out, ",");
  }
  if (answer.resource.remaining >= 0) {
    append(out, "Microsoft.Compute/", policy, bucket_suffix(kResourceLevel), ";", answer.resource.remaining);
  }
  append(out, "\r\n");
}

// Writes the IETF's RateLimit headers. The quota `q` is the bucket's capacity, and the window `w` is the time that an
// empty bucket takes to fill.
void append_ietf_headers(Buffer& out, std::string_view policy, const SubscriptionLimits& limits, const Answer& answer,
                         uint64_t time_scale) {
  const auto append_header = [&](std::string_view lead, auto append_parameters) {
    const auto append_item = [&](uint8_t level, const LevelAnswer& left, const LimitVersion* version) {
      if (left.remaining < 0) return;
      append(out, std::exchange(lead, ", "), "\"", policy, bucket_suffix(level), "\"");
      append_parameters(left, *version);
    };
    append_item(kSubscriptionLevel, answer.subscription, limits.subscription);
    append_item(kResourceLevel, answer.resource, limits.resource);
    append(out, "\r\n");
  };
  append_header("RateLimit-Policy: ", [&](const LevelAnswer&, const LimitVersion& version) {
    const uint64_t fill_ms = uint64_t{version.capacity} * version.period_ms / version.refill / time_scale;
    append(out, ";q=", version.capacity, ";w=", std::max<uint64_t>(1, whole_seconds(fill_ms)));
  });
  append_header("RateLimit: ", [&](const LevelAnswer& left, const LimitVersion&) {
    append(out, ";r=", left.remaining, ";t=", whole_seconds(left.refill_in_ms));
  });
}

void append_limit_headers(Buffer& out, const Batch& batch, const PolicyEntry& policy, const Check& check,
                          const Answer& answer) {
  if (answer.resource.remaining < 0 && answer.subscription.remaining < 0) return;
  const Rules& rules = *batch.rules;
  if (rules.headers != LimitHeaders::ietf) append_azure_header(out, policy.name, answer);
  if (rules.headers != LimitHeaders::azure) {
    append_ietf_headers(out, policy.name, rules.policies.limits_for(policy, check.subscription), answer,
                        batch.time_scale);
  }
}

RefusingBucket refusing_bucket(const Rules& rules, const PolicyEntry& policy, const Check& check,
                               const Answer& answer) {
  const SubscriptionLimits limits = rules.policies.limits_for(policy, check.subscription);
  const LimitVersion& version = answer.longest_wait == kResourceLevel ? *limits.resource : *limits.subscription;
  return {policy.name, answer.longest_wait, version.capacity};
}

void write_verdict(const ReplySlot& reply, const Batch& batch, Buffer& out, bool with_answer) {
  const HttpStyle style = style_of(reply);
  const Check& check = batch.checks()[reply.first_check];
  const Answer& answer = batch.answers()[reply.first_check];
  const std::string_view date_line = http_date_line(batch.wall_ms);
  if (answer.verdict == Verdict::error) {
    if (!with_answer && is_in_shadow(*batch.rules, check.policy)) return write_http_pass(reply, batch, out);
    return write_failure(out, style, 400, describe(answer.fault), date_line);
  }

  const PolicyEntry& policy = *batch.rules->policies.find(check.policy);
  const bool is_overloaded = answer.verdict == Verdict::overloaded;
  start_response(out, style, answer.admitted() ? 200 : is_overloaded ? 503 : 429);
  append_limit_headers(out, batch, policy, check, answer);
  if (answer.admitted() && !with_answer) return finish_without_body(out, date_line);

  if (answer.verdict == Verdict::throttled) {
    append(out, "Retry-After: ", std::max<uint64_t>(1, whole_seconds(answer.retry_after_ms)), "\r\n");
  }
  finish_with_json(out, style, date_line, [&](JsonWriter& json) {
    json.begin_object();
    if (with_answer) write_answer_members(json, answer);
    if (is_overloaded) {
      write_error_member(json, status_numbered(503).code, kOverloadedCause);
    } else if (!answer.admitted()) {
      write_throttled_member(json, refusing_bucket(*batch.rules, policy, check, answer), answer, batch.wall_ms);
    }
    json.end_object();
  });
}

void write_element(JsonWriter& json, CheckFlaw flaw, const Answer& answer) {
  json.begin_object();
  if (answer.verdict == Verdict::error) {
    json.member("verdict", json_plain("error"));
    write_error_member(json, status_numbered(400).code,
                       flaw != CheckFlaw::none ? describe(flaw) : describe(answer.fault));
  } else {
    write_answer_members(json, answer);
  }
  json.end_object();
}

}  // namespace

ReplySlot http_error(HttpStyle style, uint16_t status, std::string_view cause) {
  style.error_status = status;
  ReplySlot reply = http_reply(write_error, style);
  reply.text = cause;
  return reply;
}

ReplySlot http_bad_header(HttpStyle style, std::string_view name) {
  ReplySlot reply = http_reply(write_bad_header, style);
  reply.text = name;
  return reply;
}

bool is_in_shadow(const Rules& rules, std::string_view policy_name) {
  const PolicyEntry* const policy = rules.policies.find(policy_name);
  return rules.shadow || (policy != nullptr && policy->shadow);
}

// No batch is at hand to tell the time, and a 5xx needs no Date (RFC 9110, section 6.6.1).
void write_http_refusal(std::string_view cause, Buffer& out) { write_failure(out, {.close = true}, 503, cause, ""); }

void write_http_pass(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  start_response(out, style_of(reply), 200);
  finish_without_body(out, http_date_line(batch.wall_ms));
}

void write_http_gate(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  write_verdict(reply, batch, out, false);
}

void write_http_one_answer(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  write_verdict(reply, batch, out, true);
}

void write_http_answers(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  start_response(out, style_of(reply), 200);
  finish_with_json(out, style_of(reply), http_date_line(batch.wall_ms), [&](JsonWriter& json) {
    json.begin_array();
    for (uint32_t index = 0; index < reply.check_count; ++index) {
      write_element(json, static_cast<CheckFlaw>(reply.text[index]), batch.answers()[reply.first_check + index]);
    }
    json.end_array();
  });
}

}  // namespace sluice
