#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "tables/bucket_table.h"
#include "tables/limit_book.h"

namespace sluice {

void warn_on_stderr(const std::string& message);

struct StoreOptions {
  std::string state_dir;  // empty: in memory only
  uint32_t shard_count = 1;
  uint64_t bucket_count = 0;  // over all shards
  uint64_t wall_ns = 0;       // Unix time now
  uint64_t time_scale = 1;
  std::function<void(const std::string&)> warn = warn_on_stderr;  // told of damage, and of a failure while closing
};

// Owns the memory of every shard's table. The control thread calls it, and it outlives the shards. Destroying it after
// the workers have stopped is a clean shutdown.
class BucketStore {
 public:
  virtual ~BucketStore() = default;

  [[nodiscard]] virtual BucketTable table(uint32_t shard) const = 0;
  [[nodiscard]] virtual uint64_t table_bytes() const = 0;

  // The book that the tables were written under, and the server's time at start-up: no earlier than any table's clock.
  [[nodiscard]] virtual const LimitBook& opening_book() const = 0;
  [[nodiscard]] virtual uint64_t opening_time_ns() const = 0;

  // Called before any shard uses a revised book, the first included. If it throws, the old book stays in force.
  virtual void save_book(const LimitBook& book) = 0;
  // Called every second, so that a restart can tell how long the server was down.
  virtual void note_time(uint64_t server_ns, uint64_t wall_ns) = 0;
};

// Throws std::runtime_error, naming the cause and the cure.
std::unique_ptr<BucketStore> open_bucket_store(const StoreOptions& options);

}  // namespace sluice
