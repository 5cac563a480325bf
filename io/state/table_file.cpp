#include "io/state/table_file.h"

#include <algorithm>
#include <atomic>
#include <cassert>

#include "engine/admission/bucket.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxShards = uint64_t{1} << kPlacementBits;
// How far a table's live_count may be from the number of its entries after a kill. The kill can fall between writing an
// entry and counting it, or while an entry is in two slots.
constexpr uint64_t kCountSlack = 2;
constexpr uint64_t kLongestDownTimeNs = 20 * 366 * kDayMs * kNsPerMs;

// After a power cut, an entry that had moved from one page to another can be on the disk in both. This keeps the copy
// that find() returns.
void drop_duplicates(BucketTable table) {
  for (Line& line : table.lines()) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      uint64_t& key = line.keys[index];
      if (key != 0 && &table.find(key).key() != &key) key = 0;
    }
  }
}

}  // namespace

Stamp latest_stamp(const TableFileHead& head) {
  Stamp latest = {};
  for (const Stamp& stamp : head.stamps) {
    if (stamp.checksum == checksum_of_record(stamp) && stamp.sequence > latest.sequence) latest = stamp;
  }
  return latest;
}

Stamp add_stamp(TableFileHead& head, Stamp stamp, uint64_t sequence) {
  stamp.sequence = sequence;
  stamp.checksum = checksum_of_record(stamp);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  head.stamps[sequence % 2] = stamp;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return stamp;
}

TableFile::TableFile(std::span<std::byte> bytes, Phase phase) : bytes_(bytes), phase_(phase) {
  assert(reinterpret_cast<uintptr_t>(bytes.data()) % alignof(Line) == 0);
}

TableFile TableFile::create(std::span<std::byte> bytes, TableShape shape, uint64_t seed) {
  // The next start would take any other file for a damaged one.
  assert(shape.shard_count >= 1 && shape.shard_count <= kMaxShards && bytes.size() == bytes_for(shape));
  const TableFile file(bytes, Phase::in_use);
  FileHeader& header = file.head().header;
  header = {{kTableMagic, kTableFormatVersion}, shape, seed};
  header.checksum = checksum_of_record(header);
  for (uint32_t shard = 0; shard < shape.shard_count; ++shard) {
    BucketTable::create(file.shard_bytes(shard), shape.buckets_per_shard);
  }
  return file;
}

TableFile TableFile::open(std::span<std::byte> bytes, const SavedHistory& saved, uint64_t boot_id) {
  TableFile file(bytes, Phase::opened);
  file.check_header();
  file.read_stamp();
  const Stamp& stamp = file.stamp_;
  const bool has_every_write = !file.may_have_lost_power(boot_id);
  // A history is saved just before the stamp that names it, so a kill can leave the history one revision ahead. A power
  // cut can lose several stamps, and so leave it further ahead. It is never behind.
  require_intact(file.head().header.seed == saved.history.seed() && saved.revision >= stamp.history_revision &&
                     (!has_every_write || saved.revision - stamp.history_revision <= 1),
                 "the table and the limit history were not saved together");
  require_intact(!stamp.is_closed || stamp.tables_checksum == checksum_of(file.table_bytes()),
                 "the table fails its checksum");
  for (uint32_t shard = 0; shard < file.shape().shard_count; ++shard) {
    file.check_table_header(shard);
    if (!stamp.is_closed) file.check_entries(shard, has_every_write);
  }
  return file;
}

TableFile TableFile::copy_to(std::span<std::byte> bytes) const {
  assert(bytes.size() == bytes_.size());
  std::copy(bytes_.begin(), bytes_.end(), bytes.begin());
  TableFile copy = *this;
  copy.bytes_ = bytes;
  return copy;
}

BucketTable TableFile::table(uint32_t shard) const {
  assert(phase_ != Phase::closed);
  assert(shard < shape().shard_count);
  return BucketTable(shard_bytes(shard));
}

std::vector<BucketTable> TableFile::tables() const {
  std::vector<BucketTable> tables;
  for (uint32_t shard = 0; shard < shape().shard_count; ++shard) tables.push_back(table(shard));
  return tables;
}

