#include "engine/admission/merge.h"

#include <algorithm>
#include <tuple>

#include "engine/admission/holds.h"
#include "engine/admission/renumber.h"
#include "engine/admission/window_counter.h"

namespace sluice {
namespace {

uint64_t tokens_owed(const LimitHistory& history, VersionedBucket entry, uint64_t now_ms) {
  if (entry.version == nullptr) return 0;
  entry = follow_main_timeline(history, entry, now_ms);
  return balance_of(*entry.version, entry.bucket).owed;
}

// For a counter, or a part of a hold. `ours` may be empty.
bool shows_greater_usage(Shard& shard, uint64_t key, uint64_t theirs, Slot ours) {
  const uint64_t now_ms = shard.now_ms();
  switch (counting_kind_of(key)) {
    case CountingKind::hold:
      return ms_left_of(theirs, now_ms) > (ours ? ms_left_of(ours.state(), now_ms) : 0);
    case CountingKind::hold_slot:  // their hold may come later, so it cannot be asked whether it has ended
      return !ours || ms_left_in(shard.table(), ours, now_ms) == 0;
    default:
      const auto usage_in = [&](uint64_t state) {
        const WindowCounter counter = unpack_any_counter(key, state, shard.calendar().unix_ms(now_ms) / 1000);
        return std::tuple(counter.end_s, counter.count);
      };
      return usage_in(theirs) > (ours ? usage_in(ours.state()) : std::tuple<uint64_t, uint64_t>());
  }
}

}  // namespace

Merger::Merger(const LimitHistory& their_history, uint64_t their_now_ns, const LimitHistory& our_history)
    : theirs_(their_history),
      their_now_ns_(their_now_ns),
      ours_(our_history),
      our_versions_(new_versions(their_history, our_history)) {}

void Merger::merge(Shard& shard, uint64_t key, uint64_t their_state) const {
  if (key == 0) return;
  const Slot ours = shard.table().find(key);
  std::optional<uint64_t> greater;
  if (is_bucket_key(key)) {
    greater = greater_bucket(shard, ours, their_state);
  } else if (!is_counting_state(their_state)) {
    greater = greater_debt(shard, ours, their_state);
  } else if (shows_greater_usage(shard, key, their_state, ours)) {
    greater = their_state;
  }
  if (greater) std::ignore = shard.apply(EntryChange::write(key, *greater));
}

std::optional<uint64_t> Merger::greater_bucket(const Shard& shard, Slot ours, uint64_t theirs) const {
  const uint64_t now_ms = shard.now_ms();
  const uint64_t their_now_ms = their_now_ns_ / kNsPerMs;
  VersionedBucket entry = unpack_entry(theirs_, theirs, their_now_ms);
  if (entry.version == nullptr) return std::nullopt;
  entry.bucket.age_ms += now_ms - std::min(now_ms, their_now_ms);
  entry = under_our_limits(entry, now_ms);
  const uint64_t our_debt = ours ? tokens_owed(ours_, unpack_entry(ours_, ours.state(), now_ms), now_ms) : 0;
  if (tokens_owed(ours_, entry, now_ms) <= our_debt) return std::nullopt;
  // An old anchor could wrap before the next pass.
  if (entry.bucket.age_ms > kOldestAnchorMs) entry.bucket = balance_of(*entry.version, entry.bucket);
  return entry.packed_state(now_ms);
}

// The two histories are mostly the same, or have a common past. The version is null if we lack the bucket's level.
VersionedBucket Merger::under_our_limits(VersionedBucket theirs, uint64_t now_ms) const {
  const VersionForPass* const same = ours_.version_of(theirs.version->first_code);
  if (same != nullptr && same->first_code == theirs.version->first_code &&
      static_cast<const Terms&>(*same) == *theirs.version &&
      ours_.levels()[same->level] == theirs_.levels()[theirs.version->level]) {
    return {same, theirs.bucket};
  }
  theirs = follow_main_timeline(theirs_, theirs, now_ms);
  const LimitVersion* const limit = our_versions_[theirs_.index_of(*theirs.version)];
  if (limit == nullptr) return {};
  return {ours_.version_of(limit->first_code), change_terms(*theirs.version, *limit, theirs.bucket, 0)};
}

std::optional<uint64_t> Merger::greater_debt(const Shard& shard, Slot ours, uint64_t theirs) const {
  const uint64_t now_ns = shard.table().header().clock_ns;
  const uint64_t debt_ns = throttle_debt_ns(theirs, std::max(now_ns, their_now_ns_));
  if (debt_ns <= (ours ? throttle_debt_ns(ours.state(), now_ns) : 0)) return std::nullopt;
  return throttle_state(now_ns + debt_ns);
}

}  // namespace sluice
