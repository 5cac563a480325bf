// What happens around a busy shard, one interleaving at a time. The simulation tries many more at random.
#include <gtest/gtest.h>

#include <numeric>

#include "tests/server/fake_server.h"

namespace sluice::test {
namespace {

Configuration limited_to(uint32_t capacity) { return {{{{.name = "p", .subscription = Limit{1, capacity}}}}}; }

class Borrowing : public testing::Test, public SchedulerHooks {
 protected:
  Borrowing() {
    server.group().scheduler_hooks = this;
    for (uint32_t index = 0; index < 3; ++index) clients.push_back(server.connect(index, "native"));
    server.settle();
  }

  bool allows_borrow() override { return true; }
  void while_holding(uint32_t) override {
    if (!stalls.empty() && holds_to_skip-- == 0) {
      const std::function<void()> meanwhile = std::move(stalls.front());
      stalls.pop_front();
      meanwhile();
    }
  }

  void ask(uint32_t worker, size_t count = 1) {
    clients[worker]->to_server += frame_of(1, std::vector<Check>(count, {"p", "s"}));
  }

  // Gives only this worker turns, until it sleeps.
  void run(uint32_t worker) {
    while (server.step(worker)) continue;
  }

  void ask_as_the_holder_lets_go(uint32_t worker) {
    holds_to_skip = 1;
    stalls.emplace_back([this, worker] {
      ask(worker);
      run(worker);
    });
  }

  // The tokens left, according to each answer that the worker's client has had.
  std::vector<int64_t> answers_of(uint32_t worker) {
    std::vector<int64_t> remaining;
    for (wire::Reader reader(clients[worker]->to_client); !reader.finished();) {
      for (int count = reader.get<wire::Header>().count; count > 0; --count) {
        remaining.push_back(reader.answer().subscription.remaining);
      }
    }
    return remaining;
  }

  const ShardBorrower::Counts& counts_of(uint32_t worker) {
    return server.worker(worker).dispatcher().shards().counts();
  }

  using Answers = std::vector<int64_t>;
  ClockReading now{1'000'000, 1'000'000};
  SeededStore store{3, 1};
  FakeServer server{store, 3, limited_to(10'000), now, 1};
  std::vector<std::shared_ptr<Pipe>> clients;  // by worker
  // A holder reaches while_holding() twice: before its own work, and just before it lets go.
  std::deque<std::function<void()>> stalls;
  int holds_to_skip = 0;
};

TEST_F(Borrowing, AnIdleShardIsDecidedOnWithoutWakingAnyone) {
  for (uint32_t worker = 0; worker < 3; ++worker) {
    ask(worker);
    run(worker);
    EXPECT_EQ(answers_of(worker), Answers{9'999 - worker});
    for (uint32_t other = 0; other < 3; ++other) EXPECT_FALSE(server.group().wakeup(other).take());
  }
}

TEST_F(Borrowing, TheHolderDecidesWhatWasQueuedBehindIt) {
  stalls.emplace_back([&] {
    ask(1);
    run(1);
    EXPECT_EQ(answers_of(1), Answers{});
  });
  ask(0);
  run(0);
  run(1);
  EXPECT_EQ(answers_of(0), Answers{9'999});
  EXPECT_EQ(answers_of(1), Answers{9'998});
  EXPECT_EQ(counts_of(0).decided, 2U);
  EXPECT_EQ(counts_of(1).queued, 1U);
}

TEST_F(Borrowing, ALaterCheckThatCanBorrowStaysBehindOneThatWasQueued) {
  ask_as_the_holder_lets_go(1);
  ask(0);
  while (!stalls.empty()) server.step(0);
  ASSERT_EQ(counts_of(0).decided, 1U) << "the holder let go with the request still queued";
  ask(1);
  run(1);
  EXPECT_EQ(answers_of(1), (Answers{9'998, 9'997}));
  EXPECT_EQ(counts_of(1).queued, 1U);
}

TEST_F(Borrowing, AHolderComesBackForWhatWasQueuedAsItLetGo) {
  ask_as_the_holder_lets_go(1);
  ask(0);
  run(0);
  EXPECT_EQ(counts_of(0).decided, 2U);
  run(1);
  EXPECT_EQ(answers_of(1), Answers{9'998});
}

TEST_F(Borrowing, BehindAStalledHolderAWorkerFillsItsBatchesAndSleeps) {
  constexpr size_t kFrameCount = kMaxPendingBatches + 4;
  stalls.emplace_back([&] {
    for (size_t count = 0; count < kFrameCount; ++count) {
      ask(1, Batch::kFullAtCount);
      run(1);
    }
    EXPECT_EQ(counts_of(1).queued, kMaxPendingBatches * Batch::kFullAtCount);
  });
  ask(0);
  run(0);
  server.settle();
  Answers expected(kFrameCount * Batch::kFullAtCount);
  std::iota(expected.rbegin(), expected.rend(), 9'999 - static_cast<int64_t>(expected.size()));
  EXPECT_EQ(answers_of(1), expected);
}

TEST_F(Borrowing, AReloadWaitsForAStalledHolderAndForWhatIsQueued) {
  stalls.emplace_back([&] {
    ask(1);
    run(1);
    server.begin_reload(limited_to(100));
    ask(2);
    server.settle();
    EXPECT_TRUE(server.is_reloading());
  });
  ask(0);
  run(0);
  server.settle();
  EXPECT_FALSE(server.is_reloading());
  EXPECT_EQ(answers_of(0), Answers{9'999});
  EXPECT_EQ(answers_of(1), Answers{9'998});
  EXPECT_EQ(answers_of(2), Answers{97});
}

TEST_F(Borrowing, AnOwnerWhosePassIsBlockedSleepsAndFinishesLater) {
  ASSERT_TRUE(server.group().shard(1).try_borrow());
  server.start_pass();
  server.settle();  // would never end if the owner spun
  EXPECT_FALSE(server.group().shard(1).release());
  EXPECT_EQ(look_at(server.group().shard(1), &Shard::pass_count), 0U);
  server.settle();
  EXPECT_EQ(look_at(server.group().shard(1), &Shard::pass_count), 1U);
}

TEST_F(Borrowing, APassEndsThoughItsOwnerNeverGetsTheShardAgain) {
  ask(0);
  run(0);
  uint32_t owner = 0;
  while (look_at(server.group().shard(owner), &Shard::total_counts).admitted == 0) ++owner;
  server.start_pass();
  server.step(owner);
  ASSERT_TRUE(look_at(server.group().shard(owner), &Shard::in_pass));
  for (int count = 0; count < 4; ++count) ask((owner + 1) % 3, Batch::kFullAtCount);
  run((owner + 1) % 3);
  EXPECT_EQ(look_at(server.group().shard(owner), &Shard::pass_count), 1U);
}

using BorrowingDeathTest = Borrowing;

TEST_F(BorrowingDeathTest, BrokenInvariantsStopTheServer) {
  EXPECT_DEATH(static_cast<void>(server.group().shard(0).shard()), "is_held");
  EXPECT_DEATH(static_cast<void>(server.group().shard(0).release()), "kHeld");
  EXPECT_DEATH(server.group().reload.report_switched(), "before > 0");
  server.begin_reload(limited_to(1));
  EXPECT_DEATH(server.begin_reload(limited_to(2)), "is_done");
}

}  // namespace
}  // namespace sluice::test
