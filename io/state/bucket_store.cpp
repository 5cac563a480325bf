#include "io/state/bucket_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "engine/admission/bucket.h"
#include "io/formats/text.h"
#include "tables/table_memory.h"

namespace sluice {
namespace {

// Linux grants more memory than it has, and kills the process that touches it. So ask first.
uint64_t available_memory_bytes() {
  std::ifstream meminfo("/proc/meminfo");
  std::string word;
  while (meminfo >> word && word != "MemAvailable:") continue;
  uint64_t host_kib = 0;
  uint64_t cgroup_bytes = 0;
  const uint64_t host_bytes = meminfo >> host_kib ? host_kib * 1024 : UINT64_MAX;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> cgroup_bytes ? std::min(host_bytes, cgroup_bytes) : host_bytes;
}

class MemoryStore final : public BucketStore {
 public:
  MemoryStore(const StoreOptions& options, uint64_t buckets_per_shard)
      : shard_bytes_(BucketTable::bytes_for(buckets_per_shard)),
        memory_(shard_bytes_ * options.shard_count),
        opening_time_ns_(options.wall_ns) {
    for (uint32_t shard = 0; shard < options.shard_count; ++shard) BucketTable::create(part(shard), buckets_per_shard);
  }

  [[nodiscard]] BucketTable table(uint32_t shard) const override { return BucketTable(part(shard)); }
  [[nodiscard]] uint64_t table_bytes() const override { return memory_.bytes().size(); }
  [[nodiscard]] const LimitBook& opening_book() const override { return book_; }
  [[nodiscard]] uint64_t opening_time_ns() const override { return opening_time_ns_; }
  void save_book(const LimitBook&) override {}
  void note_time(uint64_t, uint64_t) override {}

 private:
  [[nodiscard]] std::span<std::byte> part(uint32_t shard) const {
    return memory_.bytes().subspan(shard * shard_bytes_, shard_bytes_);
  }

  size_t shard_bytes_;
  TableMemory memory_;
  LimitBook book_ = LimitBook::with_random_seed();
  uint64_t opening_time_ns_;
};

}  // namespace

std::unique_ptr<BucketStore> open_bucket_store(const StoreOptions& options) {
  const uint64_t buckets_per_shard = divide_up(options.bucket_count, options.shard_count);
  const uint64_t needed_bytes = BucketTable::bytes_for(buckets_per_shard) * options.shard_count;
  try {
    if (needed_bytes <= available_memory_bytes()) return std::make_unique<MemoryStore>(options, buckets_per_shard);
  } catch (const std::bad_alloc&) {
  }
  throw std::runtime_error(fmt::format("--buckets {} needs {} MB of memory, which is more than is free; lower it",
                                       options.bucket_count, with_commas(divide_up(needed_bytes, 1'000'000))));
}

}  // namespace sluice
