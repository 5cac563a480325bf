// What a caller can know of a bucket that a remote service keeps, from its limit and from the counts in the answers.
//
// The service charges a call at some instant between its sending and its answer, and answers come in any order. So the
// estimate is a lower bound: it takes the lowest of the counts that may be the newest, and credits a refill only once
// that has surely come. What it cannot bound is the spending of unseen callers, for which it leaves a margin.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tables/limits/limit_history.h"

namespace sluice::pacing {

inline constexpr uint64_t kNever = UINT64_MAX;

// What an answer says of one bucket.
struct Reading {
  enum class Kind : uint8_t { not_charged, charged, refused };
  Kind kind = Kind::charged;
  std::optional<uint64_t> tokens_left = {};
};

class BucketEstimate {
 public:
  // A call's charge to this bucket, and what was believed when it was sent. Its answer is judged against that.
  struct SentCharge {
    uint64_t sent_us = 0;
    int64_t cost = 0;
    int64_t tokens = 0;
    int64_t tokens_in_flight = 0;
    int64_t expected_unseen = 0;
    int64_t total_sent = 0;
    int64_t total_credited = 0;
    int64_t total_uncounted = 0;
    int64_t total_unseen = 0;
  };

  // The bucket is taken to be full. While that is only a guess, few calls are sent, for at most `probe_time_us`.
  BucketEstimate(const Terms& terms, uint64_t probe_time_us);

  // Credits the refills that have surely come. The other methods take this as the time.
  void advance(uint64_t now_us);

  [[nodiscard]] int64_t capacity() const { return capacity_; }
  [[nodiscard]] int64_t refill() const { return refill_; }
  [[nodiscard]] uint64_t period_us() const { return period_us_; }
  // It grows whenever a refill is credited.
  [[nodiscard]] uint64_t refill_count() const { return refill_count_; }
  [[nodiscard]] uint64_t time_to_refill_us() const;
  // What unseen callers have lately spent in a period, up to a refill.
  [[nodiscard]] int64_t unseen_per_period() const;

  // Tokens that the calls in flight do not need, less the margin. It can be negative.
  [[nodiscard]] int64_t spendable() const;
  [[nodiscard]] bool is_closed() const { return now_us_ < closed_until_us_; }
  [[nodiscard]] bool is_full() const { return tokens() >= capacity_ && tokens_in_flight_ == 0; }
  // Only a part of the tokens is risked at a time, so that a wrong estimate costs few refusals.
  [[nodiscard]] bool has_room_in_flight(int64_t cost) const;
  // Until that many tokens have come, if nobody else takes any.
  [[nodiscard]] uint64_t wait_us_for(int64_t wanted_tokens) const;
  // When more may be spent without any answer having come, or kNever.
  [[nodiscard]] uint64_t next_change_us() const;
  // From then on it knows no more than a new estimate would.
  [[nodiscard]] uint64_t outdated_at_us() const;

  SentCharge send(int64_t cost);
  // A refusal closes the bucket for `retry_after_us`.
  void record(const SentCharge& charge, const Reading& reading, uint64_t retry_after_us);

 private:
  struct Count {
    int64_t tokens;
    uint64_t answered_us;
  };

  [[nodiscard]] int64_t tokens() const { return counts_.front().tokens; }
  [[nodiscard]] int64_t expected_unseen() const;
  [[nodiscard]] bool is_probing() const;
  [[nodiscard]] int64_t most_probe_tokens() const;
  void credit(int64_t gained_tokens);
  void subtract_uncounted(int64_t cost);
  void note_unseen_spending(const SentCharge& charge, int64_t missing_tokens);
  void take_count(const SentCharge& charge, int64_t left, Reading::Kind kind);

  int64_t capacity_;
  int64_t refill_;
  uint64_t period_us_;
  uint64_t probe_time_us_;
  uint64_t now_us_ = 0;

  // The counts that may be the service's newest, with the refills since. The first is the lowest.
  std::vector<Count> counts_;
  uint64_t refill_due_us_ = kNever;  // by then a refill has come that no count includes
  uint64_t closed_until_us_ = 0;
  uint64_t refill_count_ = 0;
  int64_t tokens_in_flight_ = 0;
  int64_t total_sent_ = 0;
  int64_t total_credited_ = 0;
  int64_t total_uncounted_ = 0;  // of the calls that were answered without a count

  uint64_t first_answer_us_ = kNever;
  uint64_t last_answer_us_ = 0;
  uint64_t round_trip_us_ = 0;     // the longest of late
  bool has_fresh_answer_ = false;  // one has come since the last refill was credited
  int64_t confirmed_tokens_ = 0;   // at the last answer
  uint64_t probe_ends_us_ = 0;
  int64_t highest_tokens_ = 0;  // since that refill

  int64_t total_unseen_ = 0;  // the tokens that were found missing
  int64_t total_unseen_before_tally_ = 0;
  uint64_t tally_started_us_ = 0;  // a tally of them lasts a period
  int64_t unseen_tokens_ = 0;      // the highest tally of late
  uint64_t unseen_at_us_ = 0;
};

}  // namespace sluice::pacing
