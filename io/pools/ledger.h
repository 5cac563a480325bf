#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/database/database_file.h"
#include "io/pools/ledger_columns.h"
#include "io/pools/record_store.h"

namespace sluice::pools {

inline constexpr std::string_view kLedgerFileName = "pools.db";

// A fleet's records in an SQLite file, with a Receipt beside it. Only one thread may use it at a time. A failure throws
// DatabaseError, or std::bad_alloc for want of memory.
class Ledger final : public RecordStore {
 public:
  explicit Ledger(const std::string& path);
  ~Ledger() override;

  // Returns every change that was ever written, or throws. It changes no file, whether the ledger is sound, damaged, of
  // another version or not there yet.
  [[nodiscard]] Records read() override;
  // Writes the changes in one transaction, which is on the disk by the time this returns. The first write creates the
  // files, or converts those of an older version.
  void write(const Records& changes) override;

 private:
  struct Writers;
  [[nodiscard]] Records read_from(const Database& database);
  void open_for_writing();

  DatabaseFile file_;
  std::unique_ptr<Database> database_;  // open from the first write on
  std::unique_ptr<Writers> writers_;

  // As last read or written.
  std::optional<uint64_t> version_;  // empty until a read has found the ledger sound; 0 if it has no tables yet
  LedgerHeader header_;
  Counters saved_counters_;
};

}  // namespace sluice::pools
