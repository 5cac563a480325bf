// The JSON that the HTTP port writes. It is all printable ASCII, so it can also stand in a header.
#pragma once

#include <cstdint>
#include <string_view>

#include "io/protocol/buffer.h"
#include "sluice/check.h"

namespace sluice {

// What Azure appends to a policy's name to name its bucket at this level.
constexpr std::string_view bucket_suffix(uint8_t level) {
  return level == kResourceLevel ? "Resource" : "SubscriptionMaximum";
}

// The bucket that a 429 is about.
struct RefusingBucket {
  std::string_view policy;
  uint8_t level;
  uint32_t capacity;
};

// Each appends members, for the caller to put in braces.
void append_answer_members(Buffer& out, const Answer& answer);
void append_error_member(Buffer& out, std::string_view code, std::string_view message);
void append_throttled_member(Buffer& out, const RefusingBucket& bucket, const Answer& answer, uint64_t wall_ms);

}  // namespace sluice
