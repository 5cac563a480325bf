// A question to Sluice and its answer. Plain values, shared by the embedded engine and the client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace sluice {

inline constexpr size_t kMaxNameBytes = 512;
inline constexpr size_t kMaxGroupSize = 15;

enum class Operation : uint8_t {
  charge,
  refund,
  throttle,         // CL.THROTTLE: `subscription` is the key, `cost` the quantity, and Check::rate the limit
  throttle_refund,  // gives `cost` tokens back to such a key, until it is full
  throttle_reset,   // forgets such a key, and needs no rate; the answer's `refill_in_ms` is what the key owed
  settle,           // a charge that is never refused: it takes a quota past its limit, and a bucket into its overdraft
  acquire,          // takes a hold under a policy of N at once; in a group, `charge` does so too
  release,          // ends the hold Check::hold_id, and needs no names
  renew,            // makes that hold last as long again, from now
  count,            // adds `cost` hits to a counter of Envoy's rate-limit service; see Counting
  uncount,          // takes them off again, down to 0
};

// Whether the operation is on a CL.THROTTLE key, and not under a policy.
constexpr bool is_throttle(Operation operation) {
  return operation >= Operation::throttle && operation <= Operation::throttle_reset;
}

constexpr bool is_counting(Operation operation) { return operation >= Operation::count; }

// The limit that a throttle check brings with it. burst * interval_ns is at most kMaxThrottleSpanNs.
struct Rate {
  uint64_t burst = 0;        // tokens held when full
  uint64_t interval_ns = 0;  // time to gain one
};
inline constexpr uint64_t kMaxThrottleSpanNs = 10 * 366 * 86'400'000'000'000ULL;

// What the server adds to a check that counts, which no client can send. In such a check, `hold_id` is the hash that
// names the counter, and `rate` has the limit and the length of the window. The names are only for the statistics.
struct Counting {
  static constexpr uint8_t kRefusesAlone = 1;     // if it is over, its group is refused
  static constexpr uint8_t kRefusesTogether = 2;  // its group is refused if all such checks are over
  static constexpr uint8_t kAlwaysCharged = 4;    // even if its group is refused
  static constexpr uint8_t kInShadow = 8;         // the statistics show its refusal as one that was not enforced

  uint16_t tag = 0;  // tells the domain
  uint8_t traits = 0;
};

// The names are views: the caller keeps them alive until the call that takes the check returns.
struct Check {
  std::string_view policy = {};
  std::string_view subscription = {};
  std::string_view resource = {};  // empty: the subscription's bucket alone
  std::string_view region = {};    // empty: the configured region
  uint64_t cost = 1;               // 0 looks without touching
  Operation operation = Operation::charge;
  uint8_t reserve_percent = 0;  // of the subscription's capacity, to be left unspent; over 100 counts as 100
  Rate rate = {};
  uint64_t hold_id = 0;  // for release and renew
  // Set on the first check of a group: how many checks, with this one, are admitted together or not at all.
  uint8_t group_size = 0;
  uint8_t secret_levels = 0;  // the levels whose names hold a credential, which a server shows only as a digest
  Counting counting = {};
};

enum class Verdict : uint8_t { admitted, throttled, too_costly, overloaded, error, blocked };

// Why a check got no verdict.
enum class Fault : uint8_t {
  none,
  unknown_policy,
  no_subscription,
  no_resource,
  name_too_long,
  bad_rate,
  no_answer,
  bad_group,
  needs_acquire,
  has_no_holds,
  not_held,
};

// Bits of Answer::refused_by and Check::secret_levels.
inline constexpr uint8_t kResourceLevel = 1;
inline constexpr uint8_t kSubscriptionLevel = 2;

struct LevelAnswer {
  // Tokens, quota or holds left after the check, and 0 if the level is overdrawn. -1 if the level does not apply.
  int64_t remaining = -1;
  // Until a bucket next gains tokens, a quota's window ends, the first hold ends, or a throttle key is full. It is not
  // carried by the client.
  uint64_t refill_in_ms = 0;
};

// One of the N at once. An id is never 0, and is never given twice.
struct Hold {
  uint64_t id = 0;
  uint64_t ends_in_ms = 0;  // unless it is renewed
};

struct Answer {
  Verdict verdict = Verdict::admitted;
  Fault fault = Fault::none;
  uint8_t refused_by = 0;
  uint8_t longest_wait = 0;     // the refusing level that takes longest to pay; set in shadow too
  uint64_t retry_after_ms = 0;  // until every level can pay, rounded up; 0 unless throttled
  LevelAnswer resource = {};
  LevelAnswer subscription = {};
  Hold hold = {};  // that the check took or renewed

  [[nodiscard]] constexpr bool admitted() const { return verdict == Verdict::admitted; }
};

// What became of a group. Each of its checks has an Answer too, with what that check alone says. One that says
// `admitted` was charged only if the whole group was admitted.
struct GroupAnswer {
  Verdict verdict = Verdict::admitted;
  uint64_t retry_after_ms = 0;  // the longest of the checks' waits; 0 unless throttled
  size_t deciding_check = 0;    // the index of the first check that has this verdict and this wait

  [[nodiscard]] constexpr bool admitted() const { return verdict == Verdict::admitted; }
};

// The gravest verdict wins, in the order error, blocked, too costly, throttled, overloaded.
constexpr GroupAnswer group_answer(std::span<const Answer> answers) {
  constexpr uint8_t kGravity[] = {0, 2, 3, 1, 5, 4};  // by Verdict
  GroupAnswer group;
  for (size_t at = 0; at < answers.size(); ++at) {
    const Answer& answer = answers[at];
    if (answer.verdict == group.verdict
            ? answer.retry_after_ms > group.retry_after_ms
            : kGravity[static_cast<size_t>(answer.verdict)] > kGravity[static_cast<size_t>(group.verdict)]) {
      group = {answer.verdict, answer.retry_after_ms, at};
    }
  }
  return group;
}

constexpr std::string_view name_of(Verdict verdict) {
  constexpr std::string_view kNames[] = {"admitted", "throttled", "too-costly", "overloaded", "error", "blocked"};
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
      "a group is 1 to 15 checks under policies, and holds no other group",
      "this policy limits how many run at once; acquire a hold, at a cost of 1, and release it",
      "this policy has no holds; only one with `concurrent` has",
      "there is no such hold; it has ended or was released",
  };
  return kCauses[static_cast<size_t>(fault)];
}

}  // namespace sluice
