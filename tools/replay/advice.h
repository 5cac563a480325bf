#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tools/replay/origins.h"
#include "tools/replay/run.h"

namespace sluice {

// One thing that one caller can change: to leave `interval_ms` between some of its requests.
struct Change {
  enum class Kind : uint8_t {
    poll_less,   // between those for each resource, and so to send fewer
    space_each,  // between those for each resource
    space_all,   // between any two, whatever their resources
  };

  Kind kind;
  uint64_t interval_ms;
  std::string_view caller;  // empty if the log does not say
  std::string_view operation;
  std::string_view subscription;
  std::string_view region;
  std::vector<std::string_view> resources = {};  // sorted; an empty name stands for the requests that have none

  // Those requests, as they are in the log.
  uint64_t requests = 0;
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  uint64_t shortest_poll_ms = UINT64_MAX;  // these two are for poll_less
  uint64_t longest_poll_ms = 0;
  uint64_t throttled = 0;
  uint64_t throttled_if_followed = 0;  // if all the changes are made
};

struct Advice {
  std::vector<Change> changes = {};  // the most throttled first; none if no change was found that helps
  uint64_t throttled = 0;
  uint64_t throttled_if_followed = 0;
};

// Finds changes that end the throttling, and has the engine replay the log with them to learn what they really do.
// The result points into both arguments.
Advice advise(const Replay& replay, const Origins& origins);

}  // namespace sluice
