// Real threads that fight over real shards, with reloads, passes and control calls. ThreadSanitizer runs this too.
#include <gtest/gtest.h>

#include <thread>

#include "tests/server/fake_server.h"

namespace sluice::test {
namespace {

constexpr uint32_t kWorkerCount = 4;
constexpr uint32_t kTokens = 100'000'000;
const std::array<std::string_view, 6> kTenants{"a", "b", "c", "d", "e", "f"};

// A holder often gives up its core, so that queues are used however many cores there are. The state is each thread's
// own, since anything shared would order the threads and hide races from the sanitizer.
class YieldingHolders final : public SchedulerHooks {
  bool allows_borrow() override { return true; }
  void while_holding(uint32_t) override {
    thread_local uint32_t count = 0;
    if (++count % 7 == 0) std::this_thread::yield();
  }
};

// Keeps what was left after each of one worker's charges, by tenant.
struct Client final : Recipient {
  void deliver(std::span<const ReplySlot>, const Batch& batch, uint64_t) override {
    for (size_t at = 0; at < batch.checks().size(); ++at) {
      remaining[batch.checks()[at].subscription].push_back(batch.answers()[at].subscription.remaining);
    }
    --awaited_count;
  }

  std::map<std::string_view, std::vector<int64_t>> remaining;
  uint64_t awaited_count = 0;
  uint64_t queued_count = 0;
};

// Every reload changes the limit, but not its capacity, and no period ends. So each token is handed out exactly once.
std::unique_ptr<Rules> rules_for(uint32_t generation, const LimitHistory& history) {
  const Policy policy{.name = "p", .period_ms = kMaxPeriodMs, .subscription = Limit{kTokens - generation % 2, kTokens}};
  return std::make_unique<Rules>(Configuration{{{policy}}}, history, 0);
}

void work(WorkerGroup& group, uint32_t index, Client& client, const std::atomic<bool>& is_done) {
  Dispatcher dispatcher(group, index);
  std::mt19937 random(index);
  for (uint64_t turn = 1;; ++turn) {
    const bool was_woken = group.wakeup(index).take();
    if (is_done && client.awaited_count == 0 && !was_woken) break;
    dispatcher.begin_turn({turn, 0}, was_woken);
    if (turn % 64 == 0) dispatcher.shards().start_pass(0);
    if (dispatcher.shards().in_pass()) dispatcher.shards().do_pass_slice(turn);
    Batch* const batch = is_done ? nullptr : dispatcher.batch();
    if (batch == nullptr) {
      std::this_thread::yield();
      continue;
    }
    for (uint32_t count = 1 + random() % 8; count > 0; --count)
      batch->add(Check{"p", kTenants[random() % kTenants.size()]});
    batch->add(ReplySlot{});
    dispatcher.address(client);
    ++client.awaited_count;
    dispatcher.launch();
  }
  client.queued_count = dispatcher.shards().counts().queued;
}

TEST(Threads, EachTokenGoesOnceAndInOrderThroughReloadsAndPasses) {
  SeededStore store(kWorkerCount, 1);
  std::unique_ptr<Rules> rules = rules_for(0, store.opening_history());
  WorkerGroup group(tables_of(store, kWorkerCount), {}, *rules);
  YieldingHolders hooks;
  group.scheduler_hooks = &hooks;
  std::array<Client, kWorkerCount> clients;
  std::atomic<bool> is_done = false;
  std::vector<std::thread> threads;
  for (uint32_t index = 0; index < kWorkerCount; ++index) {
    threads.emplace_back(work, std::ref(group), index, std::ref(clients[index]), std::cref(is_done));
  }

  for (uint32_t generation = 1; generation <= 100; ++generation) {
    std::unique_ptr<Rules> next = rules_for(generation, rules->policies.history());
    group.begin_reload(*next);
    group.reload.await();
    rules = std::move(next);
    // Under every set of rules, some shard ends a pass.
    uint64_t pass_count = 0;
    const auto count_passes = [&] {
      group.call_on_shard(generation % kWorkerCount, [&](Shard& shard) { pass_count = shard.pass_count(); });
      return pass_count;
    };
    for (const uint64_t before = count_passes(); count_passes() == before;) continue;
  }
  is_done = true;
  for (std::thread& thread : threads) thread.join();

  uint64_t queued_count = 0;
  for (const Client& client : clients) queued_count += client.queued_count;
  EXPECT_GT(queued_count, 0U);
  for (const std::string_view tenant : kTenants) {
    std::vector<int64_t> all;
    for (Client& client : clients) {
      const std::vector<int64_t>& own = client.remaining[tenant];
      EXPECT_TRUE(std::is_sorted(own.rbegin(), own.rend())) << "a worker's checks were decided out of order";
      all.insert(all.end(), own.begin(), own.end());
    }
    ASSERT_FALSE(all.empty());
    std::sort(all.rbegin(), all.rend());
    for (size_t at = 0; at < all.size(); ++at) ASSERT_EQ(all[at], static_cast<int64_t>(kTokens - 1 - at));
  }
}

}  // namespace
}  // namespace sluice::test
