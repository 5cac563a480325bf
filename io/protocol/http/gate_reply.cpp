#include "io/protocol/http/gate_reply.h"

#include <algorithm>
#include <array>

#include "io/protocol/http/date.h"
#include "io/protocol/http/decision.h"
#include "io/protocol/http/limit_headers.h"
#include "io/protocol/http/no_leader_reply.h"
#include "io/protocol/http/own_body.h"
#include "io/protocol/http/refusal.h"

namespace sluice {
namespace {

void write_bad_request(const ReplySlot& reply, const Batch& batch, std::string_view cause, Buffer& out) {
  HttpResponse(out, style_of(reply), 400).finish_with_error(http_date_line(batch.wall_ms), error_code_of(400), cause);
}

void write_bad_header(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  std::array<char, 256> cause;
  char* end = detail::put(cause.data(), "the header ");
  end = detail::put(end, reply.text.substr(0, 128));
  end = detail::put(end, " is missing, empty or repeated");
  write_bad_request(reply, batch, {cause.data(), end}, out);
}

void write_failure(const ReplySlot& reply, const Decision& decision, Buffer& out) {
  const Batch& batch = decision.batch;
  const auto is_only_tried = [&](const Check& check) { return is_in_shadow(*batch.rules, check.policy); };
  if (std::ranges::all_of(decision.checks, is_only_tried)) return write_http_pass(reply, batch, out);
  if (decision.deciding_answer().fault == Fault::no_answer) return write_http_no_leader(reply, batch, out);
  write_bad_request(reply, batch, describe(decision.deciding_answer().fault), out);
}

// It is kept out of line, so that an admission pays for none of it.
[[gnu::noinline]] void write_refusal(const ReplySlot& reply, const Decision& decision, Buffer& out) {
  const std::string_view date_line = http_date_line(decision.batch.wall_ms);
  HttpResponse response(out, style_of(reply), decision.status());
  append_limit_headers(out, decision);
  if (const RefusalBody& body = decision.batch.rules->refusal_body; !body.empty() && decision.is_over_a_limit()) {
    return response.finish_with_body(date_line, content_type_of(body), [&] { append_own_body(out, body, decision); });
  }
  response.finish_with_json(date_line, [&](JsonWriter& json) {
    json.begin_object();
    write_refusal_member(json, decision);
    json.end_object();
  });
}

}  // namespace

ReplySlot http_bad_header(HttpStyle style, std::string_view name) {
  ReplySlot reply = http_reply(write_bad_header, style);
  reply.text = name;
  return reply;
}

bool is_in_shadow(const Rules& rules, std::string_view policy_name) {
  const PolicyEntry* const policy = rules.policies.find(policy_name);
  return rules.shadow || (policy != nullptr && policy->shadow);
}

void write_http_pass(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  HttpResponse(out, style_of(reply), 200).finish_without_body(http_date_line(batch.wall_ms));
}

void write_http_gate(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const Decision decision(batch, reply.first_check, reply.check_count);
  if (!decision.outcome.admitted())
    return (decision.has_failed() ? write_failure : write_refusal)(reply, decision, out);
  HttpResponse response(out, style_of(reply), 200);
  append_limit_headers(out, decision);
  response.finish_without_body(http_date_line(batch.wall_ms));
}

}  // namespace sluice
