// The shard's clock, refill pass, reclaiming and reloads. Its decisions are in shard.cpp.
#include <algorithm>

#include "engine/admission/shard.h"

namespace sluice {
namespace {

// In a table this full a deep search mostly fails, and a flood of new names would spend the core on it.
constexpr uint64_t kJammedPercent = 94;
constexpr size_t kShallowSearchLines = 10;

}  // namespace

Shard::Shard(BucketTable table, const PolicyTable& policies)
    : table_(table),
      policies_(&policies),
      now_ms_(table.header().clock_ns / kNsPerMs),
      adopted_ms_(std::max(now_ms_, policies.book().changed_ms())),
      pass_line_(table.lines().size()) {
  counts_.reserve(kMaxPolicies);
  spare_counts_.reserve(kMaxPolicies);
  counts_.resize(policies.policies().size());
}

void Shard::adopt(const PolicyTable& policies) {
  spare_counts_.assign(policies.policies().size(), {});
  for (const PolicyEntry& old : policies_->policies()) {
    const PolicyEntry* same = policies.find(old.name);
    (same != nullptr ? spare_counts_[same->index] : former_counts_) += counts_[old.index];
  }
  counts_.swap(spare_counts_);
  policies_ = &policies;
  adopted_ms_ = std::max(now_ms_, policies.book().changed_ms());
}

VerdictCounts Shard::total_counts() const {
  VerdictCounts total = former_counts_;
  for (const VerdictCounts& counts : counts_) total += counts;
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

Fullness Shard::tend(Slot slot, uint64_t gap_ms) const {
  if (is_throttle_key(slot.key()))
    return slot.state() > table_.header().clock_ns ? Fullness::owed : Fullness::forgotten;
  return sluice::tend(policies_->book(), slot.state(), now_ms_, gap_ms, adopted_ms_);
}

void Shard::sweep(std::span<Line> lines, uint64_t gap_ms) {
  for (Line& line : lines) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      const Slot slot{&line, index};
      if (slot.key() != 0 && tend(slot, gap_ms) == Fullness::forgotten) table_.erase(slot);
    }
  }
}

void Shard::start_pass(uint64_t asked_ms) {
  if (in_pass()) return;
  pass_line_ = 0;
  pass_asked_ms_ = asked_ms;
}

bool Shard::continue_pass(size_t line_count, uint64_t now_ns) {
  advance_clock(now_ns);
  if (!in_pass()) return false;
  const std::span<Line> rest = table_.lines().subspan(pass_line_);
  const std::span<Line> slice = rest.first(std::min(line_count, rest.size()));
  sweep(slice, 0);
  pass_line_ += slice.size();
  if (in_pass()) return true;
  TableHeader& header = table_.header();
  header.swept_ms = std::max(header.swept_ms, std::min(pass_asked_ms_, now_ms_));
  ++pass_count_;
  return false;
}

void Shard::run_pass(uint64_t now_ns) {
  advance_clock(now_ns);
  pass_line_ = 0;
  pass_asked_ms_ = now_ms_;
  continue_pass(table_.lines().size(), now_ns);
}

// Every entry that the search meets is tended, so one that moves behind a pass in progress has not missed it.
Slot Shard::insert(uint64_t key, uint64_t state, uint64_t spared_key) {
  const TableHeader& header = table_.header();
  const bool jammed = header.live_count * 100 >= header.line_count * kSlotsPerLine * kJammedPercent;
  const auto insert_dropping = [&](Fullness droppable) {
    return table_.insert(key, state, jammed ? kShallowSearchLines : BucketTable::kDeepSearchLines,
                         [&](Slot slot) { return tend(slot) < droppable || slot.key() == spared_key; });
  };
  if (header.live_count < header.promised_count) {
    if (const Slot slot = insert_dropping(Fullness::forgotten)) return slot;
  }
  return insert_dropping(Fullness::full);
}

}  // namespace sluice
