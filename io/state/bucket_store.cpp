#include "io/state/bucket_store.h"

#include <cassert>
#include <cstdio>
#include <new>

#include "engine/admission/bucket.h"
#include "io/state/file_store.h"
#include "io/state/free_memory.h"
#include "io/state/live_store.h"
#include "tables/buckets/table_memory.h"

namespace sluice {
namespace {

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
  [[nodiscard]] const LimitHistory& opening_history() const override { return history_; }
  [[nodiscard]] uint64_t opening_time_ns() const override { return opening_time_ns_; }
  void save_history([[maybe_unused]] const LimitHistory& history) override { assert(history.seed() == seed_); }
  void start_over(const LimitHistory& history) override { seed_ = history.seed(); }
  void renumber(const LimitHistory&) override {}  // the tables are still empty
  void note_time(uint64_t, uint64_t) override {}

 private:
  [[nodiscard]] std::span<std::byte> part(uint32_t shard) const {
    assert(shard * shard_bytes_ < memory_.bytes().size());
    return memory_.bytes().subspan(shard * shard_bytes_, shard_bytes_);
  }

  size_t shard_bytes_;
  TableMemory memory_;
  LimitHistory history_ = LimitHistory::with_random_seed();
  uint64_t seed_ = history_.seed();
  uint64_t opening_time_ns_;
};

}  // namespace

void warn_on_stderr(const std::string& message) { std::fprintf(stderr, "sluice: %s\n", message.c_str()); }

std::vector<BucketTable> tables_of(const BucketStore& store, uint32_t shard_count) {
  std::vector<BucketTable> tables;
  while (tables.size() < shard_count) tables.push_back(store.table(tables.size()));
  return tables;
}

std::unique_ptr<BucketStore> open_bucket_store(const StoreOptions& options) {
  assert(options.shard_count >= 1);
  const TableShape shape{options.shard_count, divide_up(options.bucket_count, options.shard_count)};
  if (!options.state_dir.empty()) {
    if (!options.live_dir.empty()) return open_live_store(options, shape);
    return open_file_store(options, shape, std::make_shared<StateFolder>(options.state_dir));
  }
  require_free_memory(shape.bytes(), options.bucket_count);
  try {
    return std::make_unique<MemoryStore>(options, shape.buckets_per_shard);
  } catch (const std::bad_alloc&) {
    refuse_for_lack_of_memory(shape.bytes(), options.bucket_count);
  }
}

}  // namespace sluice
