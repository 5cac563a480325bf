#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tables/buckets/bucket_table.h"
#include "tables/limits/limit_history.h"

namespace sluice {

using Warn = std::function<void(const std::string&)>;
void warn_on_stderr(const std::string& message);

struct StoreOptions {
  std::string state_dir;  // empty: in memory only
  uint32_t shard_count = 1;
  uint64_t bucket_count = 0;   // over all shards
  uint64_t wall_ns = 0;        // Unix time now
  uint64_t time_scale = 1;     // how many times faster than real time the server's clock runs
  Warn warn = warn_on_stderr;  // told of damage, and of a failure to write the tables; any thread may call it
  std::string live_dir = {};   // with `state_dir`: the tables lie here, and a thread copies them there
};

// Owns the memory of every shard's table. The control thread calls it, and it outlives the shards. Destroying it after
// the workers have stopped is a clean shutdown.
class BucketStore {
 public:
  virtual ~BucketStore() = default;

  [[nodiscard]] virtual BucketTable table(uint32_t shard) const = 0;
  [[nodiscard]] virtual uint64_t table_bytes() const = 0;

  // The limit history that the tables' entries were written under, as it was when the store was opened.
  [[nodiscard]] virtual const LimitHistory& opening_history() const = 0;
  // The time at which the server's clock starts. It is no earlier than any table's clock.
  [[nodiscard]] virtual uint64_t opening_time_ns() const = 0;
  // The Unix time at which the quotas' calendar starts; see WallCalendar.
  [[nodiscard]] virtual uint64_t opening_calendar_ns() const { return opening_time_ns(); }
  // The latest of the tables' clocks as they were found, before any reshaping or survey; 0 if nothing was saved.
  [[nodiscard]] virtual uint64_t saved_clock_ns() const { return 0; }

  // Must be called with each revised history, including the one made at start-up, before any shard uses it. If it
  // throws, the caller must keep the old history in force.
  virtual void save_history(const LimitHistory& history) = 0;
  // Must be called with the history that was saved last, before any shard writes a counter or a hold. An older release
  // would misread those, so this puts the files into a format that it refuses.
  virtual void upgrade_format(const LimitHistory&) {}
  // In place of save_history() at start-up, for a history that is no revision of the opening one. It rewrites every
  // entry (see engine/admission/renumber.h), after which table() must be asked again.
  virtual void renumber(const LimitHistory& history) = 0;
  // Called every second, so that a restart can tell how long the server was down. The time may go back.
  virtual void note_time(uint64_t server_ns, uint64_t wall_ns) = 0;

  // Copies the saved buckets to buckets.*.before-cluster-N, overwriting nothing, and returns that suffix. It is empty
  // if the store saves nothing. Renaming the copies back restores them. The workers may be running.
  virtual std::string keep_copy() { return {}; }
  // May be called before the tables are emptied for start_over(), so that a kill meanwhile does not look like damage.
  virtual void prepare_to_start_over() {}
  // Call it once every table has been emptied in place, and before any shard writes under the new history, which may
  // have any seed. The tables stay where they are. The store takes the history even if it throws; the next start may
  // then find every bucket full, as it may after a kill during the call.
  virtual void start_over(const LimitHistory&) {}
};

std::vector<BucketTable> tables_of(const BucketStore& store, uint32_t shard_count);

// Throws std::runtime_error, naming the cause and the cure.
std::unique_ptr<BucketStore> open_bucket_store(const StoreOptions& options);

}  // namespace sluice
