#include "engine/pacing/bucket_estimate.h"

#include <algorithm>

namespace sluice::pacing {
namespace {

constexpr int64_t kMostProbeTokens = 8;
// Unseen callers are believed to spend half as much after this many periods with no sign of them.
constexpr uint64_t kUnseenHalfLifePeriods = 8;

uint64_t divide_up(uint64_t dividend, uint64_t divisor) { return (dividend + divisor - 1) / divisor; }

}  // namespace

// A smooth bucket is like a stepped one that gains one token at a time.
BucketEstimate::BucketEstimate(const Terms& terms, uint64_t probe_time_us)
    : capacity_(terms.capacity),
      refill_(terms.mode == Refill::smooth ? 1 : terms.refill),
      period_us_(divide_up(uint64_t{terms.period_ms} * 1000, terms.mode == Refill::smooth ? terms.refill : 1)),
      probe_time_us_(probe_time_us),
      counts_{{capacity_, 0}} {}

void BucketEstimate::advance(uint64_t now_us) {
  now_us_ = now_us;
  if (now_us < refill_due_us_) return;
  const uint64_t refills = (now_us - refill_due_us_) / period_us_ + 1;
  refill_due_us_ += refills * period_us_;
  credit(std::min(refills, divide_up(capacity_, refill_)) * refill_);
}

void BucketEstimate::credit(int64_t gained_tokens) {
  for (Count& count : counts_) count.tokens = std::min(capacity_, count.tokens + gained_tokens);
  total_credited_ += gained_tokens;
  ++refill_count_;
  has_fresh_answer_ = false;
  highest_tokens_ = tokens();
}

uint64_t BucketEstimate::time_to_refill_us() const {
  return refill_due_us_ == kNever ? period_us_ : refill_due_us_ - now_us_;
}

int64_t BucketEstimate::unseen_per_period() const {
  return unseen_tokens_ >> std::min<uint64_t>(63, (now_us_ - unseen_at_us_) / (kUnseenHalfLifePeriods * period_us_));
}

// What unseen callers may take between the service's last count and the arrival of a call that is sent now: what
// they take on average, and up to one token more for chance.
int64_t BucketEstimate::expected_unseen() const {
  const int64_t per_period = unseen_per_period();
  if (per_period == 0) return 0;
  const uint64_t blind_us = std::min(period_us_, now_us_ - last_answer_us_ + 2 * round_trip_us_);
  const uint64_t thousandths = per_period * divide_up(blind_us * 1000, period_us_);
  return divide_up(thousandths + std::min<uint64_t>(4 * thousandths, 1000), 1000);
}

// The margin never takes all, or a greedy unseen caller would starve ours.
int64_t BucketEstimate::spendable() const {
  const int64_t margin = std::min(expected_unseen(), highest_tokens_ * 2 / 3);
  return tokens() - tokens_in_flight_ - margin;
}

bool BucketEstimate::is_probing() const { return !has_fresh_answer_ && now_us_ < probe_ends_us_; }

// Until an answer confirms them, credited tokens are a guess: the true refill may be smaller, or others may take it.
int64_t BucketEstimate::most_probe_tokens() const {
  const int64_t unseen = unseen_per_period();
  if (2 * unseen > refill_) return 1;
  return std::max(std::min(kMostProbeTokens, tokens() / 4), unseen == 0 ? confirmed_tokens_ / 2 : 0);
}

bool BucketEstimate::has_room_in_flight(int64_t cost) const {
  const int64_t most = is_probing() ? most_probe_tokens() : (tokens() + 1) / 2;
  return tokens_in_flight_ == 0 || tokens_in_flight_ + cost <= most;
}

uint64_t BucketEstimate::wait_us_for(int64_t wanted_tokens) const {
  const uint64_t closed_us = is_closed() ? closed_until_us_ - now_us_ : 0;
  const int64_t lacking = wanted_tokens + tokens_in_flight_ - tokens();
  if (lacking <= 0) return closed_us;
  const uint64_t later_refills = std::min(divide_up(lacking, refill_) - 1, kNever / 2 / period_us_);
  return std::max(closed_us, time_to_refill_us() + later_refills * period_us_);
}

uint64_t BucketEstimate::next_change_us() const {
  if (is_closed()) return closed_until_us_;
  return std::min(tokens() < capacity_ ? refill_due_us_ : kNever, is_probing() ? probe_ends_us_ : kNever);
}

uint64_t BucketEstimate::outdated_at_us() const {
  return now_us_ + wait_us_for(capacity_) + kRhythmPeriods * period_us_;
}

BucketEstimate::SentCharge BucketEstimate::send(int64_t cost) {
  if (tokens_in_flight_ == 0) probe_ends_us_ = now_us_ + probe_time_us_;
  const int64_t unseen = expected_unseen();
  tokens_in_flight_ += cost;
  total_sent_ += cost;
  return {now_us_,          cost,         tokens(), tokens_in_flight_, unseen, total_sent_, total_credited_,
          total_uncounted_, total_unseen_};
}

void BucketEstimate::record(const SentCharge& charge, const Reading& reading, uint64_t retry_after_us) {
  tokens_in_flight_ -= charge.cost;
  if (reading.kind == Reading::Kind::refused) {
    take_count(charge, std::min<uint64_t>(reading.tokens_left.value_or(0), charge.cost - 1), reading.kind);
    refill_due_us_ = closed_until_us_ = std::max(closed_until_us_, now_us_ + retry_after_us);
  } else if (reading.tokens_left) {
    take_count(charge, std::min<uint64_t>(*reading.tokens_left, UINT32_MAX), reading.kind);
  } else if (reading.kind == Reading::Kind::charged) {
    subtract_uncounted(charge.cost);
  } else {
    return;
  }
  round_trip_us_ = std::max(now_us_ - charge.sent_us, round_trip_us_ - round_trip_us_ / 16);
  first_answer_us_ = std::min(first_answer_us_, now_us_);
  last_answer_us_ = now_us_;
  has_fresh_answer_ = true;
  confirmed_tokens_ = tokens();
}

void BucketEstimate::subtract_uncounted(int64_t cost) {
  if (tokens() >= capacity_) refill_due_us_ = now_us_ + period_us_;
  for (Count& count : counts_) count.tokens = std::max<int64_t>(0, count.tokens - cost);
  total_uncounted_ += cost;
}

void BucketEstimate::note_unseen_spending(const SentCharge& charge, int64_t missing_tokens) {
  if (now_us_ - tally_started_us_ >= period_us_) {
    tally_started_us_ = now_us_;
    total_unseen_before_tally_ = total_unseen_;
  }
  // Calls that were in flight together find the same tokens missing.
  total_unseen_ = std::max(total_unseen_, charge.total_unseen + missing_tokens);
  const int64_t tally = std::min(refill_, total_unseen_ - total_unseen_before_tally_);
  if (tally < unseen_per_period()) return;
  unseen_tokens_ = tally;
  unseen_at_us_ = now_us_;
}

void BucketEstimate::take_count(const SentCharge& charge, int64_t left, Reading::Kind kind) {
  const bool is_refused = kind == Reading::Kind::refused;
  const int64_t tokens_before_charge = left + (kind == Reading::Kind::charged ? charge.cost : 0);
  // With no refill and no unseen caller, this many were left even if all our other calls had overtaken this one.
  const int64_t least_left = charge.tokens - charge.tokens_in_flight - (total_sent_ - charge.total_sent);
  // The first counts tell nothing of unseen callers, since the belief before them was a guess.
  const int64_t missing = std::max<int64_t>(least_left - left, is_refused ? 1 : 0);
  if (missing > 0 && charge.sent_us >= first_answer_us_) note_unseen_spending(charge, missing);

  // Whether the count is too low to hold a further refill on top of these tokens.
  const auto lacks_refill_after = [&](int64_t credited) {
    const int64_t gain = std::min(refill_, capacity_ - charge.tokens - credited);
    return gain > 0 && 2 * (left - least_left - credited + charge.expected_unseen / 2) < gain;
  };
  const int64_t credited_since = total_credited_ - charge.total_credited;
  if (!is_refused && lacks_refill_after(0)) {
    left += credited_since;
  } else if (is_refused || !lacks_refill_after(credited_since)) {
    // The refill that was due may have come, so all that is sure is that the next comes within a period.
    if (credited_since == 0 && 2 * (tokens_before_charge - charge.tokens) > refill_) credit(refill_);
    refill_due_us_ = std::max(now_us_ + period_us_, closed_until_us_);
  }
  capacity_ = std::max(capacity_, tokens_before_charge);
  highest_tokens_ = std::max(has_fresh_answer_ ? highest_tokens_ : 0, tokens_before_charge);
  left = std::clamp<int64_t>(left - (total_uncounted_ - charge.total_uncounted), 0, capacity_);

  // A count that was answered before this call was sent is surely older. One that is no lower does not matter.
  std::erase_if(counts_,
                [&](const Count& count) { return count.answered_us <= charge.sent_us || count.tokens >= left; });
  counts_.push_back({left, now_us_});
}

}  // namespace sluice::pacing
