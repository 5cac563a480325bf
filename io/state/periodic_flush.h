#pragma once

#include <cstdint>
#include <thread>

#include "io/state/bucket_store.h"
#include "io/state/state_folder.h"

namespace sluice {

// Writes a mapped file to the disk every 25 s of the buckets' time, on a thread of its own. That bounds what a power
// cut loses, whatever the kernel's own settings are. The file outlives it.
class PeriodicFlush {
 public:
  PeriodicFlush(const MappedFile& file, uint64_t time_scale, Warn warn);

 private:
  std::jthread thread_;
};

}  // namespace sluice
