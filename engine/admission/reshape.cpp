#include "io/state/reshape.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "engine/admission/bucket.h"
#include "io/formats/text.h"

namespace sluice {
namespace {

struct Entry {
  uint64_t key;
  uint64_t state;
};

// Hands `take` the entries of one fullness, tended, a few at a time so that it can prefetch for them.
template <class Take>
void for_entries(const TableFile& file, const LimitBook& book, uint64_t now_ns, Fullness wanted, Take take) {
  constexpr size_t kBatchSize = 32;
  const uint64_t now_ms = now_ns / kNsPerMs;
  std::vector<Entry> batch;
  for (uint32_t shard = 0; shard < file.shape().shard_count; ++shard) {
    const BucketTable table = file.table(shard);
    const uint64_t clock_ms = table.header().clock_ns / kNsPerMs;
    // As in Shard::advance_clock, anchors are read against the old clock only if they may have wrapped since.
    const uint64_t gap_ms = now_ms - table.header().swept_ms <= kLongestGapMs ? 0 : now_ms - clock_ms;
    const auto fullness_of = [&](Entry& entry) {
      if (is_throttle_key(entry.key)) return entry.state > now_ns ? Fullness::owed : Fullness::forgotten;
      return tend(book, entry.state, now_ms, gap_ms, std::max(clock_ms, book.changed_ms()));
    };
    for (const Line& line : table.lines()) {
      for (unsigned index = 0; index < kSlotsPerLine; ++index) {
        Entry entry{line.keys[index], line.states[index]};
        if (entry.key != 0 && fullness_of(entry) == wanted) batch.push_back(entry);
      }
      if (batch.size() < kBatchSize) continue;
      take(batch);
      batch.clear();
    }
  }
  take(batch);
}

// False if there is no room. A kill can leave an entry in two slots, so the key may be there already.
bool place(BucketTable& table, Entry entry) {
  return table.find(entry.key) ||
         table.insert(entry.key, entry.state, BucketTable::kDeepSearchLines, [](Slot) { return true; });
}

}  // namespace

void reshape(const TableFile& from, const TableFile& to, const LimitBook& book, uint64_t now_ns) {
  const auto shard_count = static_cast<uint32_t>(to.shape().shard_count);
  std::vector<BucketTable> tables;
  for (uint32_t shard = 0; shard < shard_count; ++shard) tables.push_back(to.table(shard));

  std::vector<uint64_t> owed_counts(shard_count);
  bool fits = true;
  for_entries(from, book, now_ns, Fullness::owed, [&](const std::vector<Entry>& batch) {
    for (const Entry& entry : batch) tables[shard_of(entry.key, shard_count)].prefetch(entry.key);
    for (const Entry& entry : batch) {
      const uint32_t shard = shard_of(entry.key, shard_count);
      ++owed_counts[shard];
      fits = fits && place(tables[shard], entry);
    }
  });
  if (!fits) {
    const uint64_t most_owed = *std::max_element(owed_counts.begin(), owed_counts.end());
    throw std::runtime_error(fmt::format(
        "the saved buckets that are still owed tokens do not fit ({} in the fullest shard); with --shards {} they need "
        "--buckets {} or more. The saved state is unchanged",
        with_commas(most_owed), shard_count, most_owed * shard_count));
  }

  for_entries(from, book, now_ns, Fullness::full, [&](const std::vector<Entry>& batch) {
    for (const Entry& entry : batch) {
      BucketTable& table = tables[shard_of(entry.key, shard_count)];
      if (table.header().live_count < table.header().promised_count) place(table, entry);
    }
  });
}

}  // namespace sluice
