#include "io/protocol/http/admit_reply.h"

#include <array>

#include "io/protocol/http/checks.h"
#include "io/protocol/http/date.h"
#include "io/protocol/http/decision.h"
#include "io/protocol/http/json.h"
#include "io/protocol/http/limit_headers.h"
#include "io/protocol/http/no_leader_reply.h"
#include "io/protocol/http/refusal.h"

namespace sluice {
namespace {

// Why an element got no verdict.
class Failure {
 public:
  Failure(const Decision& decision, ElementFlaw flaw)
      : fault_(decision.deciding_answer().fault), is_flawed_(flaw.flaw != CheckFlaw::none) {
    const size_t place = decision.is_group() ? decision.outcome.deciding_check + 1 : flaw.place_in_group;
    char* at = text_.data();
    if (place > 0) at = detail::put(detail::put(detail::put(at, "check "), place), " of the group: ");
    at = detail::put(at, is_flawed_ ? describe(flaw.flaw) : describe(fault_));
    size_ = static_cast<size_t>(at - text_.data());
    assert(size_ <= text_.size());
  }

  // What could not even be read is the caller's mistake on any node.
  [[nodiscard]] bool lacks_leader() const { return fault_ == Fault::no_answer && !is_flawed_; }
  [[nodiscard]] uint32_t status() const { return fault_ == Fault::not_held ? 404 : 400; }
  [[nodiscard]] std::string_view code() const { return fault_ == Fault::not_held ? "NotHeld" : error_code_of(400); }
  [[nodiscard]] std::string_view cause() const { return {text_.data(), size_}; }

 private:
  Fault fault_;
  bool is_flawed_;
  std::array<char, 256> text_;
  size_t size_ = 0;
};

void write_group_members(JsonWriter& json, const Decision& decision) {
  write_verdict_members(json, decision.outcome.verdict, decision.outcome.retry_after_ms);
  json.begin_array("checks");
  for (size_t at = 0; at < decision.checks.size(); ++at) {
    json.begin_object();
    json.member("policy", json_plain(decision.checks[at].policy));  // it names a policy, so it needs no escaping
    write_answer_members(json, decision.answers[at]);
    json.end_object();
  }
  json.end_array();
}

// Returns how many checks the element has, and sets `lacks_leader` if that is why it failed.
size_t write_element(JsonWriter& json, const Batch& batch, uint32_t first_check, ElementFlaw flaw, bool& lacks_leader) {
  const size_t group_size = batch.checks()[first_check].group_size;
  const Answer& answer = batch.answers()[first_check];
  json.begin_object();
  if (group_size == 0 && answer.verdict != Verdict::error) [[likely]] {
    write_answer_members(json, answer);
  } else if (const Decision decision(batch, first_check, std::max<size_t>(1, group_size)); decision.has_failed()) {
    const Failure failure(decision, flaw);
    lacks_leader |= failure.lacks_leader();
    json.member("verdict", json_plain("error"));
    write_error_member(json, failure.code(), failure.cause());
  } else {
    write_group_members(json, decision);
  }
  json.end_object();
  return std::max<size_t>(1, group_size);
}

}  // namespace

void write_http_one_answer(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const Decision decision(batch, reply.first_check, reply.check_count);
  const std::string_view date_line = http_date_line(batch.wall_ms);
  if (decision.has_failed()) {
    const Failure failure(decision, ElementFlaw::unpack(reply.text.front()));
    if (failure.lacks_leader()) return write_http_no_leader(reply, batch, out);
    return HttpResponse(out, style_of(reply), failure.status())
        .finish_with_error(date_line, failure.code(), failure.cause());
  }
  HttpResponse response(out, style_of(reply), decision.status());
  append_limit_headers(out, decision);
  response.finish_with_json(date_line, [&](JsonWriter& json) {
    json.begin_object();
    decision.is_group() ? write_group_members(json, decision) : write_answer_members(json, decision.answers.front());
    if (!decision.outcome.admitted()) write_refusal_member(json, decision);
    json.end_object();
  });
}

void write_http_answers(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const size_t start = out.size();
  bool lacks_leader = false;
  HttpResponse(out, style_of(reply), 200).finish_with_json(http_date_line(batch.wall_ms), [&](JsonWriter& json) {
    json.begin_array();
    uint32_t next_check = reply.first_check;
    for (const char flaw : reply.text) {
      next_check += write_element(json, batch, next_check, ElementFlaw::unpack(flaw), lacks_leader);
    }
    json.end_array();
  });
  if (!lacks_leader) return;
  // The answer is taken back, which spares every other array a search beforehand.
  out.end_at(out.extend(0) - (out.size() - start));
  write_http_no_leader(reply, batch, out);
}

}  // namespace sluice
