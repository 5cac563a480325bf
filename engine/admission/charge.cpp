#include "engine/admission/charge.h"

#include <cassert>

namespace sluice {

// Until the end, a null `state` marks the buckets that are new. The other pointers go stale, since an insert can move
// entries to their other line.
bool create_missing(std::span<BucketCharge> buckets) {
  const auto first_misfit = std::find_if(buckets.begin(), buckets.end(), [&](const BucketCharge& bucket) {
    return bucket.state == nullptr && !bucket.shard->insert_entry(bucket.key, bucket.packed_state(),
                                                                  TableShares::account_of(*bucket.limit), buckets);
  });
  const bool all_fit = first_misfit == buckets.end();
  for (auto bucket = buckets.begin(); bucket != buckets.end(); ++bucket) {
    if (all_fit || bucket->state != nullptr) {
      const Slot slot = bucket->shard->table().find(bucket->key);
      assert(slot);
      bucket->state = &slot.state();
    } else if (bucket < first_misfit) {
      bucket->shard->erase_entry(bucket->shard->table().find(bucket->key));
    }
  }
  return all_fit;
}

}  // namespace sluice
