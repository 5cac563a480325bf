#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "io/protocol/batch.h"

namespace sluice {

// How one request's response is framed. It travels in Reply::tag.
struct alignas(8) HttpStyle {
  bool is_head = false;       // the body is left out
  bool is_http_10 = false;    // keep-alive has to be spelled out
  bool close = false;         // hang up afterwards
  bool is_403_form = false;   // /v1/auth/403: a refusal is a 403, with its status and body in headers
  uint32_t error_status = 0;  // in a reply from http_error()
};

inline HttpStyle style_of(const Reply& reply) { return std::bit_cast<HttpStyle>(reply.tag); }

inline Reply http_reply(Reply::Writer write, HttpStyle style, uint32_t first_check = 0, uint32_t check_count = 0) {
  return {write, {}, std::bit_cast<uint64_t>(style), first_check, check_count, style.close};
}

// `cause` is static or kept. It may hold any bytes.
Reply http_error(HttpStyle style, uint16_t status, std::string_view cause);
// `name` is static or part of the rules.
Reply http_bad_header(HttpStyle style, std::string_view name);

// A 503 for a client whose request has not been read.
void write_http_refusal(std::string_view cause, Buffer& out);

// Writers for http_reply().
void write_http_pass(const Reply& reply, const Batch& batch, Buffer& out);        // 200, with no check behind it
void write_http_gate(const Reply& reply, const Batch& batch, Buffer& out);        // one check; a 200 has no body
void write_http_one_answer(const Reply& reply, const Batch& batch, Buffer& out);  // one check, as a JSON object
// Reply::text has a CheckFlaw for each check.
void write_http_answers(const Reply& reply, const Batch& batch, Buffer& out);

}  // namespace sluice
