// How a shard finds room for a new entry.
#include "engine/admission/shard.h"

namespace sluice {
namespace {

// Searches that will mostly fail are kept short, or a flood of new names would keep the core busy with them.
constexpr size_t kShallowSearchLines = 10;
// If a table's live buckets are within the promised count, yet a policy has used up its share, one entry in twelve is
// forgotten and waits for the pass. This many lines hold about twenty of those.
constexpr size_t kDropSearchLines = 64;

bool is_among(const SparedKeys& spared, Slot slot) { return spared && spared(slot.key()); }

}  // namespace

Slot Shard::insert_entry(uint64_t key, uint64_t state, uint32_t account, const SparedKeys& spared) {
  const auto insert_dropping = [&](Fullness droppable) {
    const size_t line_count = shares_.is_nearly_full() ? kShallowSearchLines : BucketTable::kDeepSearchLines;
    // Refreshing every entry that the search meets matters during a pass: one may move to a line that the pass has
    // already left.
    return table_.insert(key, state, line_count, [&](Slot slot) {
      const bool keeps = refresh_entry(slot) < droppable || is_among(spared, slot);
      keeps ? note_possible_move(slot) : note_removal(slot);
      return keeps;
    });
  };
  Slot slot;
  if (is_below_promised_count()) {
    // Dropping a full bucket shifts the instants of its next refills, so within the promised count it is a last resort.
    slot = insert_dropping(Fullness::forgotten);
  } else if (!shares_.may_borrow(account) && !free_a_place(account, spared)) {
    return {};
  }
  if (!slot) slot = insert_dropping(Fullness::full);
  if (slot) note_addition(slot, account);
  return slot;
}

// For an account that has used up its share: erases entries until it may have one more, and returns whether it may. The
// calls go round the table.
bool Shard::free_a_place(uint32_t account, const SparedKeys& spared) {
  const std::span<Line> lines = table_.lines();
  const uint64_t live_count_before = table_.header().live_count;
  for (size_t left = failed_drop_ms_ == now_ms_ ? kShallowSearchLines : kDropSearchLines; left > 0; --left) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      const Slot slot{&lines[drop_line_], index};
      if (slot.key() == 0) continue;
      const Fullness fullness = refresh_entry(slot);
      if (fullness == Fullness::owed || is_among(spared, slot)) continue;
      const bool may_replace = shares_.may_replace(account, shares_.account_of(slot));
      if (may_replace || fullness == Fullness::forgotten) erase_entry(slot);
      if (may_replace) return true;
    }
    if (++drop_line_ == lines.size()) drop_line_ = 0;
  }
  if (table_.header().live_count == live_count_before) {
    failed_drop_ms_ = now_ms_;
    return false;
  }
  return is_below_promised_count() || shares_.may_borrow(account) || shares_.take_overdraft(account);
}

}  // namespace sluice
