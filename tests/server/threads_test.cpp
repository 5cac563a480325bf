// Real threads that fight over real shards, with groups, reloads, passes, control calls and changes of tenants.
// ThreadSanitizer runs this too.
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

// Keeps what was left after each of one worker's charges that was admitted, by tenant.
struct Client final : Recipient {
  void deliver(std::span<const ReplySlot>, const Batch& batch, uint64_t) override {
    for (size_t at = 0, end = 0; at < batch.checks().size(); at = end) {
      end = at + std::max<size_t>(1, batch.checks()[at].group_size);
      const Verdict verdict = group_answer(batch.answers().subspan(at, end - at)).verdict;
      ++verdict_counts[verdict];
      for (; verdict == Verdict::admitted && at < end; ++at) {
        remaining[batch.checks()[at].subscription].push_back(batch.answers()[at].subscription.remaining);
      }
    }
    --awaited_count;
  }

  std::map<std::string_view, std::vector<int64_t>> remaining;
  uint64_t awaited_count = 0;
  std::map<Verdict, uint64_t> verdict_counts;
  ShardBorrower::Counts counts;
};

// Every reload changes the limit, but not its capacity, and no period ends. So each token is handed out exactly once.
std::unique_ptr<Rules> rules_for(uint32_t generation, const LimitHistory& history) {
  const Policy policy{.name = "p", .period_ms = kMaxPeriodMs, .subscription = Limit{kTokens - generation % 2, kTokens}};
  return std::make_unique<Rules>(Configuration{{{policy}}}, history, 0);
}

using Fill = void (*)(Batch& batch, std::mt19937& random);

void add_lone_checks(Batch& batch, std::mt19937& random) {
  for (uint32_t count = 1 + random() % 8; count > 0; --count)
    batch.add(Check{"p", kTenants[random() % kTenants.size()]});
}

// Half of the batches get a group, of different tenants in any order. One check in eight costs more than a bucket
// holds.
void add_checks_and_groups(Batch& batch, std::mt19937& random) {
  add_lone_checks(batch, random);
  if (random() % 2 == 0) return;
  std::array tenants = kTenants;
  std::shuffle(tenants.begin(), tenants.end(), random);
  const auto size = static_cast<uint8_t>(2 + random() % 3);
  for (size_t at = 0; at < size; ++at) {
    batch.add_check() = {.policy = "p",
                         .subscription = tenants[at],
                         .cost = random() % 8 == 0 ? kTokens + 1 : 1,
                         .group_size = at == 0 ? size : uint8_t{0}};
  }
}

void work(WorkerGroup& group, uint32_t index, Fill fill, Client& client, const std::atomic<bool>& is_done) {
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
    fill(*batch, random);
    batch->add(ReplySlot{});
    dispatcher.address(client);
    ++client.awaited_count;
    dispatcher.launch();
  }
  client.counts = dispatcher.shards().counts();
}

using Clients = std::array<Client, kWorkerCount>;

// The control thread calls `meanwhile` under each set of rules.
void race(Fill fill, Clients& clients, const std::function<void(WorkerGroup&, uint32_t generation)>& meanwhile) {
  SeededStore store(kWorkerCount, 1);
  std::unique_ptr<Rules> rules = rules_for(0, store.opening_history());
  WorkerGroup group(tables_of(store, kWorkerCount), {}, *rules);
  YieldingHolders hooks;
  group.scheduler_hooks = &hooks;
  std::atomic<bool> is_done = false;
  std::vector<std::thread> threads;
  threads.reserve(kWorkerCount);
  for (uint32_t index = 0; index < kWorkerCount; ++index) {
    threads.emplace_back(work, std::ref(group), index, fill, std::ref(clients[index]), std::cref(is_done));
  }

  for (uint32_t generation = 1; generation <= 100; ++generation) {
    std::unique_ptr<Rules> next = rules_for(generation, rules->policies.history());
    group.begin_reload(*next);
    group.reload.await();
    rules = std::move(next);
    meanwhile(group, generation);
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
}

// A token that a refused group had taken would be missing here.
void expect_each_token_once_and_in_order(Clients& clients) {
  uint64_t queued_count = 0;
  for (const Client& client : clients) queued_count += client.counts.queued;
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

TEST(Threads, EachTokenGoesOnceAndInOrderThroughReloadsAndPasses) {
  Clients clients;
  race(add_lone_checks, clients, [](WorkerGroup&, uint32_t) {});
  expect_each_token_once_and_in_order(clients);
  for (const Client& client : clients) EXPECT_EQ(client.verdict_counts.size(), 1U) << "a check was refused";
}

TEST(Threads, RefusedGroupsTakeNoTokenWhileTenantsChangeAndTheirTableGrows) {
  Clients clients;
  uint64_t growth_count = 0;
  race(add_checks_and_groups, clients, [&](WorkerGroup& group, uint32_t generation) {
    const PolicyTable& policies = group.reload.in_force().policies;
    group.tenants.set(policies, "a", {.blocked = generation % 2 == 0});
    for (uint32_t count = 0; count < 100; ++count) {
      group.tenants.set(policies, std::to_string(generation * 100 + count), {.exempt = true});
    }
    if (!group.tenants.has_replaced_memory()) return;
    for (uint32_t index = 0; index < kWorkerCount; ++index) group.call_on_shard(index, [](Shard&) {});
    group.tenants.free_replaced_memory();
    ++growth_count;
  });
  expect_each_token_once_and_in_order(clients);
  EXPECT_GT(growth_count, 3U);
  uint64_t parked_count = 0;
  std::map<Verdict, uint64_t> verdict_counts;
  for (const Client& client : clients) {
    parked_count += client.counts.parked;
    for (const auto& [verdict, count] : client.verdict_counts) verdict_counts[verdict] += count;
  }
  EXPECT_GT(parked_count, 0U);
  for (const Verdict verdict : {Verdict::too_costly, Verdict::blocked}) EXPECT_GT(verdict_counts[verdict], 0U);
}

}  // namespace
}  // namespace sluice::test
