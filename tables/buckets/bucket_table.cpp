#include "tables/buckets/bucket_table.h"

#include <algorithm>
#include <cassert>
#include <stdexcept>

#include "tables/buckets/locator.h"

namespace sluice {

size_t BucketTable::bytes_for(uint64_t promised_count) {
  if (promised_count > kMaxBuckets) throw std::invalid_argument("a table holds at most a trillion buckets");
  constexpr uint64_t kSpareLines = 8;  // a small table fills less evenly
  return sizeof(TableHeader) + (promised_count * 5 / 4 / kSlotsPerLine + kSpareLines) * sizeof(Line);
}

BucketTable BucketTable::create(std::span<std::byte> memory, uint64_t promised_count) {
  assert(memory.size() == bytes_for(promised_count));
  *reinterpret_cast<TableHeader*>(memory.data()) = {.layout_version = TableHeader::kLayoutVersion,
                                                    .line_count = memory.size() / sizeof(Line) - 1,
                                                    .promised_count = promised_count};
  return BucketTable(memory);
}

BucketTable::BucketTable(std::span<std::byte> memory)
    : header_(reinterpret_cast<TableHeader*>(memory.data())),
      lines_(reinterpret_cast<Line*>(header_ + 1)),
      line_count_(header_->line_count) {
  assert(header_->layout_version == TableHeader::kLayoutVersion && memory.size() == (line_count_ + 1) * sizeof(Line));
}

void BucketTable::recover() {
  if (const uint64_t key = header_->moving_key; key != 0) {
    // An entry moves only between its key's two lines. Both copies have the same state, so either can be dropped.
    Line* const first = first_line(key);
    Line* const second = second_line(key);
    if (first != second && matches(*first, key) != 0 && matches(*second, key) != 0) {
      find_in(second, second, key).key() = 0;
    }
    keep_order();
    header_->moving_key = 0;
  }
  uint64_t empty_count = 0;
  for (const Line& line : lines()) empty_count += std::popcount(matches(line, 0));
  header_->live_count = line_count_ * kSlotsPerLine - empty_count;
}

void BucketTable::locate(std::span<Probe> probes) const {
  assert(probes.size() <= kMaxProbes);
  const auto table_of = [table = *this](const Probe&) -> const BucketTable& { return table; };
  for (Probe& probe : probes) Locator::start(table_of(probe), probe.key, probe);
  Locator locator;
  locator.search_first_lines([&](auto search) { std::for_each(probes.begin(), probes.end(), search); }, table_of);
  locator.search_second_lines(table_of);
}

// The search is breadth-first and stops at the first free slot, so the path never passes through a line twice.
Slot BucketTable::shift_along(const Step* steps, size_t at, Slot empty) {
  for (; steps[at].from >= 0; at = steps[at].from) {
    const Slot source{steps[steps[at].from].line, steps[at].from_index};
    move(source, empty);
    empty = source;
  }
  return empty;
}

// The entry is copied before it is erased, and its key is noted in the header meanwhile, so that a kill cannot lose it.
void BucketTable::move(Slot source, Slot empty) {
  header_->moving_key = source.key();
  fill(empty, source.key(), source.state());
  source.key() = 0;
  keep_order();
  header_->moving_key = 0;
}

}  // namespace sluice
