// A rollout replaces a pool's machines with those of a new model or size, a few at a time.
#pragma once

#include <string>

#include "engine/pools/scale_set.h"

namespace sluice::pools {

// How far below its target a rollout may take the pool's ready machines. It is at least 1, or none could be replaced.
[[nodiscard]] uint64_t most_unavailable(const ScaleSet& set);
[[nodiscard]] bool hands_out_old_first(const ScaleSet& set);
// Whether the machine is of the model that is being rolled out, and there is an earlier one to fall back on.
[[nodiscard]] bool is_of_unproven_model(const ScaleSet& set, const Machine& machine);
// Whether it also has to pass a probe before it is ready, provided that a provisioner offers them.
[[nodiscard]] bool is_proved_by_probe(const ScaleSet& set, const Machine& machine);

// The scale set's history once it has this spec, whose model or size is another. Throws a Refusal if the history has no
// room for all the models that pooled machines are made from.
[[nodiscard]] ModelHistory models_after(const ScaleSet& set, const ScaleSetSpec& spec);
// What a rollback restores. Throws a Refusal if there is nothing.
[[nodiscard]] const EarlierModel& previous_model(const ScaleSet& set);
// What the machine was made from, if that is not the scale set's model and is still known. Otherwise null.
[[nodiscard]] const EarlierModel* earlier_model_of(const ScaleSet& set, const Machine& machine);

[[nodiscard]] std::string rollout_trouble_of(const ScaleSet& set);  // empty unless the rollout is stuck

}  // namespace sluice::pools
