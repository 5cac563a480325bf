#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "io/client/wire.h"
#include "io/server/worker.h"
#include "io/state/bucket_store.h"
#include "tables/table_memory.h"
#include "tests/server/fake_loop.h"

namespace sluice::test {

inline std::string frame_of(uint64_t id, std::span<const Check> checks) {
  std::string frame(wire::kMaxFrameBytes, '\0');
  char* end = frame.data() + wire::kHeaderBytes;
  for (const Check& check : checks) end = wire::put_check(end, check, true);
  frame.resize(end - frame.data());
  wire::put(frame.data(), wire::Header{.length = static_cast<uint32_t>(frame.size()),
                                       .id = id,
                                       .count = static_cast<uint16_t>(checks.size())});
  return frame;
}

// Tables under a seed of the test's choice, which outlast the workers as a state folder does.
class SeededStore final : public BucketStore {
 public:
  SeededStore(uint32_t shard_count, uint64_t seed) : book_(seed * 0x9E37'79B9'7F4A'7C15) {
    constexpr uint64_t kBucketCount = 400;
    while (memories_.size() < shard_count) {
      BucketTable::create(memories_.emplace_back(BucketTable::bytes_for(kBucketCount)).bytes(), kBucketCount);
    }
  }

  [[nodiscard]] BucketTable table(uint32_t shard) const override { return BucketTable(memories_[shard].bytes()); }
  [[nodiscard]] uint64_t table_bytes() const override { return memories_.size() * memories_[0].bytes().size(); }
  [[nodiscard]] const LimitBook& opening_book() const override { return book_; }
  [[nodiscard]] uint64_t opening_time_ns() const override { return 0; }
  void note_time(uint64_t, uint64_t) override {}
  void save_book(const LimitBook& book) override {
    const std::vector<TariffRecord> records(book.tariffs().begin(), book.tariffs().end());
    book_ = LimitBook(book.seed(), records, {book.assignments().begin(), book.assignments().end()});
  }

 private:
  std::deque<TableMemory> memories_;
  LimitBook book_;
};

// Real workers on fake loops and one thread, with the test as their control thread and their scheduler.
class FakeServer {
 public:
  FakeServer(BucketStore& store, uint32_t worker_count, const Configuration& configuration, const Moment& now,
             uint64_t seed, WorkerSettings settings = {})
      : store_(store),
        worker_count_(worker_count),
        now_(now),
        rules_(make_rules(configuration, store.opening_book())),
        crew_(worker_count, std::move(settings), *rules_) {
    for (uint32_t index = 0; index < worker_count; ++index) {
      Worker& worker = workers_.emplace_back(crew_, index, store.table(index), loops_.emplace_back(seed + index));
      for (const Protocol protocol : {Protocol::native, Protocol::http, Protocol::redis}) {
        worker.connections().listen(static_cast<int>(protocol), protocol);
      }
    }
  }

  [[nodiscard]] uint32_t size() const { return worker_count_; }
  FakeLoop& loop(uint32_t index) { return loops_[index]; }
  Worker& worker(uint32_t index) { return workers_[index]; }
  std::shared_ptr<Pipe> connect(uint32_t index, Protocol protocol) {
    return loops_[index].connect(static_cast<int>(protocol));
  }

  // Gives the worker a turn only if its thread would have woken, so that a lost wake-up shows as a stall.
  bool step(uint32_t index, bool time_out = false) {
    FakeLoop& loop = loops_[index];
    const bool bell_rang = crew_.mailbox(index).answer_bell();
    if (bell_rang) crew_.mailbox(index).ring();
    if (lacks_batch(index)) {
      ++stalled_count;
      if (!bell_rang) return false;
    } else {
      workers_[index].wait();
      if (loop.would_sleep && !time_out) return loop.is_sending();
    }
    workers_[index].turn(now_);
    return true;
  }

  // Runs until every worker sleeps.
  void settle() {
    for (uint32_t index = 0; index < size(); ++index) step(index, true);
    for (bool is_busy = true; std::exchange(is_busy, false);) {
      for (uint32_t index = 0; index < size(); ++index) is_busy |= step(index);
    }
  }

  void begin_reload(const Configuration& configuration) {
    old_rules_ = std::exchange(rules_, make_rules(configuration, rules_->policies.book()));
    crew_.begin_change(*rules_);
  }

  bool is_reloading() {
    if (crew_.change_is_done()) old_rules_.reset();
    return old_rules_ != nullptr;
  }

  void start_pass() {
    for (Worker& worker : workers_) worker.dispatcher().shard().start_pass(now_.server_ns / kNsPerMs);
  }

  uint64_t stalled_count = 0;  // steps at which a worker had no batch

 private:
  // Such a worker does not turn to its loop.
  bool lacks_batch(uint32_t index) {
    FakeLoop& loop = loops_[index];
    const uint64_t wait_count = loop.wait_count;
    loop.is_frozen = true;
    workers_[index].poll();
    loop.is_frozen = false;
    return loop.wait_count == wait_count;
  }

  std::unique_ptr<Rules> make_rules(const Configuration& configuration, const LimitBook& book) {
    uint64_t swept_ms = UINT64_MAX;
    for (uint32_t index = 0; index < size(); ++index) {
      swept_ms = std::min(swept_ms, store_.table(index).header().swept_ms);
    }
    auto rules = std::make_unique<Rules>(configuration, book, now_.server_ns / kNsPerMs, swept_ms);
    store_.save_book(rules->policies.book());
    return rules;
  }

  BucketStore& store_;
  uint32_t worker_count_;
  const Moment& now_;
  std::unique_ptr<Rules> rules_;
  std::unique_ptr<Rules> old_rules_;
  Crew crew_;
  std::deque<FakeLoop> loops_;
  std::deque<Worker> workers_;
};

}  // namespace sluice::test
