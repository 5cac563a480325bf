// The fields that native frames are made of: integers, texts and answers. wire.h puts them together into frames.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "sluice/check.h"

namespace sluice::wire {

static_assert(std::endian::native == std::endian::little, "integers are copied to the wire as they lie in memory");

inline constexpr size_t kAnswerBytes = 20;

struct [[gnu::packed]] PackedAnswer {
  Verdict verdict;
  uint8_t refused_by;
  Fault fault;
  uint8_t zero;
  int32_t resource_remaining;
  int32_t subscription_remaining;
  uint64_t retry_after_ms;
};
static_assert(sizeof(PackedAnswer) == kAnswerBytes);

// Each put function must be given enough room, and returns the end of what it wrote.
template <class Value>
char* put(char* at, const Value& value) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

constexpr size_t text_bytes(std::string_view text) { return sizeof(uint16_t) + text.size(); }

// Writes a 16-bit length and then the bytes, so the text must be shorter than 64 KiB.
inline char* put_text(char* at, std::string_view text) {
  return std::copy(text.begin(), text.end(), put(at, static_cast<uint16_t>(text.size())));
}

// The most tokens left that a short answer can report.
inline constexpr int64_t kMaxShortRemaining = INT32_MAX;

// Clients refuse a short answer with a verdict or a fault that they do not know, so it has the nearest that they do. No
// level refuses a blocked tenant, which tells that verdict from a true `too_costly`. The only later fault that a short
// check can have is `needs_acquire`: its policy is none that a short frame can use.
inline char* put_answer(char* at, const Answer& answer) {
  return put(at, PackedAnswer{answer.verdict == Verdict::blocked ? Verdict::too_costly : answer.verdict,
                              answer.refused_by, answer.fault > Fault::no_answer ? Fault::unknown_policy : answer.fault,
                              0, static_cast<int32_t>(std::min(answer.resource.remaining, kMaxShortRemaining)),
                              static_cast<int32_t>(std::min(answer.subscription.remaining, kMaxShortRemaining)),
                              answer.retry_after_ms});
}

// What the verdict of a short answer to a check stands for.
constexpr Verdict full_verdict(Verdict verdict, uint8_t refused_by) {
  return verdict == Verdict::too_costly && refused_by == 0 ? Verdict::blocked : verdict;
}

// Reads untrusted bytes. A read past their end returns zero or an empty text, and marks the reader as failed, so the
// caller needs to test only once, after its last read.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  template <class Value>
  Value get() {
    Value value{};
    if (const char* start = take(sizeof value)) std::memcpy(&value, start, sizeof value);
    return value;
  }

  // A view of the reader's bytes.
  std::string_view bytes(size_t size) {
    const char* start = take(size);
    return start == nullptr ? std::string_view{} : std::string_view{start, size};
  }
  std::string_view text() { return bytes(get<uint16_t>()); }
  std::string_view rest() { return bytes(static_cast<size_t>(end_ - at_)); }

  Answer answer() {
    const auto packed = get<PackedAnswer>();
    require(packed.verdict <= Verdict::error && packed.fault <= Fault::no_answer);
    return {.verdict = packed.verdict,
            .fault = packed.fault,
            .refused_by = packed.refused_by,
            .retry_after_ms = packed.retry_after_ms,
            .resource = {packed.resource_remaining},
            .subscription = {packed.subscription_remaining}};
  }

  void require(bool is_sound) { failed_ |= !is_sound; }

  [[nodiscard]] bool failed() const { return failed_; }
  // Whether every read succeeded, and no bytes are left over.
  [[nodiscard]] bool finished() const { return !failed_ && at_ == end_; }

 private:
  const char* take(size_t count) {
    if (count > static_cast<size_t>(end_ - at_)) [[unlikely]] {
      failed_ = true;
      at_ = end_;
      return nullptr;
    }
    at_ += count;
    return at_ - count;
  }

  const char* at_;
  const char* end_;
  bool failed_ = false;
};

}  // namespace sluice::wire
