#include "io/state/table_file.h"

#include <algorithm>
#include <atomic>

#include "engine/admission/bucket.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxShards = uint64_t{1} << kPlacementBits;
// A kill can fall between writing an entry and counting it, or while one is in two slots.
constexpr uint64_t kCountSlack = 2;
constexpr uint64_t kLongestDownTimeNs = 20 * 366 * kDayMs * kNsPerMs;

// An entry that moved between two pages can be in the saved copies of both.
void drop_duplicates(BucketTable table) {
  for (Line& line : table.lines()) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      uint64_t& key = line.keys[index];
      if (key != 0 && &table.find(key).key() != &key) key = 0;
    }
  }
}

}  // namespace

TableFile TableFile::create(std::span<std::byte> bytes, TableShape shape, uint64_t seed) {
  const TableFile file(bytes);
  FileHeader& header = file.head().header;
  header = {{kTableMagic, kStateVersion}, shape, seed};
  header.checksum = checksum_of_record(header);
  for (uint32_t shard = 0; shard < shape.shard_count; ++shard) {
    BucketTable::create(file.shard_bytes(shard), shape.buckets_per_shard);
  }
  return file;
}

TableFile TableFile::open(std::span<std::byte> bytes, const SavedBook& saved, uint64_t boot_id) {
  TableFile file(bytes);
  file.check_header();
  file.read_stamp();
  const Stamp& stamp = file.stamp_;
  const bool is_coherent = !file.may_have_lost_power(boot_id);
  // A book is saved just before the stamp that names it.
  require_intact(file.head().header.seed == saved.book.seed() && saved.revision >= stamp.book_revision &&
                     (!is_coherent || saved.revision - stamp.book_revision <= 1),
                 "the table and the limit book were not saved together");
  require_intact(!stamp.is_closed || stamp.tables_checksum == checksum_of(file.tables()),
                 "the table fails its checksum");
  for (uint32_t shard = 0; shard < file.shape().shard_count; ++shard) {
    file.check_table_header(shard);
    if (!stamp.is_closed) file.check_entries(shard, is_coherent);
  }
  return file;
}

void TableFile::check_header() const {
  require_intact(bytes_.size() >= sizeof(TableFileHead), "the table is cut short");
  const FileHeader& header = head().header;
  require_intact(header.preamble.magic == kTableMagic && header.preamble.version == kStateVersion,
                 "the table does not begin as one");
  require_intact(header.checksum == checksum_of_record(header), "the table's header fails its checksum");
  require_intact(shape().shard_count >= 1 && shape().shard_count <= kMaxShards &&
                     shape().buckets_per_shard <= kMaxBuckets && bytes_.size() == bytes_for(shape()),
                 "the table has the wrong size");
}

void TableFile::read_stamp() {
  for (const Stamp& stamp : head().stamps) {
    if (stamp.checksum == checksum_of_record(stamp) && stamp.sequence > stamp_.sequence) stamp_ = stamp;
  }
  require_intact(stamp_.sequence > 0 && stamp_.server_ns <= kLatestNs, "the table's time stamps fail their checksums");
}

void TableFile::check_table_header(uint32_t shard) const {
  const auto& header = *reinterpret_cast<const TableHeader*>(shard_bytes(shard).data());
  require_intact(header.version == TableHeader::kVersion && header.promised_count == shape().buckets_per_shard &&
                     header.line_count == shape().shard_bytes() / sizeof(Line) - 1 && header.clock_ns <= kLatestNs &&
                     header.swept_ms <= kLatestNs / kNsPerMs,
                 "a shard's header is wrong");
}

// With no checksum to go by: a key says where it may lie, so foreign bytes show, and the count shows zeroed ones.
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

void TableFile::recover(uint64_t boot_id) const {
  if (stamp_.is_closed) return;
  for (uint32_t shard = 0; shard < shape().shard_count; ++shard) {
    if (may_have_lost_power(boot_id)) drop_duplicates(table(shard));
    table(shard).recover();
  }
}

uint64_t TableFile::resume_time_ns(const LimitBook& book, uint64_t wall_ns, uint64_t time_scale) const {
  const __uint128_t down_ns = __uint128_t{wall_ns - std::min(wall_ns, stamp_.wall_ns)} * time_scale;
  uint64_t now_ns = stamp_.server_ns + static_cast<uint64_t>(std::min<__uint128_t>(down_ns, kLongestDownTimeNs));
  for (uint32_t shard = 0; shard < shape().shard_count; ++shard) {
    now_ns = std::max(now_ns, table(shard).header().clock_ns);
  }
  for (const Tariff& tariff : book.tariffs()) {
    now_ns = std::max(now_ns, std::max(tariff.since_ms, tariff.dropped_ms) * kNsPerMs);
  }
  return now_ns;
}

void TableFile::write_stamp(Stamp stamp) {
  stamp.sequence = stamp_.sequence + 1;
  stamp.checksum = checksum_of_record(stamp);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  head().stamps[stamp.sequence % 2] = stamp_ = stamp;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void TableFile::stamp_closed() {
  Stamp closed = stamp_;
  closed.is_closed = 1;
  closed.tables_checksum = checksum_of(tables());
  // Twice, so that damage to one copy cannot switch the checksum off.
  write_stamp(closed);
  write_stamp(closed);
}

}  // namespace sluice
