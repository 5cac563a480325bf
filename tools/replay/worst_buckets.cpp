#include "tools/replay/worst_buckets.h"

#include <algorithm>
#include <unordered_map>

namespace sluice {
namespace {

constexpr size_t kMostBuckets = 6;
constexpr size_t kMostBucketsThatRefusedNothing = 2;
constexpr int64_t kMostGapNs = 3'600'000 * kNsPerMs;

// A bucket that is kept empty admits a few requests after each refill, and that does not end its spell. Nor does a
// pause that is too short to see in a plot of the whole log.
int64_t gap_ns_for(const ReplayedBucket& bucket, const Totals& totals) {
  const int64_t period_ns = bucket.policy->kind == PolicyKind::quota ? kMostGapNs : bucket.policy->period_ms * kNsPerMs;
  return std::max(std::min(period_ns, kMostGapNs), (totals.last_ns - totals.first_ns) / 200);
}

std::vector<WorstBucket> buckets_that_refused(const Replay& replay, const Totals& totals) {
  std::vector<WorstBucket> buckets;
  std::unordered_map<uint32_t, size_t> places;
  for (const ReplayedRequest& request : replay.requests()) {
    if (request.verdict != Verdict::throttled) continue;  // no number of tokens would have helped the others
    for (const ReplayedCheck& check : replay.checks_of(request)) {
      for (const uint32_t number : {check.subscription, check.resource}) {
        if (number == kNoBucket || (check.refused_by & replay.buckets()[number].level()) == 0) continue;
        const auto [place, is_new] = places.try_emplace(number, buckets.size());
        if (is_new) buckets.push_back({number});
        buckets[place->second].refusals_ns.push_back(request.time_ns);
      }
    }
  }
  for (WorstBucket& bucket : buckets) {
    std::ranges::sort(bucket.refusals_ns);
    bucket.spells = spells_of(bucket.refusals_ns, gap_ns_for(replay.buckets()[bucket.number], totals));
  }
  return buckets;
}

// Moves the candidate with the highest score to `chosen`.
void choose_by(const auto& score_of, const Replay& replay, std::vector<WorstBucket>& candidates,
               std::vector<WorstBucket>& chosen) {
  const auto best = std::ranges::min_element(candidates, [&](const WorstBucket& left, const WorstBucket& right) {
    if (score_of(left) != score_of(right)) return score_of(left) > score_of(right);
    return is_named_before(replay.buckets()[left.number], replay.buckets()[right.number], replay);
  });
  if (best == candidates.end()) return;
  chosen.push_back(std::move(*best));
  candidates.erase(best);
}

}  // namespace

std::vector<DrySpell> spells_of(std::span<const int64_t> refusals_ns, int64_t gap_ns) {
  std::vector<DrySpell> spells;
  for (const int64_t time_ns : refusals_ns) {
    if (spells.empty() || time_ns - spells.back().last_ns > gap_ns) spells.push_back({time_ns, time_ns, 0});
    spells.back().last_ns = time_ns;
    ++spells.back().refused;
  }
  return spells;
}

int64_t WorstBucket::dry_ns() const {
  int64_t total_ns = 0;
  for (const DrySpell& spell : spells) total_ns += spell.length_ns();
  return total_ns;
}

DrySpell WorstBucket::worst_spell() const { return std::ranges::max(spells, {}, &DrySpell::refused); }

std::vector<WorstBucket> worst_buckets(const Replay& replay, const Totals& totals) {
  std::vector<WorstBucket> candidates = buckets_that_refused(replay, totals);
  std::vector<WorstBucket> chosen;
  const auto refusals = [](const WorstBucket& bucket) { return bucket.refusals_ns.size(); };
  const auto dry_time = [&](const WorstBucket& bucket) { return std::pair(bucket.dry_ns(), refusals(bucket)); };
  while (!candidates.empty() && chosen.size() < kMostBuckets) {
    choose_by(refusals, replay, candidates, chosen);
    choose_by(dry_time, replay, candidates, chosen);
  }
  if (!chosen.empty()) return chosen;

  for (uint32_t number = 0; number < replay.buckets().size(); ++number) {
    const ReplayedBucket& bucket = replay.buckets()[number];
    if (bucket.requests > 0 && bucket.needed_capacity > 0) candidates.push_back({number});
  }
  const auto share_needed = [&](const WorstBucket& each) {
    const ReplayedBucket& bucket = replay.buckets()[each.number];
    return static_cast<double>(bucket.needed_capacity) / static_cast<double>(std::max<uint64_t>(bucket.capacity(), 1));
  };
  while (!candidates.empty() && chosen.size() < kMostBucketsThatRefusedNothing) {
    choose_by(share_needed, replay, candidates, chosen);
  }
  return chosen;
}

}  // namespace sluice
