// A log's requests, sorted by what a caller could slow down, and the log that slowing them down would give.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/replay/origins.h"
#include "tools/replay/run.h"

namespace sluice {

// The least time between two requests.
struct Pace {
  uint64_t interval_ms = 0;  // 0: as in the log
};

// One caller's requests for one operation, in one subscription and region.
struct Habit {
  Origin origin;  // of its first request
  uint32_t region;
  Pace pace = {};
};

// Those of a habit's requests that are for one resource.
struct Stream {
  uint32_t habit;
  uint32_t resource;
  uint64_t poll_interval_ms = 0;  // the usual time between reads that come regularly; 0 for any other stream
  Pace pace = {};

  // A poll that is slowed down asks less often. All other requests are still sent, only later.
  [[nodiscard]] bool polls_less() const { return poll_interval_ms > 0 && poll_interval_ms < pace.interval_ms; }
};

class Habits {
 public:
  Habits(const Replay& replay, const Origins& origins);

  // For a request that was judged.
  [[nodiscard]] uint32_t stream_of(size_t request) const { return stream_by_request_[request]; }

  // When each request would be sent at the present paces, in order.
  [[nodiscard]] std::vector<Sending> paced_log() const;

  std::vector<Habit> habits;
  std::vector<Stream> streams;

 private:
  void find_polls();
  void rule_out_crawls(const Origins& origins);

  std::vector<Sending> log_;
  std::vector<uint32_t> stream_by_request_;
};

}  // namespace sluice
