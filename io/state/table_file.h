// The bucket tables as a file:
//
//   0            64        128       192
//   | FileHeader |  Stamp  |  Stamp  | shard 0: TableHeader, lines | shard 1 …
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "io/state/file_format.h"
#include "io/state/history_file.h"
#include "tables/buckets/bucket_table.h"

namespace sluice {

// How many tables there are, and how many buckets each promises room for.
struct TableShape {
  uint64_t shard_count;
  uint64_t buckets_per_shard;

  bool operator==(const TableShape&) const = default;
  [[nodiscard]] uint64_t shard_bytes() const { return BucketTable::bytes_for(buckets_per_shard); }
  [[nodiscard]] uint64_t bytes() const { return shard_bytes() * shard_count; }
};

// Written when the file is created. Only a store that starts over changes it.
struct FileHeader {
  Preamble preamble;
  TableShape shape;
  uint64_t seed;  // ties the file to its limit history
  std::array<uint64_t, 2> unused;
  uint64_t checksum;
};

// The server's latest record of the time and of how it stands, which the next start reads to learn how long the server
// was down and how it stopped. The file has two copies, which are written in turn, so that a kill always leaves one of
// them whole.
struct Stamp {
  uint64_t sequence;          // the copy with the higher number is the later one
  uint64_t server_ns;         // the buckets' clock
  uint64_t wall_ns;           // Unix time at that same instant
  uint64_t boot_id;           // a hash of the kernel's boot id; 0 if that is unknown
  uint64_t history_revision;  // of the history file at that time
  uint64_t is_closed;         // 1 after a clean stop
  uint64_t tables_checksum;   // set only after a clean stop
  uint64_t checksum;
};

struct TableFileHead {
  FileHeader header;
  std::array<Stamp, 2> stamps;
};
static_assert(sizeof(TableFileHead) == 3 * sizeof(Line));
static_assert(TableHeader::kLayoutVersion == 1, "another table layout needs another kTableFormatVersion");

// The later of the stamps that are whole. Its sequence is 0 if neither is.
Stamp latest_stamp(const TableFileHead& head);
// Overwrites the older stamp, filling in the sequence and the checksum, and returns what it wrote.
Stamp add_stamp(TableFileHead& head, Stamp stamp, uint64_t sequence);

// A view of the file's bytes, which are aligned to 64 and outlive it.
class TableFile {
 public:
  static uint64_t bytes_for(TableShape shape) { return sizeof(TableFileHead) + shape.bytes(); }

  // `bytes` must be bytes_for(shape) zero bytes. open() accepts the new file only once it has been given a stamp.
  static TableFile create(std::span<std::byte> bytes, TableShape shape, uint64_t seed);
  // Checks all that can be checked, and changes nothing. Throws DamagedState.
  static TableFile open(std::span<std::byte> bytes, const SavedHistory& saved, uint64_t boot_id);

  // The same file in other bytes, of the same size.
  [[nodiscard]] TableFile copy_to(std::span<std::byte> bytes) const;

  // Repairs the tables after a kill or a power cut. Call it once on an opened file, before writing any stamp.
  void recover(uint64_t boot_id);

  // The time at which the server's clock resumes when Unix time is `wall_ns`. The time since the last stamp is added,
  // unless the wall clock has gone back. The result is no earlier than any time in the tables or the history.
  [[nodiscard]] uint64_t resume_time_ns(const LimitHistory& history, uint64_t wall_ns, uint64_t time_scale) const;

  [[nodiscard]] uint64_t latest_clock_ns() const;

  // Ties the file to another history. Its tables must be empty.
  void set_seed(uint64_t seed);
  // Overwrites the older of the two stamps. It fills in the sequence and the checksum.
  void write_stamp(Stamp stamp);
  // Records a clean stop, with the tables' checksum. Nothing may change the tables afterwards.
  void stamp_closed();

  [[nodiscard]] const Stamp& stamp() const { return stamp_; }
  [[nodiscard]] TableShape shape() const { return head().header.shape; }
  [[nodiscard]] BucketTable table(uint32_t shard) const;
  [[nodiscard]] std::vector<BucketTable> tables() const;

 private:
  // How far this process has got with the file. The assertions check this, and never what the file says of itself.
  enum class Phase : uint8_t {
    opened,  // checked and readable, but not yet recovered
    in_use,  // created or recovered, so it may be stamped
    closed,  // stamped with the checksum of the tables, which must not change again
  };

  TableFile(std::span<std::byte> bytes, Phase phase);

  [[nodiscard]] TableFileHead& head() const { return *reinterpret_cast<TableFileHead*>(bytes_.data()); }
  [[nodiscard]] std::span<std::byte> table_bytes() const { return bytes_.subspan(sizeof(TableFileHead)); }
  [[nodiscard]] std::span<std::byte> shard_bytes(uint32_t shard) const {
    return table_bytes().subspan(shard * shape().shard_bytes(), shape().shard_bytes());
  }
  // True if the server did not stop cleanly and the machine may have restarted since. The file's pages may then have
  // reached the disk at different times, so they need not agree with each other.
  [[nodiscard]] bool may_have_lost_power(uint64_t boot_id) const {
    return !stamp_.is_closed && (boot_id == 0 || boot_id != stamp_.boot_id);
  }

  void check_header() const;
  void read_stamp();
  void check_table_header(uint32_t shard) const;
  void check_entries(uint32_t shard, bool is_count_reliable) const;

  std::span<std::byte> bytes_;
  Phase phase_;
  Stamp stamp_ = {};
};

}  // namespace sluice
