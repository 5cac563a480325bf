// The native frame of docs/protocol.md, for both ends of the wire.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "sluice/check.h"

namespace sluice::wire {

static_assert(std::endian::native == std::endian::little, "integers are copied to the wire as they lie in memory");

inline constexpr uint16_t kMagic = 'S' | 'L' << 8;
inline constexpr uint8_t kVersion = 1;

inline constexpr size_t kHeaderBytes = 20;
inline constexpr size_t kAnswerBytes = 20;
inline constexpr size_t kMaxChecks = 1024;
inline constexpr size_t kMaxFrameBytes = 65'536;
inline constexpr size_t kMaxDatagramBytes = 16'000;
inline constexpr size_t kUnfragmentedBytes = 1'400;

enum class Type : uint8_t { checks = 1, route = 2, answers = 129, routed = 130, error = 255 };
constexpr bool is_reply(Type type) { return static_cast<uint8_t>(type) >= 128; }

enum class Error : uint16_t { not_a_frame = 1, version, length, malformed, unroutable, turned_away };

// Flags of a check, and of a request to route.
inline constexpr uint8_t kHasPolicy = 1;
inline constexpr uint8_t kHasRegion = 2;
inline constexpr uint8_t kHasCost = 4;
inline constexpr uint8_t kIsRefund = 8;

// Flags of a routed answer.
inline constexpr uint8_t kMatched = 1;
inline constexpr uint8_t kOverridden = 2;
inline constexpr uint8_t kShadowed = 4;

//  0      2        3     4       8   16     18    20
//  | "SL" | version | type | length | id | count | zero |
struct [[gnu::packed]] Header {
  uint16_t magic = kMagic;
  uint8_t version = kVersion;
  Type type = Type::checks;
  uint32_t length = 0;
  uint64_t id = 0;
  uint16_t count = 0;
  uint16_t zero = 0;
};
static_assert(sizeof(Header) == kHeaderBytes);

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

// Each writer is given room enough, and returns the end of what it wrote.
template <class Value>
char* put(char* at, const Value& value) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

constexpr size_t text_bytes(std::string_view text) { return sizeof(uint16_t) + text.size(); }

// The text is shorter than 64 KiB.
inline char* put_text(char* at, std::string_view text) {
  return std::copy(text.begin(), text.end(), put(at, static_cast<uint16_t>(text.size())));
}

inline char* put_answer(char* at, const Answer& answer) {
  return put(at, PackedAnswer{answer.verdict, answer.refused_by, answer.fault, 0,
                              static_cast<int32_t>(answer.resource.remaining),
                              static_cast<int32_t>(answer.subscription.remaining), answer.retry_after_ms});
}

// `with_policy` is false where the frame's previous check has the same one.
constexpr size_t check_bytes(const Check& check, bool with_policy) {
  return 1 + (with_policy ? text_bytes(check.policy) : 0) + (check.region.empty() ? 0 : text_bytes(check.region)) +
         text_bytes(check.subscription) + text_bytes(check.resource) + (check.cost == 1 ? 0 : sizeof check.cost);
}

inline char* put_check(char* at, const Check& check, bool with_policy) {
  at = put<uint8_t>(at, (with_policy ? kHasPolicy : 0) | (check.region.empty() ? 0 : kHasRegion) |
                            (check.cost == 1 ? 0 : kHasCost) | (check.operation == Operation::refund ? kIsRefund : 0));
  if (with_policy) at = put_text(at, check.policy);
  if (!check.region.empty()) at = put_text(at, check.region);
  at = put_text(put_text(at, check.subscription), check.resource);
  return check.cost == 1 ? at : put(at, check.cost);
}

// Reads untrusted bytes. Past their end it gives zeros and empty texts and remembers, so one test at the end will do.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  template <class Value>
  Value get() {
    Value value{};
    if (const char* bytes = take(sizeof value)) std::memcpy(&value, bytes, sizeof value);
    return value;
  }

  // A view of the reader's bytes.
  std::string_view text() {
    const size_t size = get<uint16_t>();
    const char* bytes = take(size);
    return bytes == nullptr ? std::string_view{} : std::string_view{bytes, size};
  }

  Answer answer() {
    const auto packed = get<PackedAnswer>();
    failed_ |= packed.verdict > Verdict::error || packed.fault > Fault::no_answer;
    return {.verdict = packed.verdict,
            .fault = packed.fault,
            .refused_by = packed.refused_by,
            .retry_after_ms = packed.retry_after_ms,
            .resource = {packed.resource_remaining},
            .subscription = {packed.subscription_remaining}};
  }

  [[nodiscard]] bool failed() const { return failed_; }
  // Everything was there, and nothing is left over.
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
