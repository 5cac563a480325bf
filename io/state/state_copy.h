#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "io/state/live_origin.h"
#include "io/state/state_folder.h"
#include "io/state/table_file.h"

namespace sluice {

// The live folder's files at one revision of the limits.
struct LiveFiles {
  std::span<const std::byte> table;  // the whole file, which the workers may be writing
  FileHeader header;
  std::vector<std::byte> history;
  Stamp stamp;  // of which the times and the history's revision are used
};

// Keeps the buckets of a --state folder in step with the live ones. Whenever it is interrupted, the folder opens as it
// would after a power cut. Every call waits for the disk, and throws std::runtime_error if that fails.
class StateCopy {
 public:
  // False once the tables may hold entries of a later history than the one that is being copied.
  using IsCurrent = std::function<bool()>;

  StateCopy(const StateFolder& state, LiveOrigin& origin) : state_(state), origin_(origin) {}

  // The latest stamp of the folder's table; all zeroes if it has none.
  static Stamp stamp_in(const StateFolder& state);
  // Puts the origin's mark on a table that has just been closed.
  void mark();

  // Returns the bytes of table that it wrote. It gives up if the files are no longer current.
  uint64_t update(const LiveFiles& live, const IsCurrent& is_current);
  // The last update, for tables that no longer change. It records a clean stop.
  void close(const LiveFiles& live);

 private:
  struct Table {
    PlainFile file;
    TableFileHead head;
    std::vector<uint64_t> page_checksums;  // of what the file holds; they tell which pages have changed
  };

  void read_folder();
  void replace_both(const LiveFiles& live, const IsCurrent& is_current);
  void overwrite_both(const LiveFiles& live, const IsCurrent& is_current);
  void reopen(const LiveFiles& live);
  bool write_changes(Table& table, const LiveFiles& live, const IsCurrent& is_current);
  void write_head(Table& table, const Stamp& stamp);

  const StateFolder& state_;
  LiveOrigin& origin_;
  std::optional<Table> table_;
  std::vector<std::byte> history_;  // in the folder; empty if the table does not agree with it
  uint64_t sequence_ = 0;           // of the last stamp written
  uint64_t written_bytes_ = 0;
  bool has_failed_ = false;  // so what the kernel's cache holds may not be on the disk
};

}  // namespace sluice
