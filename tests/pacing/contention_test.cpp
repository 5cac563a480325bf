// Three callers through the pacer, and a fourth that goes round it.
#include <gtest/gtest.h>

#include "tests/pacing/simulation.h"
#include "tests/support/seeds.h"

namespace sluice::test {
namespace {

struct Scene {
  const char* name;
  int vm_count;  // 0: lists, which pay only the subscription
  uint64_t most_jitter_us;
  int unseen_percent;  // of the refill
};

class Contention : public testing::TestWithParam<Scene> {};

TEST_P(Contention, FewAreRefusedTheBudgetIsUsedAndPriorityGoesFirst) {
  const Scene& scene = GetParam();
  const Seeds seeds(2);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    PacingSimulation::Setup setup{
        .most_jitter_us = scene.most_jitter_us, .limits = {.max_wait_us = 1000 * kMinute}, .seed = seed};
    setup.limits.probe_time_us += 5 * scene.most_jitter_us;
    if (scene.vm_count == 0) setup.policy = {.name = "p", .subscription = Limit{300, 900}};
    PacingSimulation world(setup);
    const int bucket_count = std::max(1, scene.vm_count);
    const uint64_t refill = scene.vm_count == 0 ? 300 : 4 * scene.vm_count;
    const auto vm = [&](uint64_t number) {
      return scene.vm_count == 0 ? "" : "vm" + std::to_string(number % bucket_count);
    };
    const auto random_gap_us = [&](int percent) { return world.random() % (2 * kMinute * 100 / (refill * percent)); };

    const pacing::Caller urgent{.id = 2, .priority = 1};
    for (uint32_t number = 0; number < 1800; ++number) world.call({.id = number / bucket_count % 2}, vm(number));
    uint64_t unseen_admitted = 0;
    std::function<void()> call_urgently = [&] {
      if (world.pacer.waiting_count() > 0) world.after(random_gap_us(10), call_urgently);
      world.call(urgent, vm(world.random()));
    };
    std::function<void()> call_unseen = [&] {
      if (world.pacer.waiting_count() > 0) world.after(random_gap_us(scene.unseen_percent), call_unseen);
      unseen_admitted += world.call_directly(vm(world.random())).admitted() ? 1 : 0;
    };
    call_urgently();
    if (scene.unseen_percent > 0) call_unseen();

    // The budget is taken just before a refill, while all the buckets still have calls that wait.
    uint64_t budget = 0;
    uint64_t used = 0;
    for (uint64_t minute = 1; world.pacer.waiting_count() > 0; ++minute) {
      world.run(PacingSimulation::kStartUs + minute * kMinute);
      if (world.pacer.waiting_count() < 200 && budget > 0) break;
      budget = (2 + minute) * refill - unseen_admitted;
      used = world.admitted + world.pacer.in_flight_count();
    }
    world.run();

    EXPECT_EQ(world.admitted, world.calls.size());
    EXPECT_LT(world.throttled * 100, world.admitted);
    if (scene.unseen_percent == 0) {
      EXPECT_EQ(world.throttled, 0U);
    }
    EXPECT_GE(used * 100, budget * 90);
    for (const auto& [id, call] : world.calls) {
      if (call.caller.id != urgent.id) continue;
      for (const auto& [other_id, other] : world.calls) {
        const bool went_first = other.first_sent_us > call.submitted_us && other.first_sent_us < call.first_sent_us;
        ASSERT_FALSE(other.caller.id != urgent.id && other.resource == call.resource && went_first) << id;
      }
    }
  }
}

// A jitter of 12 s each way is what 400 ms in all comes to when the clock runs 60 times as fast.
INSTANTIATE_TEST_SUITE_P(Scenes, Contention,
                         testing::Values(Scene{"ListsAlone", 0, 400'000, 0}, Scene{"Lists", 0, 400'000, 20},
                                         Scene{"ListsCrowded", 0, 400'000, 60},
                                         Scene{"ListsSlowly", 0, 12 * kSecond, 20},
                                         Scene{"ListsCrowdedSlowly", 0, 12 * kSecond, 50},
                                         Scene{"VmsAlone", 20, 12 * kSecond, 0},
                                         Scene{"ManyVmsSlowly", 50, 5 * kSecond, 20}, Scene{"OneVm", 1, 400'000, 25},
                                         Scene{"Vms", 20, 400'000, 25}, Scene{"ManyVms", 50, 400'000, 10},
                                         Scene{"VmsCrowded", 20, 400'000, 50}, Scene{"VmsSlowly", 20, 12 * kSecond, 25},
                                         Scene{"VmsCrowdedSlowly", 10, 12 * kSecond, 50}),
                         [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace sluice::test
