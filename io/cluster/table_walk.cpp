#include "io/cluster/table_walk.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/protocol/native/fields.h"
#include "io/worker/borrowed_shards.h"
#include "io/worker/borrowing.h"

namespace sluice::cluster {
namespace {

constexpr size_t kSliceEntries = 6144;
constexpr size_t kSliceLines = 8192;  // for a table that is nearly empty
constexpr size_t kChangesPerHold = 1024;
constexpr size_t kPrefetchAhead = 16;

}  // namespace

uint64_t TableWalk::read_slice(WorkerGroup& group, Buffer& out) {
  char* at = out.extend((kSliceEntries + kSlotsPerLine) * sizeof(EntryChange));
  const char* const full = at + kSliceEntries * sizeof(EntryChange);
  const BorrowedShards shards(group, bit(shard_));
  const BucketTable& table = shards.all()[shard_]->table();
  const std::span<const Line> lines = table.lines();
  if (table.header().live_count == 0) line_ = lines.size();
  for (const size_t end = std::min(lines.size(), line_ + kSliceLines); line_ < end && at < full; ++line_) {
    const Line& line = lines[line_];
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      wire::put(at, EntryChange::write(line.keys[index], line.states[index]));
      at += line.keys[index] != 0 ? sizeof(EntryChange) : 0;
    }
  }
  out.end_at(at);
  if (line_ == lines.size()) {
    ++shard_;
    line_ = 0;
  }
  return table.header().clock_ns;
}

bool for_each_change(WorkerGroup& group, std::string_view changes,
                     const std::function<bool(Shard&, EntryChange)>& visit) {
  std::array<EntryChange, kChangesPerHold> some;
  while (const size_t count = std::min(some.size(), changes.size() / sizeof(EntryChange))) {
    std::memcpy(some.data(), changes.data(), count * sizeof(EntryChange));
    changes.remove_prefix(count * sizeof(EntryChange));
    const BorrowedShards shards(group);
    for (size_t at = 0; at < count; ++at) {
      const uint64_t later_key = some[std::min(at + kPrefetchAhead, count - 1)].key();
      shards.of_key(later_key).table().prefetch(later_key);
      if (!visit(shards.of_key(some[at].key()), some[at])) return false;
    }
  }
  return true;
}

}  // namespace sluice::cluster
