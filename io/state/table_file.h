// The bucket tables as a file:
//
//   0            64        128       192
//   | FileHeader |  Stamp  |  Stamp  | shard 0: TableHeader, lines | shard 1 …
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "io/state/book_file.h"
#include "io/state/file_format.h"
#include "tables/bucket_table.h"

namespace sluice {

struct TableShape {
  uint64_t shard_count;
  uint64_t buckets_per_shard;

  bool operator==(const TableShape&) const = default;
  [[nodiscard]] uint64_t shard_bytes() const { return BucketTable::bytes_for(buckets_per_shard); }
  [[nodiscard]] uint64_t bytes() const { return shard_bytes() * shard_count; }
};

// Written once.
struct FileHeader {
  Preamble preamble;
  TableShape shape;
  uint64_t seed;  // ties the file to its limit book
  std::array<uint64_t, 2> unused;
  uint64_t checksum;
};

// What the server last said of itself. The two copies are written in turn, so that a kill leaves one of them whole.
struct Stamp {
  uint64_t sequence;
  uint64_t server_ns;
  uint64_t wall_ns;  // at that same instant
  uint64_t boot_id;  // 0: unknown
  uint64_t book_revision;
  uint64_t is_closed;        // 1 after a clean stop
  uint64_t tables_checksum;  // only then
  uint64_t checksum;
};

struct TableFileHead {
  FileHeader header;
  std::array<Stamp, 2> stamps;
};
static_assert(sizeof(TableFileHead) == 3 * sizeof(Line));
static_assert(TableHeader::kVersion == 1, "another table layout needs another kStateVersion");

// A view of the file's bytes, which are aligned to 64 and outlive it.
class TableFile {
 public:
  static uint64_t bytes_for(TableShape shape) { return sizeof(TableFileHead) + shape.bytes(); }

  // `bytes` is bytes_for(shape) zeroes. The file cannot be opened until it has been stamped.
  static TableFile create(std::span<std::byte> bytes, TableShape shape, uint64_t seed);
  // Checks all that can be checked, and changes nothing. Throws DamagedState.
  static TableFile open(std::span<std::byte> bytes, const SavedBook& saved, uint64_t boot_id);

  // Tidies up after a kill or a power cut.
  void recover(uint64_t boot_id) const;

  // The server's time at `wall_ns`: the time since the last stamp counts, unless the wall clock has gone back.
  [[nodiscard]] uint64_t resume_time_ns(const LimitBook& book, uint64_t wall_ns, uint64_t time_scale) const;

  // Fills in the sequence and the checksum.
  void write_stamp(Stamp stamp);
  // Nothing may touch the tables from here on.
  void stamp_closed();

  [[nodiscard]] const Stamp& stamp() const { return stamp_; }
  [[nodiscard]] TableShape shape() const { return head().header.shape; }
  [[nodiscard]] BucketTable table(uint32_t shard) const { return BucketTable(shard_bytes(shard)); }

 private:
  explicit TableFile(std::span<std::byte> bytes) : bytes_(bytes) {}

  [[nodiscard]] TableFileHead& head() const { return *reinterpret_cast<TableFileHead*>(bytes_.data()); }
  [[nodiscard]] std::span<std::byte> tables() const { return bytes_.subspan(sizeof(TableFileHead)); }
  [[nodiscard]] std::span<std::byte> shard_bytes(uint32_t shard) const {
    return tables().subspan(shard * shape().shard_bytes(), shape().shard_bytes());
  }
  // If so, its pages may have reached the disk at different times.
  [[nodiscard]] bool may_have_lost_power(uint64_t boot_id) const {
    return !stamp_.is_closed && (boot_id == 0 || boot_id != stamp_.boot_id);
  }

  void check_header() const;
  void read_stamp();
  void check_table_header(uint32_t shard) const;
  void check_entries(uint32_t shard, bool is_count_reliable) const;

  std::span<std::byte> bytes_;
  Stamp stamp_ = {};
};

}  // namespace sluice
