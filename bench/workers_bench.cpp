// Workers in one process, without sockets or codecs. Each fills batches with checks for all the shards, and has them
// decided as the server does. One worker has one shard, and two workers have two shards of half the size. Groups
// also run on four shards, of which one worker or two use all.
#include <benchmark/benchmark.h>

#include <deque>

#include "bench/requests.h"
#include "io/worker/dispatcher.h"
#include "tables/buckets/table_memory.h"

namespace sluice {
namespace {

// One worker's side: it sends requests and counts the answers.
class Feeder final : private Recipient {
 public:
  Feeder(WorkerGroup& group, uint32_t worker, const ServerClock& clock)
      : wakeup_(group.wakeup(worker)), dispatcher_(group, worker), clock_(clock) {}

  void send(std::span<const Request> requests, Shape shape) {
    dispatcher_.begin_turn(clock_.now(), wakeup_.take());
    while (dispatcher_.batch() == nullptr) sleep();
    Batch& batch = *dispatcher_.batch();
    for (size_t at = 0; at < requests.size(); ++at) shape.write(requests, at, batch.add_check());
    batch.add(ReplySlot{});
    dispatcher_.address(*this);
    ++awaited_count_;
    dispatcher_.launch();
    do_work_for_others();
  }

  void await_answers() {
    while (awaited_count_ > 0) sleep();
    do_work_for_others();
  }

  uint64_t admitted_count = 0;

 private:
  void do_work_for_others() {
    while (wakeup_.take()) dispatcher_.begin_turn(clock_.now(), true);
  }

  void sleep() {
    wakeup_.wait();
    dispatcher_.begin_turn(clock_.now(), wakeup_.take());
  }

  void deliver(std::span<const ReplySlot>, const Batch& batch, uint64_t) override {
    --awaited_count_;
    admitted_count += std::count_if(batch.answers().begin(), batch.answers().end(), std::mem_fn(&Answer::admitted));
  }

  Wakeup& wakeup_;
  Dispatcher dispatcher_;
  const ServerClock& clock_;
  uint64_t awaited_count_ = 0;
};

// Shards that together are as full as they promise to get, under policies that ignore case and never run dry.
struct FilledWorkers {
  static constexpr uint64_t kSpareBuckets = 5'000;  // few subscriptions do not spread evenly over more than two shards

  FilledWorkers(uint64_t bucket_count, int shard_count, bool has_groups)
      : shape{has_groups},
        key_count(shape.key_count_for(bucket_count)),
        group(make_tables(bucket_count / shard_count + (shard_count > 2 ? kSpareBuckets : 0), shard_count), {}, rules) {
    for (int worker = 0; worker < shard_count; ++worker)
      feeders.push_back(std::make_unique<Feeder>(group, worker, clock));
    shape.for_each_filling_batch(key_count, [&](std::span<const Request> batch) { feeders[0]->send(batch, shape); });
  }

  std::vector<BucketTable> make_tables(uint64_t bucket_count, size_t count) {
    std::vector<BucketTable> tables;
    while (tables.size() < count) {
      tables.push_back(
          BucketTable::create(memories.emplace_back(BucketTable::bytes_for(bucket_count)).bytes(), bucket_count));
    }
    return tables;
  }

  static Configuration configuration() {
    Configuration made;
    for (const std::string_view name : kPolicyNames) {
      made.limits.policies.push_back(
          {std::string(name), 10'000, Refill::stepped, kRoomy, kRoomy, /*ignore_case=*/true});
    }
    return made;
  }

  Shape shape;
  uint64_t key_count;
  ServerClock clock{0, 1};
  Rules rules{configuration(), LimitHistory(0x5eed5eed5eed5eed), 0};
  std::deque<TableMemory> memories;
  WorkerGroup group;
  std::vector<std::unique_ptr<Feeder>> feeders;
};

// An item is a check, or a whole group.
void run_workers(benchmark::State& state, int shard_count, Shape shape, bool is_hot) {
  const OnOneCore pinned(state.thread_index());
  FilledWorkers& workers = kept<FilledWorkers>(uint64_t(state.range(0)), shard_count, shape.has_groups);
  // The first keys are the resources of the first subscription.
  Requests& requests =
      kept<Requests>(is_hot ? kResourcesPerSubscription : workers.key_count, uint64_t(state.thread_index()));
  Feeder& feeder = *workers.feeders[state.thread_index()];
  feeder.admitted_count = 0;
  while (state.KeepRunningBatch(shape.items_per_batch())) {
    feeder.send(requests.next_batch().first(shape.checks_per_batch()), shape);
    // The loop ends by waiting for the other thread, which must not be waiting for this one's work or reservation.
    if (state.iterations() >= state.max_iterations) feeder.await_answers();
  }
  state.SetItemsProcessed(state.iterations());
  if (feeder.admitted_count != state.iterations() * shape.checks_per_item()) state.SkipWithError("a check was refused");
}

void uniform(benchmark::State& state) { run_workers(state, state.threads(), {}, false); }
void hot(benchmark::State& state) { run_workers(state, state.threads(), {}, true); }
void lone(benchmark::State& state) { run_workers(state, 4, {}, false); }
void group(benchmark::State& state) { run_workers(state, 4, {.has_groups = true}, false); }

void one_and_two(benchmark::internal::Benchmark* suite) {
  suite->Arg(10'000)->Arg(10'000'000)->Threads(1)->Threads(2)->UseRealTime();
}

BENCHMARK(uniform)->Apply(one_and_two);
BENCHMARK(hot)->Apply(one_and_two);
BENCHMARK(lone)->Apply(one_and_two);
BENCHMARK(group)->Apply(one_and_two);

}  // namespace
}  // namespace sluice
