// The shard's clock, refill pass, surveys and reloads. Its decisions are in shard_decisions.cpp.
#include <algorithm>
#include <cassert>

#include "engine/admission/expiry.h"
#include "engine/admission/shard.h"

namespace sluice {

Shard::Shard(BucketTable table, const PolicyTable& policies, Calendar calendar)
    : table_(table),
      policies_(&policies),
      now_ms_(table.header().clock_ns / kNsPerMs),
      adopted_ms_(std::max(now_ms_, policies.history().changed_ms())),
      pass_line_(table.lines().size()),
      shares_(table, policies),
      calendar_(calendar) {
  counts_.reserve(kMaxPolicies);
  spare_counts_.reserve(kMaxPolicies);
  counts_by_tag_.reserve(kTagCount);
  counts_.resize(policies.policies().size());
}

void Shard::adopt(const PolicyTable& policies) {
  assert(survey_ == nullptr);
  shares_.adopt(policies);
  spare_counts_.assign(policies.policies().size(), {});
  for (const PolicyEntry& old : policies_->policies()) {
    const PolicyEntry* same = policies.find(old.name);
    (same != nullptr ? spare_counts_[same->index] : former_counts_) += counts_[old.index];
  }
  counts_.swap(spare_counts_);
  policies_ = &policies;
  adopted_ms_ = std::max(now_ms_, policies.history().changed_ms());
}

VerdictCounts Shard::total_counts() const {
  VerdictCounts total = former_counts_;
  for (const VerdictCounts& counts : counts_) total += counts;
  for (const VerdictCounts& counts : counts_by_tag_) total += counts;
  return total += throttle_counts_;
}

void Shard::advance_clock(uint64_t now_ns) {
  TableHeader& header = table_.header();
  if (now_ns <= header.clock_ns) return;
  const uint64_t gap_ms = now_ns / kNsPerMs - now_ms_;
  header.clock_ns = now_ns;
  now_ms_ += gap_ms;
  if (now_ms_ - header.swept_ms <= kLongestGapMs) return;
  if (header.live_count > 0) sweep(table_.lines(), gap_ms);
  header.swept_ms = now_ms_;
  pass_line_ = table_.lines().size();
}

// Tells how far an entry has refilled, and rewrites it if it needs that. See sluice::refresh_entry.
Fullness Shard::refresh_entry(Slot slot, uint64_t gap_ms) {
  uint64_t state = slot.state();
  if (!is_bucket_key(slot.key())) {
    return has_expired(table_, slot.key(), state, table_.header().clock_ns, gap_ms, calendar_) ? Fullness::forgotten
                                                                                               : Fullness::owed;
  }
  Fullness fullness = sluice::refresh_entry(policies_->history(), state, now_ms_, gap_ms, adopted_ms_);
  if (survey_ != nullptr && fullness != Fullness::forgotten) fullness = survey_entry(state, fullness);
  if (state != slot.state()) store_entry(slot.state(), state);
  return fullness;
}

void Shard::sweep(std::span<Line> lines, uint64_t gap_ms) {
  for (Line& line : lines) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      const Slot slot{&line, index};
      if (slot.key() != 0 && refresh_entry(slot, gap_ms) == Fullness::forgotten) erase_entry(slot);
    }
  }
}

void Shard::start_pass(uint64_t asked_ms) {
  if (in_pass() || is_copy_) return;
  pass_line_ = 0;
  pass_asked_ms_ = asked_ms;
}

bool Shard::continue_pass(size_t line_count, uint64_t now_ns) {
  if (is_copy_) return false;
  advance_clock(now_ns);
  if (!in_pass()) return false;
  const std::span<Line> rest = table_.lines().subspan(pass_line_);
  const std::span<Line> slice = rest.first(std::min(lines_to_sweep(line_count), rest.size()));
  sweep(slice, 0);
  pass_line_ += slice.size();
  if (in_pass()) return true;
  TableHeader& header = table_.header();
  header.swept_ms = std::max(header.swept_ms, std::min(pass_asked_ms_, now_ms_));
  ++pass_count_;
  shares_.end_pass();
  return false;
}

void Shard::run_pass(uint64_t now_ns) {
  advance_clock(now_ns);
  pass_line_ = 0;
  pass_asked_ms_ = now_ms_;
  continue_pass(table_.lines().size(), now_ns);
}

// Takes an entry that has just been refreshed into the survey, and returns its fullness after that.
Fullness Shard::survey_entry(uint64_t& state, Fullness fullness) {
  const LimitHistory& history = policies_->history();
  VersionedBucket entry = unpack_entry(history, state, now_ms_);
  if (survey_->settles) {
    if (survey_->dropped_levels[entry.version->level]) return Fullness::forgotten;
    entry = follow_main_timeline(history, entry, now_ms_);
    state = entry.packed_state(now_ms_);
  }
  VersionUse& use = survey_->versions[history.index_of(*entry.version)];
  use.has_entries = true;
  if (!was_checked_since(adopted_ms_, entry.bucket, now_ms_)) {
    use.has_earlier_entries = true;
    use.most_spent = std::max(use.most_spent, entry.bucket.spent);
    use.oldest_anchor_ms = std::min(use.oldest_anchor_ms, now_ms_ - std::min(now_ms_, entry.bucket.age_ms));
  }
  return fullness;
}

// An insert may move an entry to a line that the survey has left. It refreshes that entry, which surveys it too.
bool Shard::continue_survey(LimitSurvey& survey, size_t line_count, uint64_t now_ns) {
  assert(survey.versions.size() == policies_->history().versions().size());
  assert(survey_ == nullptr || survey_ == &survey);
  advance_clock(now_ns);
  if (survey_ == nullptr) survey_line_ = 0;
  survey_ = &survey;
  const std::span<Line> rest = table_.lines().subspan(survey_line_);
  const std::span<Line> slice = rest.first(std::min(lines_to_sweep(line_count), rest.size()));
  sweep(slice, 0);
  survey_line_ += slice.size();
  survey.ended_ms = std::max(survey.ended_ms, now_ms_);
  if (slice.size() == rest.size()) survey_ = nullptr;
  return survey_ != nullptr;
}

}  // namespace sluice
