#include "engine/pools/rollouts.h"

#include <algorithm>
#include <set>

#include "engine/pools/refusal.h"

namespace sluice::pools {
namespace {

bool has_unproven_model(const ScaleSet& set) {
  return set.activity.rollout.is_under_way() && set.models.previous_version != 0;
}

}  // namespace

uint64_t most_unavailable(const ScaleSet& set) {
  const PoolSpec& pool = set.pool;
  return std::max<uint64_t>(
      pool.max_unavailable_is_percent ? set.target() * pool.max_unavailable / 100 : pool.max_unavailable, 1);
}

// Where claims keep more machines missing than a rollout may take away, it would never end unless they used the old up.
bool hands_out_old_first(const ScaleSet& set) {
  if (set.old_ready_count == 0) return false;
  return set.activity.rollout.state == RolloutState::stuck || set.ready_count() + most_unavailable(set) < set.target();
}

bool is_of_unproven_model(const ScaleSet& set, const Machine& machine) {
  return has_unproven_model(set) && !set.has_old_model(machine);
}

bool is_proved_by_probe(const ScaleSet& set, const Machine& machine) {
  return set.pool.health.wants_probes() && is_of_unproven_model(set, machine);
}

ModelHistory models_after(const ScaleSet& set, const ScaleSetSpec& spec) {
  const ModelHistory& before = set.models;
  ModelHistory after{.version = before.last_version + 1, .last_version = before.last_version + 1};
  if (!set.has_rollouts()) return after;

  std::vector<EarlierModel> known{{before.version, set.spec.model, set.spec.size}};
  for (const EarlierModel& earlier : before.earlier) {
    if (earlier.version == 0) continue;
    if (earlier.model == spec.model && earlier.size == spec.size) {
      after.version = earlier.version;
    } else {
      known.push_back(earlier);
    }
  }
  // A rollback goes to the last model that was rolled out in full, and cannot itself be taken back.
  if (after.version != before.previous_version) {
    after.previous_version = has_unproven_model(set) ? before.previous_version : before.version;
  }
  std::set<uint64_t> needed{after.previous_version};
  for (const Machine* machine : set.pooled_machines()) {
    if (machine->power != Power::absent) needed.insert(std::max<uint64_t>(machine->model_version, 1));
  }
  const auto needed_end = std::stable_partition(known.begin(), known.end(),
                                                [&](const EarlierModel& one) { return needed.contains(one.version); });
  if (needed_end - known.begin() > std::ssize(after.earlier)) {
    throw Refusal("TooManyModels",
                  "pool " + set.pool.id.name +
                      " is still replacing the machines of two earlier models; wait until one of them has none left, "
                      "roll back, or turn maxUnavailable off to replace them all at once",
                  Refusal::Kind::conflict);
  }
  known.resize(after.earlier.size());
  std::move(known.begin(), known.end(), after.earlier.begin());
  return after;
}

const EarlierModel& previous_model(const ScaleSet& set) {
  const EarlierModel* const previous = set.models.find(set.models.previous_version);
  if (previous != nullptr && set.has_rollouts()) return *previous;
  throw Refusal("NothingToRollBack",
                "pool " + set.pool.id.name + " has no earlier model to go back to" +
                    (set.has_rollouts() ? "" : "; a pool keeps one only while it has a maxUnavailable"),
                Refusal::Kind::conflict);
}

const EarlierModel* earlier_model_of(const ScaleSet& set, const Machine& machine) {
  const bool is_unrecorded = machine.model_version == 0 && machine.instance.id != 0;
  return is_unrecorded ? nullptr : set.models.find(std::max<uint64_t>(machine.model_version, 1));
}

std::string rollout_trouble_of(const ScaleSet& set) {
  const Rollout& rollout = set.activity.rollout;
  return rollout.state == RolloutState::stuck ? "the rollout is stuck: " + rollout.failure : "";
}

}  // namespace sluice::pools
