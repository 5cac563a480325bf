#include "io/protocol/http_reply.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "io/protocol/append.h"
#include "io/protocol/http_checks.h"
#include "io/protocol/http_json.h"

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

constexpr std::string_view kOverloadedCause =
    "The limiter has no room for a new bucket, or a queue is full. Nothing was charged.";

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

void finish_without_body(Buffer& out) { append(out, "Content-Length: 0\r\n\r\n"); }

// Puts the length of all that was written from `start` on, and the blank line, in front of it.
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
void finish_with_json(Buffer& out, HttpStyle style, WriteJson write_json) {
  if (style.is_403_form) {
    out.append("X-Sluice-Body: ");
    write_json();
    out.append("\r\n");
    return finish_without_body(out);
  }
  out.append("Content-Type: application/json\r\nContent-Length: ");
  const size_t start = out.size();
  write_json();
  out.append("\n");
  insert_length(out, start, !style.is_head);
}

void write_failure(Buffer& out, HttpStyle style, uint32_t status, std::string_view cause) {
  start_response(out, style, status);
  if (status == 405) out.append("Allow: POST\r\n");
  finish_with_json(out, style, [&] {
    out.append("{");
    append_error_member(out, status_numbered(status).code, cause);
    out.append("}");
  });
}

void write_error(const Reply& reply, const Batch&, Buffer& out) {
  write_failure(out, style_of(reply), style_of(reply).error_status, reply.text);
}

void write_bad_header(const Reply& reply, const Batch&, Buffer& out) {
  std::array<char, 256> cause;
  char* end = detail::put(cause.data(), "the header ");
  end = detail::put(end, reply.text.substr(0, 128));
  end = detail::put(end, " is missing, empty or repeated");
  write_failure(out, style_of(reply), 400, {cause.data(), end});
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

// A bucket's quota is its capacity, and its window the time that it takes to gain as much.
void append_ietf_headers(Buffer& out, std::string_view policy, const Plan& plan, const Answer& answer,
                         uint64_t time_scale) {
  const auto append_header = [&](std::string_view lead, auto append_parameters) {
    const auto append_item = [&](uint8_t level, const LevelAnswer& left, const Tariff* tariff) {
      if (left.remaining < 0) return;
      append(out, std::exchange(lead, ", "), "\"", policy, bucket_suffix(level), "\"");
      append_parameters(left, *tariff);
    };
    append_item(kSubscriptionLevel, answer.subscription, plan.subscription);
    append_item(kResourceLevel, answer.resource, plan.resource);
    append(out, "\r\n");
  };
  append_header("RateLimit-Policy: ", [&](const LevelAnswer&, const Tariff& tariff) {
    const uint64_t fill_ms = uint64_t{tariff.capacity} * tariff.period_ms / tariff.refill / time_scale;
    append(out, ";q=", tariff.capacity, ";w=", std::max<uint64_t>(1, whole_seconds(fill_ms)));
  });
  append_header("RateLimit: ", [&](const LevelAnswer& left, const Tariff&) {
    append(out, ";r=", left.remaining, ";t=", whole_seconds(left.refill_in_ms));
  });
}

void append_limit_headers(Buffer& out, const Batch& batch, const PolicyEntry& policy, const Check& check,
                          const Answer& answer) {
  if (answer.resource.remaining < 0 && answer.subscription.remaining < 0) return;
  const Rules& rules = *batch.rules;
  if (rules.headers != LimitHeaders::ietf) append_azure_header(out, policy.name, answer);
  if (rules.headers != LimitHeaders::azure) {
    append_ietf_headers(out, policy.name, rules.policies.plan_for(policy, check.subscription), answer,
                        batch.time_scale);
  }
}

RefusingBucket refusing_bucket(const Rules& rules, const PolicyEntry& policy, const Check& check,
                               const Answer& answer) {
  const Plan plan = rules.policies.plan_for(policy, check.subscription);
  const Tariff& tariff = answer.longest_wait == kResourceLevel ? *plan.resource : *plan.subscription;
  return {policy.name, answer.longest_wait, tariff.capacity};
}

void write_verdict(const Reply& reply, const Batch& batch, Buffer& out, bool with_answer) {
  const HttpStyle style = style_of(reply);
  const Check& check = batch.checks()[reply.first_check];
  const Answer& answer = batch.answers()[reply.first_check];
  if (answer.verdict == Verdict::error) return write_failure(out, style, 400, describe(answer.fault));

  const PolicyEntry& policy = *batch.rules->policies.find(check.policy);
  const bool is_overloaded = answer.verdict == Verdict::overloaded;
  start_response(out, style, answer.admitted() ? 200 : is_overloaded ? 503 : 429);
  append_limit_headers(out, batch, policy, check, answer);
  if (answer.admitted() && !with_answer) return finish_without_body(out);

  if (answer.verdict == Verdict::throttled) {
    append(out, "Retry-After: ", std::max<uint64_t>(1, whole_seconds(answer.retry_after_ms)), "\r\n");
  }
  finish_with_json(out, style, [&] {
    out.append("{");
    if (with_answer) append_answer_members(out, answer);
    if (with_answer && !answer.admitted()) out.append(",");
    if (is_overloaded) {
      append_error_member(out, status_numbered(503).code, kOverloadedCause);
    } else if (!answer.admitted()) {
      append_throttled_member(out, refusing_bucket(*batch.rules, policy, check, answer), answer, batch.wall_ms);
    }
    out.append("}");
  });
}

void append_element(Buffer& out, CheckFlaw flaw, const Answer& answer) {
  out.append("{");
  if (answer.verdict == Verdict::error) {
    out.append(R"("verdict":"error",)");
    append_error_member(out, status_numbered(400).code,
                        flaw != CheckFlaw::none ? describe(flaw) : describe(answer.fault));
  } else {
    append_answer_members(out, answer);
  }
  out.append("}");
}

}  // namespace

Reply http_error(HttpStyle style, uint16_t status, std::string_view cause) {
  style.error_status = status;
  Reply reply = http_reply(write_error, style);
  reply.text = cause;
  return reply;
}

Reply http_bad_header(HttpStyle style, std::string_view name) {
  Reply reply = http_reply(write_bad_header, style);
  reply.text = name;
  return reply;
}

void write_http_refusal(std::string_view cause, Buffer& out) { write_failure(out, {.close = true}, 503, cause); }

void write_http_pass(const Reply& reply, const Batch&, Buffer& out) {
  start_response(out, style_of(reply), 200);
  finish_without_body(out);
}

void write_http_gate(const Reply& reply, const Batch& batch, Buffer& out) { write_verdict(reply, batch, out, false); }

void write_http_one_answer(const Reply& reply, const Batch& batch, Buffer& out) {
  write_verdict(reply, batch, out, true);
}

void write_http_answers(const Reply& reply, const Batch& batch, Buffer& out) {
  start_response(out, style_of(reply), 200);
  finish_with_json(out, style_of(reply), [&] {
    out.append("[");
    for (uint32_t index = 0; index < reply.check_count; ++index) {
      if (index > 0) out.append(",");
      append_element(out, static_cast<CheckFlaw>(reply.text[index]), batch.answers()[reply.first_check + index]);
    }
    out.append("]");
  });
}

}  // namespace sluice
