#pragma once

#include <cstdint>

#include "io/base/buffer.h"
#include "io/worker/worker_group.h"

namespace sluice::cluster {

// Reads all of a node's entries, a slice at a time, so that no client waits long for a shard.
class TableWalk {
 public:
  // Appends the next entries as EntryChange, and returns the clock of their shard.
  uint64_t read_slice(WorkerGroup& group, Buffer& out);
  [[nodiscard]] bool is_done(const WorkerGroup& group) const { return shard_ == group.size(); }

 private:
  uint32_t shard_ = 0;
  size_t line_ = 0;
};

// Calls `visit` with each EntryChange in the bytes and its shard, holding all the shards for some of them at a time.
// It stops and returns false when `visit` does.
bool for_each_change(WorkerGroup& group, std::string_view changes,
                     const std::function<bool(Shard&, EntryChange)>& visit);

}  // namespace sluice::cluster
