#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "io/protocol/batch.h"

namespace sluice {

// How one request's response is framed. It is stored in ReplySlot::tag, and so must be exactly eight bytes.
struct alignas(8) HttpStyle {
  bool is_head = false;       // the body is left out
  bool is_http_10 = false;    // the response must say Connection: keep-alive
  bool close = false;         // hang up afterwards
  bool is_403_form = false;   // /v1/auth/403: a refusal is a 403, with its status and body in headers
  uint32_t error_status = 0;  // in a reply from http_error()
};

inline HttpStyle style_of(const ReplySlot& reply) { return std::bit_cast<HttpStyle>(reply.tag); }

inline ReplySlot http_reply(ReplySlot::Writer write, HttpStyle style, uint32_t first_check = 0,
                            uint32_t check_count = 0) {
  return {write, {}, std::bit_cast<uint64_t>(style), first_check, check_count, style.close};
}

// `cause` may hold any bytes. It must outlive the batch: a literal, or a copy from Batch::keep().
ReplySlot http_error(HttpStyle style, uint16_t status, std::string_view cause);
// `name` must outlive the batch: a literal, or part of the rules.
ReplySlot http_bad_header(HttpStyle style, std::string_view name);

// Whether the proxy routes admit a request under this policy that they cannot decide. The name is empty if no route was
// found, and then only --shadow counts.
bool is_in_shadow(const Rules& rules, std::string_view policy_name);

// A 503 for a client whose request has not been read.
void write_http_refusal(std::string_view cause, Buffer& out);

// Writers for http_reply().
void write_http_pass(const ReplySlot& reply, const Batch& batch, Buffer& out);        // 200, with nothing decided
void write_http_gate(const ReplySlot& reply, const Batch& batch, Buffer& out);        // one check; a 200 has no body
void write_http_one_answer(const ReplySlot& reply, const Batch& batch, Buffer& out);  // one check, as a JSON object
// Many checks, as a JSON array. ReplySlot::text must hold one CheckFlaw for each check.
void write_http_answers(const ReplySlot& reply, const Batch& batch, Buffer& out);

}  // namespace sluice
