// The steps of a rollout.
#include "engine/pools/failed_probes.h"
#include "engine/pools/fleet.h"
#include "engine/pools/machine_choice.h"
#include "engine/pools/rollouts.h"
#include "engine/pools/unanswered_probes.h"
#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

// The slowest goes first, from the zone with the most ready machines. A failing zone keeps its machines the longest.
const Machine* old_machine_to_retire(const ScaleSet& set) {
  for (const bool is_failing : {false, true}) {
    for (auto speed = kSpeeds.rbegin(); speed != kSpeeds.rend(); ++speed) {
      const Machine* chosen = nullptr;
      uint64_t most_ready = 0;
      for (const Zone& zone : set.zones) {
        const Machine* const machine = oldest_ready_in(zone.of_kind(*speed, true));
        if (machine == nullptr || set.is_failing(zone) != is_failing || zone.ready_count <= most_ready) continue;
        chosen = machine;
        most_ready = zone.ready_count;
      }
      if (chosen != nullptr) return chosen;
    }
  }
  return nullptr;
}

}  // namespace

// The scale set has its new model by now.
void Fleet::start_rollout(ScaleSet& set) {
  forget_zone_failures(set, [](const std::string&, uint64_t) { return true; });  // the model may have caused them
  forget_failed_probes(state_, set);
  if (set.activity.failed_action != Action::remove && !has_unanswered_probe(set)) {
    state_.edit_activity(set).clear_failure();
  }
  if (!set.has_rollouts()) return retire_pooled(set);
  state_.record(set, "rollout", set.models.previous_version == 0 ? "a rollback has begun" : "a rollout has begun");
  state_.edit_pauses(set, [](ScaleSetActivity& activity) {
    activity.rollout = {.state = RolloutState::rolling};
    activity.is_uneven = true;
    activity.paused_until_ms = 0;
  });
  for (const Machine* machine : set.pooled_machines()) {
    const bool is_given_up = set.has_old_model(*machine) && machine->model_version != set.models.previous_version;
    if (machine->purpose == Purpose::canary || (is_given_up && machine->power == Power::absent)) retire(set, *machine);
  }
}

void Fleet::give_up_rollouts(ScaleSet& set) {
  for (const Machine* machine : set.pooled_machines()) {
    if (set.has_old_model(*machine) || machine->purpose == Purpose::canary) retire(set, *machine);
  }
  state_.edit_pauses(set, [](ScaleSetActivity& activity) { activity.rollout = {}; });
  Definition definition = set;
  definition.models = {.version = set.models.version, .last_version = set.models.last_version};
  state_.define(std::move(definition));
}

void Fleet::stop_rollout(ScaleSet& set, const Machine& failed, const std::string& failure) {
  const bool was_stuck = set.activity.rollout.state == RolloutState::stuck;
  if (!was_stuck) state_.record(set, "rollout", "the rollout has stopped: " + failure);
  if (!was_stuck && all_zones_fail(set)) forget_zone_failures(set, [](const std::string&, uint64_t) { return true; });
  state_.edit_pauses(set, [&](ScaleSetActivity& activity) {
    Rollout& rollout = activity.rollout;
    rollout.state = RolloutState::stuck;
    rollout.failure = failure;
    if (!was_stuck || failed.purpose == Purpose::canary) {
      rollout.retry_at_ms = state_.now_ms() + backoff_ms(++rollout.failure_count);
    }
    // What failed on the way to this is now told as the rollout's failure.
    if (was_stuck || activity.failed_action == Action::remove) return;
    activity.clear_failure();
  });
}

void Fleet::resume_rollout_if_canary_is_ready(ScaleSet& set) {
  if (set.canaries.empty()) return;
  const Machine& canary = *set.canaries.begin()->second;
  if (offered_zone_named(set, canary.zone) == nullptr || set.activity.rollout.state != RolloutState::stuck) {
    return retire(set, canary);
  }
  if (set.readiness_of(canary) != Readiness::ready) return;
  state_.record(set, "rollout", "the rollout goes on, since " + set.machine_name(canary.serial) + " is ready");
  count_toward_target(set, canary);
  state_.edit_pauses(set, [](ScaleSetActivity& activity) { activity.rollout = {.state = RolloutState::rolling}; });
}

void Fleet::retire_old_machines(ScaleSet& set) {
  if (set.activity.rollout.state != RolloutState::rolling || set.activity.paused_until_ms != 0) return;
  while (set.old_ready_count != 0 && set.ready_count() + most_unavailable(set) > set.target()) {
    // No machine is given up while the fleet has no room for the one that replaces it.
    if (state_.machine_count() + set.target() - set.pooled_count() >= limits_.machines) {
      return state_.pause(set, state_.now_ms() + kRetryMs);
    }
    const Machine* const machine = old_machine_to_retire(set);
    if (machine == nullptr) return;
    retire(set, *machine);
  }
}

// Canaries take the zones in turn, so that one dry zone does not keep a good model stuck.
void Fleet::add_canary_if_due(ScaleSet& set, const ZoneShares& shares) {
  const Rollout& rollout = set.activity.rollout;
  if (rollout.state != RolloutState::stuck || rollout.retry_at_ms != 0 || !set.canaries.empty()) return;
  if (set.activity.paused_until_ms != 0) return;
  const Zone* zone = nullptr;
  for (size_t step = 0; step < shares.count && (zone == nullptr || set.is_failing(*zone)); ++step) {
    const std::vector<std::string>& names = set.spec.zones;
    zone = offered_zone_named(set, names.empty() ? "" : names[(rollout.failure_count + step) % names.size()]);
  }
  if (zone != nullptr) add_pooled(set, *zone, Purpose::canary);
}

// A new model has to show that it works: by filling the pool or, since a busy pool is never full, in an instance.
void Fleet::complete_rollout_if_done(ScaleSet& set, bool new_model_is_in_use) {
  if (set.activity.rollout.state != RolloutState::rolling || set.old_count != 0) return;
  const bool is_rollback = set.models.previous_version == 0;
  const bool is_full = set.ready_count() >= std::max<uint64_t>(set.target(), is_rollback ? 0 : 1);
  if (!is_full && !new_model_is_in_use) return;
  state_.edit_activity(set).rollout.state = RolloutState::complete;
  state_.record(set, "rollout", is_rollback ? "the rollback is complete" : "the rollout is complete");
}

}  // namespace sluice::pools
