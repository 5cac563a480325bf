// A fixed pool as counts of machines, where the fleet keeps a record of each. It is what makes a search of a long
// history quick, and a test holds it to the fleet's outcome.
//
// Every machine takes the same time from its order to being ready, and a surplus is trimmed least ready first. So the
// machines on their way are a queue in order of age, which ripens at the front and is trimmed at the back.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/pool_sizing/simulator.h"

namespace sluice::pools {

// Whether the model gives the fleet's outcome: there is one zone, no incident, and no setting but a delay.
[[nodiscard]] bool can_be_counted(const Conditions& conditions);

struct PoolCounts {
  uint64_t cold = 0;
  uint64_t preparing_ms = 0;  // summed over the machines, from their creation until they are ready
  uint64_t ready_ms = 0;
};

class CountingModel {
 public:
  using OnCold = std::function<void(uint64_t time_ms, uint64_t count)>;

  // The arguments must outlive the model.
  CountingModel(std::span<const DemandStep> demand, const Conditions& conditions);

  // Gives up, and returns nothing, once more than `most_cold` scale-outs are cold. The two stopped states count alike.
  [[nodiscard]] std::optional<PoolCounts> count(const PoolShape& shape, uint64_t most_cold = UINT64_MAX,
                                                const OnCold& on_cold = {});
  [[nodiscard]] Outcome outcome_of(const PoolShape& shape, const PoolCounts& counts) const;
  // The least constant size, up to the largest that a pool can have, at which at most so many scale-outs are cold.
  [[nodiscard]] uint64_t least_keep(Power power, uint64_t most_cold);
  [[nodiscard]] uint64_t scale_outs() const { return scale_outs_; }

 private:
  struct Batch {
    uint64_t created_ms;
    uint64_t count;
  };

  std::span<const DemandStep> demand_;
  const Conditions& conditions_;
  uint64_t scale_outs_;
  std::vector<Batch> batches_;  // room for the queue, which gains at most one in each step
};

}  // namespace sluice::pools
