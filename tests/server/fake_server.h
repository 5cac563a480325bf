#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "engine/admission/renumber.h"
#include "io/protocol/native/wire.h"
#include "io/state/bucket_store.h"
#include "io/state/history_file.h"
#include "io/worker/worker.h"
#include "tables/buckets/table_memory.h"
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
  SeededStore(uint32_t shard_count, uint64_t seed, uint64_t bucket_count = 400)
      : history_(seed * 0x9E37'79B9'7F4A'7C15) {
    while (memories_.size() < shard_count) {
      BucketTable::create(memories_.emplace_back(BucketTable::bytes_for(bucket_count)).bytes(), bucket_count);
    }
  }

  [[nodiscard]] BucketTable table(uint32_t shard) const override { return BucketTable(memories_[shard].bytes()); }
  [[nodiscard]] uint64_t table_bytes() const override { return memories_.size() * memories_[0].bytes().size(); }
  [[nodiscard]] const LimitHistory& opening_history() const override { return history_; }
  [[nodiscard]] uint64_t opening_time_ns() const override { return 0; }
  void note_time(uint64_t, uint64_t) override {}
  void renumber(const LimitHistory&) override { ADD_FAILURE() << "these limits are too small to need it"; }
  void save_history(const LimitHistory& history) override {
    const std::vector<uint64_t> words = encode_history(history, 0);
    history_ = decode_history(std::as_bytes(std::span(words))).history;
  }

 private:
  std::deque<TableMemory> memories_;
  LimitHistory history_;
};

// Looks at a shard that no worker holds.
template <class Look>
auto look_at(SharedShard& shared, Look look) {
  EXPECT_TRUE(shared.try_borrow());
  const auto seen = std::invoke(look, shared.shard());
  EXPECT_FALSE(shared.release());
  return seen;
}

// Real workers on fake loops and one thread, with the test as their control thread and their scheduler.
class FakeServer {
 public:
  FakeServer(BucketStore& store, uint32_t worker_count, const Configuration& configuration, const ClockReading& now,
             uint64_t seed, WorkerSettings settings = {})
      : store_(store),
        worker_count_(worker_count),
        now_(now),
        rules_(make_rules(configuration, store.opening_history(),
                          [&](LimitSurvey& survey) {
                            survey_tables(tables_of(store, worker_count), store.opening_history(), survey,
                                          now.server_ns);
                          })),
        group_(tables_of(store, worker_count), std::move(settings), *rules_),
        turn_began_ns_(worker_count) {
    for (uint32_t index = 0; index < worker_count; ++index) {
      Worker& worker = workers_.emplace_back(group_, index, loops_.emplace_back(seed + index));
      for (const Protocol& protocol : protocols()) worker.connections().listen(listener_of(protocol), protocol);
    }
  }

  [[nodiscard]] uint32_t size() const { return worker_count_; }
  FakeLoop& loop(uint32_t index) { return loops_[index]; }
  Worker& worker(uint32_t index) { return workers_[index]; }
  WorkerGroup& group() { return group_; }
  std::shared_ptr<Pipe> connect(uint32_t index, std::string_view protocol) {
    return loops_[index].add_client(listener_of(protocol_named(protocol)));
  }

  // Gives the worker a turn only if its thread would have woken, so that a lost wake-up shows as a stall. It may be
  // called from SchedulerHooks::while_holding, and then passes over the workers that are in the middle of a turn.
  bool step(uint32_t index, bool time_out = false) {
    if (turn_began_ns_[index]) return false;
    FakeLoop& loop = loops_[index];
    const bool was_woken = group_.wakeup(index).take();
    if (was_woken) group_.wakeup(index).wake();
    if (lacks_batch(index)) {
      ++stalled_count;
      full_queue_count += group_.reload.is_done();
      if (!was_woken) return false;
    } else {
      workers_[index].wait();
      if (loop.would_sleep && !time_out) return loop.is_sending();
    }
    turn_began_ns_[index] = now_.server_ns;
    workers_[index].turn(ClockReading(now_));
    workers_[index].end_turn([&] { return now_.elapsed_ns; });
    turn_began_ns_[index].reset();
    return true;
  }

  // Whether the clock has moved on while some worker was in the middle of a turn.
  [[nodiscard]] bool has_stale_clock() const {
    return std::any_of(turn_began_ns_.begin(), turn_began_ns_.end(),
                       [&](auto ns) { return ns && ns != now_.server_ns; });
  }

  // Ends every worker's wait as a time-out would, and runs until all sleep again.
  void settle() {
    for (uint32_t index = 0; index < size(); ++index) step(index, true);
    run_until_asleep();
  }

  void run_until_asleep() {
    for (bool is_busy = true; std::exchange(is_busy, false);) {
      for (uint32_t index = 0; index < size(); ++index) is_busy |= step(index);
    }
  }

  void begin_reload(const Configuration& configuration) {
    // A real control thread would wait for a holder that has stalled. This one cannot, and does without the survey.
    const bool is_quiet = group_.reload.is_done() && std::none_of(turn_began_ns_.begin(), turn_began_ns_.end(),
                                                                  [](auto ns) { return ns.has_value(); });
    const TakeSurvey survey_now = [&](LimitSurvey& survey) { take_survey(survey); };
    old_rules_ =
        std::exchange(rules_, make_rules(configuration, rules_->policies.history(), is_quiet ? survey_now : nullptr));
    group_.begin_reload(*rules_);
  }

  bool is_reloading() {
    if (group_.reload.is_done()) old_rules_.reset();
    return old_rules_ != nullptr;
  }

  void start_pass() {
    for (Worker& worker : workers_) worker.dispatcher().shards().start_pass(now_.server_ns / kNsPerMs);
  }

  uint64_t stalled_count = 0;     // steps at which a worker had no batch
  uint64_t full_queue_count = 0;  // those of them that no reload explains

 private:
  static int listener_of(const Protocol& protocol) { return &protocol - protocols().data(); }

  // A worker that has no batch does not call its loop, which is how this can tell.
  bool lacks_batch(uint32_t index) {
    FakeLoop& loop = loops_[index];
    const uint64_t wait_count = loop.wait_count;
    loop.is_frozen = true;
    workers_[index].poll();
    loop.is_frozen = false;
    return loop.wait_count == wait_count;
  }

  void take_survey(LimitSurvey& survey) {
    for (uint32_t index = 0; index < size(); ++index) {
      SharedShard& shared = group_.shard(index);
      ASSERT_TRUE(shared.try_borrow_reserved());  // a real control thread would wait for a reservation to end
      shared.shard().calendar().set_offset_ms(group_.calendar_offset_ms);
      shared.shard().run_survey(survey, now_.server_ns);
      static_cast<void>(shared.release());  // whoever was to see to its waiting work still will
    }
  }

  std::unique_ptr<Rules> make_rules(const Configuration& configuration, const LimitHistory& history,
                                    const TakeSurvey& take_survey) {
    auto rules = std::make_unique<Rules>(configuration, history, now_.server_ns / kNsPerMs, take_survey);
    store_.save_history(rules->policies.history());
    return rules;
  }

  BucketStore& store_;
  uint32_t worker_count_;
  const ClockReading& now_;
  std::unique_ptr<Rules> rules_;
  std::unique_ptr<Rules> old_rules_;
  WorkerGroup group_;
  std::vector<std::optional<uint64_t>> turn_began_ns_;  // by worker; empty between turns
  std::deque<FakeLoop> loops_;
  std::deque<Worker> workers_;
};

}  // namespace sluice::test
