// Azure's asynchronous operations on scale sets and pools. An operation's id says what it waits for, so nothing is
// stored, and it can be polled after a restart or on another node.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/pools/fleet_state.h"

namespace sluice::pools {

struct Operation {
  enum class Goal : uint8_t {
    none,
    instances_run,  // those whose ids go up to `subject`
    machine_gone,   // the one whose serial is `subject`
    pool_gone,
    scale_set_gone,
  };

  Goal goal = Goal::none;
  uint64_t scale_set = 0;  // its serial
  uint64_t subject = 0;
};

// A change is canceled if its scale set is deleted first.
enum class Progress : uint8_t { in_progress, succeeded, canceled };

[[nodiscard]] Progress progress_of(const Operation& operation, const FleetState& state);

// An id is a GUID, and is valid in one subscription only.
std::string operation_id_text(const Operation& operation, std::string_view subscription);
std::optional<Operation> operation_in(std::string_view id, std::string_view subscription);

}  // namespace sluice::pools
