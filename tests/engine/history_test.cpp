// Seeded random histories: the shard and the model give the same answers, field for field.
#include "tests/support/history.h"

#include <gtest/gtest.h>

#include "tests/engine/rig.h"
#include "tests/support/model.h"

namespace sluice::test {
namespace {

constexpr int kStepsPerHistory = 600;

void run_history(uint64_t seed) {
  History history(seed);
  Model model(history.policies());
  Rig rig(history.policies(), 400, seed);
  // Some start just short of the instant at which anchors wrap.
  rig.now_ns = history.pick({uint64_t{0}, kAnchorWrapMs * kMs - 10 * kSecond, 1'800'000'000 * kSecond});
  const auto reload_odds = history.pick<uint64_t>({2, 6, 40});
  const auto pass_odds = history.pick<uint64_t>({2, 10, 1000});
  const auto check_odds = history.pick<uint64_t>({1, 1, 8});

  for (int step = 0; step < kStepsPerHistory; ++step) {
    rig.now_ns += history.step_ns();
    if (history.one_in(50)) rig.now_ns -= std::min(rig.now_ns, history.below(kMinute));
    model.advance(rig.now_ns);
    rig.shard.advance_clock(rig.now_ns);

    while (history.one_in(reload_odds)) {
      rig.reload(history.edit_policies());
      model.reload(history.policies(), rig.now_ns);
    }
    if (history.one_in(pass_odds)) rig.shard.start_pass(rig.now_ns / kMs);
    rig.shard.continue_pass(history.below(200), rig.now_ns);
    if (!history.one_in(check_odds)) continue;

    std::vector<Check> checks(history.one_in(30) ? 40 : history.below(4));
    for (Check& check : checks) check = history.check();
    std::vector<Answer> answers(checks.size());
    rig.shard.decide(checks, answers, rig.now_ns);
    for (size_t at = 0; at < checks.size(); ++at) {
      const Check& check = checks[at];
      ASSERT_EQ(text_of(answers[at]), text_of(model.decide(check, rig.now_ns)))
          << "step " << step << ": " << check.policy << " " << check.subscription << " " << check.resource;
    }
  }
}

TEST(History, AgreesWithTheModel) {
  const Seeds seeds(150);
  for (uint64_t seed = seeds.first; seed < seeds.end && !HasFailure(); ++seed) {
    SCOPED_TRACE("SLUICE_FIRST_SEED=" + std::to_string(seed));
    const SeedOnCrash on_crash(seed);
    EXPECT_NO_THROW(run_history(seed));
  }
}

}  // namespace
}  // namespace sluice::test
