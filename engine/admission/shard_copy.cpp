// A shard as the original of other nodes' copies, and as such a copy.
#include <algorithm>

#include "engine/admission/shard.h"

namespace sluice {

// As after a restart, it is not known when the entries' writer adopted the policies.
void Shard::become_original(ChangeLog& changes) {
  changes_ = &changes;
  is_copy_ = false;
  adopted_ms_ = std::max(now_ms_, policies_->history().changed_ms());
}

void Shard::become_copy() {
  changes_ = nullptr;
  is_copy_ = true;
  pass_line_ = table_.lines().size();
}

void Shard::copy_clock(uint64_t now_ns, uint64_t swept_ms) {
  now_ms_ = now_ns / kNsPerMs;
  table_.header().clock_ns = now_ns;
  table_.header().swept_ms = std::min(swept_ms, now_ms_);
  shares_.end_pass();
}

bool Shard::apply(EntryChange change) {
  if (change.key() == 0) return true;
  Slot slot = table_.find(change.key());
  if (change.is_erasure()) {
    if (slot) erase_entry(slot);
    return true;
  }
  if (slot) {
    // A bucket stays in its level's account whatever its code.
    const bool may_change_account = !is_bucket_key(change.key());
    const uint32_t old_account = may_change_account ? shares_.account_of(slot) : 0;
    store_entry(slot.state(), change.state());
    if (may_change_account && shares_.account_of(slot) != old_account)
      shares_.count_moved(old_account, shares_.account_of(slot));
    return true;
  }
  slot = table_.insert(change.key(), change.state(), BucketTable::kDeepSearchLines, [&](Slot other) {
    // An entry that moves during a pass or a survey must not escape it.
    if (!is_copy_) refresh_entry(other);
    note_possible_move(other);
    return true;
  });
  if (!slot) return false;
  note_addition(slot, shares_.account_of(slot));
  return true;
}

// The clock goes first, so that what a kill leaves in a file is not taken for a whole copy.
void Shard::clear() {
  copy_clock(0, 0);
  for (Line& line : table_.lines()) {
    if (table_.header().live_count == 0) break;
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      if (line.keys[index] != 0) table_.erase({&line, index});
    }
  }
  shares_.clear();
  calendar_ = {};
}

}  // namespace sluice
