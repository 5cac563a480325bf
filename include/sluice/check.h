// A question to Sluice and its answer. Plain values, shared by the embedded engine and the client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sluice {

inline constexpr size_t kMaxNameBytes = 512;

enum class Operation : uint8_t {
  charge,
  refund,
  throttle,         // CL.THROTTLE: `subscription` is the key, `cost` the quantity, and Check::rate the limit
  throttle_refund,  // gives `cost` tokens back to such a key, until it is full
  throttle_reset,   // forgets such a key, and needs no rate; the answer's `refill_in_ms` is what the key owed
};

// Whether the operation is on a CL.THROTTLE key, and not under a policy.
constexpr bool is_throttle(Operation operation) { return operation >= Operation::throttle; }

// The limit that a throttle check brings with it. burst * interval_ns is at most kMaxThrottleSpanNs.
struct Rate {
  uint64_t burst = 0;        // tokens held when full
  uint64_t interval_ns = 0;  // time to gain one
};
inline constexpr uint64_t kMaxThrottleSpanNs = 10 * 366 * 86'400'000'000'000ULL;

// The names are views: the caller keeps them alive until the call that takes the check returns.
struct Check {
  std::string_view policy = {};
  std::string_view subscription = {};
  std::string_view resource = {};  // empty: the subscription's bucket alone
  std::string_view region = {};    // empty: the configured region
  uint64_t cost = 1;               // 0 looks without touching
  Operation operation = Operation::charge;
  uint8_t reserve_percent = 0;  // of the subscription's capacity, to be left unspent; not carried by the client
  Rate rate = {};
};

enum class Verdict : uint8_t { admitted, throttled, too_costly, overloaded, error };

// Why a check got no verdict.
enum class Fault : uint8_t { none, unknown_policy, no_subscription, no_resource, name_too_long, bad_rate, no_answer };

// Bits of Answer::refused_by.
inline constexpr uint8_t kResourceLevel = 1;
inline constexpr uint8_t kSubscriptionLevel = 2;

struct LevelAnswer {
  int64_t remaining = -1;     // tokens after the check; -1 if this level does not apply
  uint64_t refill_in_ms = 0;  // until it next gains tokens (throttle: until it is full); not carried by the client
};

struct Answer {
  Verdict verdict = Verdict::admitted;
  Fault fault = Fault::none;
  uint8_t refused_by = 0;
  uint8_t longest_wait = 0;     // the refusing level that takes longest to pay; set in shadow too
  uint64_t retry_after_ms = 0;  // until every level can pay, rounded up; 0 unless throttled
  LevelAnswer resource = {};
  LevelAnswer subscription = {};

  [[nodiscard]] constexpr bool admitted() const { return verdict == Verdict::admitted; }
};

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"admitted", "throttled", "too-costly", "overloaded", "error"};
  return kNames[static_cast<size_t>(verdict)];
}

constexpr std::string_view describe(Fault fault) {
  constexpr std::string_view kCauses[] = {
      "",
      "unknown policy; `sluice policies` lists them",
      "the subscription is empty",
      "this policy limits only resources, and the check names none",
      "a name is longer than 512 bytes",
      "the rate is zero, or takes over ten years to fill",
      "the server did not answer in time",
  };
  return kCauses[static_cast<size_t>(fault)];
}

}  // namespace sluice
