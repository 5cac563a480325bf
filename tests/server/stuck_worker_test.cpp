// The probe behind /healthz. It reads the real clock, so these tests ask about a short time and let that pass.
#include <gtest/gtest.h>

#include <functional>
#include <thread>

#include "tests/server/fake_server.h"

namespace sluice::test {
namespace {

constexpr uint64_t kShortMs = 20;

void let_short_time_pass() { std::this_thread::sleep_for(std::chrono::milliseconds(2 * kShortMs)); }

// Its wait ends when the test says so, whoever wakes it.
class StuckWorker : public testing::Test, private FakeLoop {
 protected:
  StuckWorker() : FakeLoop(1) {}

  // Runs `meanwhile` while the worker is asleep in its loop.
  void sleep(std::function<void()> meanwhile) {
    meanwhile_ = std::move(meanwhile);
    group.wakeup(0).take();
    group.wakeup(0).wait_in(*this, Loop::kForever);
  }

  ClockReading now;
  SeededStore store{1, 1};
  FakeServer server{store, 1, {}, now, 1};
  WorkerGroup& group = server.group();

 private:
  std::span<Event> wait(int) override {
    meanwhile_();
    return {};
  }

  std::function<void()> meanwhile_;
};

TEST_F(StuckWorker, OneThatSleepsIsNotStuck) {
  sleep([] {});
  sleep([&] {
    let_short_time_pass();
    EXPECT_FALSE(group.has_stuck_worker(kShortMs));
  });
}

TEST_F(StuckWorker, OneThatStaysInATurnIsStuckUntilItWaitsAgain) {
  sleep([] {});
  let_short_time_pass();
  EXPECT_TRUE(group.has_stuck_worker(kShortMs));
  EXPECT_FALSE(group.has_stuck_worker(3'600'000));
  sleep([&] { EXPECT_FALSE(group.has_stuck_worker(kShortMs)); });
}

TEST_F(StuckWorker, OneThatIsWokenAndDoesNotComeBackIsStuck) {
  sleep([&] {
    group.wake_all();
    let_short_time_pass();
    EXPECT_TRUE(group.has_stuck_worker(kShortMs));
  });
}

TEST_F(StuckWorker, OneThatOnlySocketsWakeIsFoundByTheNextProbe) {
  sleep([&] {
    EXPECT_FALSE(group.has_stuck_worker(kShortMs));
    let_short_time_pass();
    EXPECT_TRUE(group.has_stuck_worker(kShortMs));
  });
}

}  // namespace
}  // namespace sluice::test
