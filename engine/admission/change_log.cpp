#include "engine/admission/change_log.h"

#include <utility>

#include "tables/buckets/bucket_table.h"
#include "tables/buckets/counting_entry.h"

namespace sluice {

ChangeLog::ChangeLog(size_t capacity)
    : capacity_(capacity),
      filling_(std::make_unique_for_overwrite<EntryChange[]>(capacity)),
      taken_(std::make_unique_for_overwrite<EntryChange[]>(capacity)) {}

void ChangeLog::note_write(const uint64_t& state) { note(EntryChange::write(key_beside(state), state)); }

void ChangeLog::note(EntryChange change) {
  uint32_t& place = places_[(change.key() >> kCountingKindBits) % places_.size()];
  if (place >= count_ || filling_[place].key() != change.key()) {
    if (count_ == capacity_) {
      has_overflowed_ = true;
      return;
    }
    place = count_++;
  }
  filling_[place] = change;
}

std::optional<std::span<const EntryChange>> ChangeLog::take() {
  filling_.swap(taken_);
  const size_t count = std::exchange(count_, 0);
  if (std::exchange(has_overflowed_, false)) return std::nullopt;
  return std::span(taken_.get(), count);
}

}  // namespace sluice
