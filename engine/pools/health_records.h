// The parts of the records that are about probes, ages, waits and events.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace sluice::pools {

// Orders that wait so long with nobody polling, or that the throttle holds so long, make a pool degraded.
inline constexpr uint64_t kPatienceMs = 90'000;
// Probes count as not offered once no provisioner has asked for any for so long.
inline constexpr uint64_t kProbePatienceMs = 30'000;
inline constexpr uint64_t kDefaultOverdueMs = 900'000;
// A claim that has met so many dead machines stops searching the pool.
inline constexpr uint64_t kMaxFailedProbes = 10;
inline constexpr size_t kMaxHolderNameBytes = 64;

// The upper bounds of a histogram's buckets. One more bucket holds the longer waits.
inline constexpr std::array<uint64_t, 12> kWaitBoundsMs = {100,    500,    1'000,   2'000,   5'000,   10'000,
                                                           30'000, 60'000, 120'000, 300'000, 600'000, 1'800'000};

// A duration of 0 is off.
struct HealthSpec {
  uint64_t probe_every_ms = 0;
  bool probe_on_claim = false;
  uint64_t max_age_ms = 0;
  uint64_t overdue_ms = kDefaultOverdueMs;

  [[nodiscard]] bool wants_probes() const { return probe_every_ms != 0 || probe_on_claim; }
  bool operator==(const HealthSpec&) const = default;
};

// How long instances took to run, from when they were asked for.
struct Waits {
  std::vector<uint64_t> counts = {};  // by bucket, up to the last one that is not empty
  uint64_t total_ms = 0;

  bool operator==(const Waits&) const = default;
};

// A time is 0 if it is not known, or does not apply.
struct MachineHealth {
  uint64_t created_ms = 0;
  uint64_t checked_ms = 0;  // when a provisioner last vouched for the pooled machine
  uint64_t due_ms = 0;      // a timer: the next probe, the end of its life, or the end of a claim's wait for a probe
  bool needs_probe = false;
  bool is_aged = false;     // past the pool's maximum age, and waiting for its turn to be replaced
  uint64_t ordered_ms = 0;  // since when its present order has been wanted
  // These three describe the open order.
  uint64_t leased_ms = 0;  // when it was first leased
  std::string holder_name = {};
  bool holder_serves_all = false;  // its provisioner named no pool or scale set

  bool operator==(const MachineHealth&) const = default;
};

// Something that happened to a pool, `count` times from `at_ms` on. `text` is about the last of them.
struct Event {
  uint64_t serial = 0;  // lower is older
  uint64_t scale_set = 0;
  std::string kind = {};
  uint64_t at_ms = 0;
  uint64_t count = 1;
  std::string text = {};

  bool operator==(const Event&) const = default;
};

}  // namespace sluice::pools