void TableFile::check_header() const {
  require_intact(bytes_.size() >= sizeof(TableFileHead), "the table is cut short");
  const FileHeader& header = head().header;
  require_intact(header.preamble.magic == kTableMagic && header.preamble.format_version == kTableFormatVersion,
                 "the table does not begin as one");
  require_intact(header.checksum == checksum_of_record(header), "the table's header fails its checksum");
  require_intact(shape().shard_count >= 1 && shape().shard_count <= kMaxShards &&
                     shape().buckets_per_shard <= kMaxBuckets && bytes_.size() == bytes_for(shape()),
                 "the table has the wrong size");
}

void TableFile::read_stamp() {
  stamp_ = latest_stamp(head());
  require_intact(stamp_.sequence > 0 && stamp_.server_ns <= kLatestNs, "the table's time stamps fail their checksums");
}

void TableFile::check_table_header(uint32_t shard) const {
  const auto& header = *reinterpret_cast<const TableHeader*>(shard_bytes(shard).data());
  require_intact(header.layout_version == TableHeader::kLayoutVersion &&
                     header.promised_count == shape().buckets_per_shard &&
                     header.line_count == shape().shard_bytes() / sizeof(Line) - 1 && header.clock_ns <= kLatestNs &&
                     header.swept_ms <= kLatestNs / kNsPerMs,
                 "a shard's header is wrong");
}

// Looks for damage in a table that was not closed, and so has no checksum. A key determines its shard and its two
// lines, so bytes from elsewhere show up as keys in the wrong place. Entries that were zeroed show up as a difference
// from the header's count.
void TableFile::check_entries(uint32_t shard, bool is_count_reliable) const {
  const BucketTable checked = table(shard);
  const auto shard_count = static_cast<uint32_t>(shape().shard_count);
  uint64_t used_count = 0;
  uint64_t placed_count = 0;
  for (const Line& line : checked.lines()) {
    for (const uint64_t key : line.keys) {
      const unsigned is_used = key != 0;
      used_count += is_used;
      placed_count += is_used & unsigned{shard_of(key, shard_count) == shard} & unsigned{checked.may_hold(line, key)};
    }
  }
  require_intact(placed_count == used_count, "the table has entries where they cannot belong");
  const auto [fewer, more] = std::minmax(used_count, checked.header().live_count);
  require_intact(!is_count_reliable || more - fewer <= kCountSlack, "the table has lost or gained entries");
}

void TableFile::recover(uint64_t boot_id) {
  assert(phase_ == Phase::opened);
  phase_ = Phase::in_use;
  if (stamp_.is_closed) return;
  for (uint32_t shard = 0; shard < shape().shard_count; ++shard) {
    if (may_have_lost_power(boot_id)) drop_duplicates(table(shard));
    table(shard).recover();
  }
}

uint64_t TableFile::resume_time_ns(const LimitHistory& history, uint64_t wall_ns, uint64_t time_scale) const {
  const __uint128_t down_ns = __uint128_t{wall_ns - std::min(wall_ns, stamp_.wall_ns)} * time_scale;
  uint64_t now_ns = stamp_.server_ns + static_cast<uint64_t>(std::min<__uint128_t>(down_ns, kLongestDownTimeNs));
  now_ns = std::max(stamp_.server_ns, std::min(now_ns, time_scale > 1 ? kLatestScaledNs : kLatestNs));
  return std::max({now_ns, latest_clock_ns(), history.changed_ms() * kNsPerMs});
}

uint64_t TableFile::latest_clock_ns() const {
  uint64_t latest_ns = 0;
  for (const BucketTable& each : tables()) latest_ns = std::max(latest_ns, each.header().clock_ns);
  return latest_ns;
}

void TableFile::set_seed(uint64_t seed) {
  assert(phase_ == Phase::in_use);
  FileHeader& header = head().header;
  header.seed = seed;
  header.checksum = checksum_of_record(header);
}

void TableFile::write_stamp(Stamp stamp) {
  // A stamp written before recover() would erase the only sign that the tables need repair.
  assert(phase_ == Phase::in_use);
  stamp_ = add_stamp(head(), stamp, stamp_.sequence + 1);
}

void TableFile::stamp_closed() {
  Stamp closed = stamp_;
  closed.is_closed = 1;
  closed.tables_checksum = checksum_of(table_bytes());
  // Write both copies. Otherwise damage to the closing stamp would bring the older one into use, and the checksum would
  // not be checked.
  write_stamp(closed);
  write_stamp(closed);
  phase_ = Phase::closed;
}

}  // namespace sluice
