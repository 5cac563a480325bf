#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "engine/pools/records.h"

struct sqlite3;

namespace sluice::pools {

inline constexpr std::string_view kLedgerFileName = "pools.db";

struct LedgerError : std::runtime_error {
  enum class Kind : uint8_t { damaged, full, other };

  LedgerError(Kind error_kind, const std::string& message) : std::runtime_error(message), kind(error_kind) {}

  Kind kind;
};

// A fleet's records in an SQLite file. One thread at a time. Everything throws LedgerError.
class Ledger {
 public:
  // Creates the file, private to its owner, if there is none. One of a newer version is refused and left alone.
  explicit Ledger(const std::string& path);
  ~Ledger();

  [[nodiscard]] Records read();
  // All or nothing, and on the disk when it returns.
  void write(const Records& changes);

 private:
  struct Statements;
  void prepare_schema();

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::unique_ptr<Statements> statements_;
};

}  // namespace sluice::pools
