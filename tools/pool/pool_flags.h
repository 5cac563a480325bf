// The flags that give a pool its settings, for `pool create`, `scale`, `simulate` and `size`. They become the JSON that
// the server would get, and the simulator reads that JSON as the server does.
//
// A setting needs a member here, an argument in one of the two `add_` functions, and its property in `pool_changes`.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "engine/pools/records.h"
#include "tools/command.h"

namespace sluice::pools {

struct PoolFlags {
  // The flags that say how many machines to keep. `pool size` lacks them, since it works that out, and has a
  // --warm-percent of its own.
  void add_size_to(std::vector<Argument>& arguments);
  // All the others.
  void add_behaviour_to(std::vector<Argument>& arguments);

  // Merge patches with what the flags that were given change, or JSON null if they change nothing.
  [[nodiscard]] nlohmann::json pool_changes() const;
  [[nodiscard]] nlohmann::json scale_set_changes() const;

  void require_size() const;  // throws unless the flags give a new pool its size
  // The pool that `pool create` would make. Without a size, it has a maximum of 0.
  [[nodiscard]] PoolSpec pool_spec() const;

  std::optional<uint64_t> max;
  std::optional<uint64_t> min;
  std::optional<uint64_t> keep;
  std::vector<std::string> schedules;
  bool no_schedule = false;
  bool dynamic = false;
  bool no_dynamic = false;
  std::optional<double> warm_percent;

  std::optional<std::string> power_state;
  std::optional<std::string> mix;
  std::optional<std::string> max_unavailable;
  bool reuse_on_scale_in = false;
  bool no_reuse_on_scale_in = false;

  std::optional<double> delay_seconds;

  std::optional<std::string> probe_every;
  bool probe_on_claim = false;
  bool no_probe_on_claim = false;
  std::optional<std::string> max_age;
  std::optional<std::string> overdue_after;
};

}  // namespace sluice::pools
