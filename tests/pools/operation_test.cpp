#include "io/pools/operation.h"

#include <random>

#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

using Goal = Operation::Goal;

TEST(Operation, AnIdIsReadBackInItsOwnSubscriptionOnly) {
  const std::string id = operation_id_text({Goal::machine_gone, 123'456'789'012, 987'654'321'098'765}, "Sub");
  const Operation read = operation_in(id, "sUB").value_or(Operation{});
  EXPECT_EQ(std::tuple(read.goal, read.scale_set, read.subject),
            std::tuple(Goal::machine_gone, 123'456'789'012, 987'654'321'098'765));
  EXPECT_FALSE(operation_in(id, "other"));
  for (size_t at = 0; at < id.size(); ++at) {
    std::string altered = id;
    altered[at] = altered[at] == '0' ? '1' : '0';
    EXPECT_FALSE(operation_in(altered, "sub")) << altered;
    EXPECT_FALSE(operation_in(id.substr(0, at), "sub"));
  }
}

TEST(Operation, AScaleOutIsOverExactlyWhenTheInstancesUpToItsOwnRun) {
  std::mt19937 random(15);
  Rig rig({.max_ready = 3, .min_ready = 3, .power = Power::deallocated});
  std::vector<Leased> leased;
  for (int step = 0; step < 5000; ++step) {
    if (random() % 8 == 0) rig.scale(random() % 6);
    for (const Leased& order : rig.lease(random() % 3)) leased.push_back(order);
    if (!leased.empty()) {
      std::swap(leased[random() % leased.size()], leased.back());
      const bool is_known = rig.fleet.fleet_state().machine(leased.back().id.machine) != nullptr;
      if (is_known) rig.fleet.report(leased.back().id, {.ok = random() % 10 != 0});
      leased.pop_back();
    }
    rig.pass(5000);
    bool all_run = true;
    for (const auto& [id, machine] : rig.set().instances_by_id) {
      all_run &= rig.set().state_of(*machine) == State::running;
      ASSERT_EQ(progress_of({Goal::instances_run, rig.set().serial, id}, rig.fleet.fleet_state()),
                all_run ? Progress::succeeded : Progress::in_progress)
          << "step " << step;
    }
  }
}

TEST(SimulatedProvisioner, APoolThatIsRefusedTriesOnceInARunAndInstancesStillCome) {
  Rig rig({.max_ready = 4, .min_ready = 4}, 1);
  SimulatedProvisioner provisioner({.create_ms = 2000}, {});
  provisioner.refuse_to_fill_pools("no role");
  for (uint64_t day = 1; day <= 3; ++day) {
    provisioner.run_until(rig.fleet, day * 86'400'000);
    EXPECT_THAT(rig.fleet.trouble_of(rig.set()), testing::EndsWith("failed: no role"));
    EXPECT_EQ(rig.set().pooled_count() + rig.set().pending_count + rig.set().retired_count, 0);
    EXPECT_EQ(rig.fleet.take_changes().counters.last_machine, 1 + 4 * day);
  }
}

TEST(SimulatedProvisioner, ItResumesTheOrdersOfASavedFleet) {
  Rig rig({}, 2);
  SimulatedProvisioner({.create_ms = 2000}, {}).run_until(rig.fleet, 1000);
  Fleet restarted({}, rig.fleet.take_changes());
  SimulatedProvisioner provisioner({.create_ms = 2000}, {});
  provisioner.resume(restarted);
  provisioner.run_until(restarted, 1500);
  EXPECT_EQ(restarted.scale_set(kSetId).pending_count, 2);
  provisioner.run_until(restarted, 3000);
  EXPECT_EQ(restarted.scale_set(kSetId).pending_count, 0);
}

}  // namespace
}  // namespace sluice::pools
