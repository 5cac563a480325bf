#pragma once

#include "engine/pools/records.h"

namespace sluice::pools {

// Where a fleet's records are kept: a lone node's ledger, or a cluster's journal. One thread at a time uses it.
class RecordStore {
 public:
  virtual ~RecordStore() = default;

  // Returns every change that was ever written, or throws.
  [[nodiscard]] virtual Records read() = 0;
  // Makes all the changes or none. They are safe from a crash by the time this returns.
  virtual void write(const Records& changes) = 0;
};

}  // namespace sluice::pools
