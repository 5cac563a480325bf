// A pool on a real calendar, with a simulated provisioner and a ledger to restart from.
#pragma once

#include <ctime>

#include "io/pools/ledger.h"
#include "io/pools/time_zones.h"
#include "tests/pools/rig.h"

namespace sluice::pools {

inline constexpr int64_t kMinute = 60'000;

// Of a time such as "2026-01-05 08:00".
inline uint64_t utc_ms(const std::string& text) {
  std::tm parts{};
  EXPECT_NE(strptime(text.c_str(), "%Y-%m-%d %H:%M", &parts), nullptr) << text;
  return static_cast<uint64_t>(timegm(&parts)) * 1000;
}

struct TimedPool {
  static constexpr Fleet::Options kOptions{.note_changes = true, .time_zones = system_time_zones};

  TimedPool(const std::string& start, const PoolSpec& pool,
            const Durations& durations = {.create_ms = 5 * kMinute, .stop_ms = kMinute})
      : provisioner(durations, {}) {
    fleet->advance(utc_ms(start));
    fleet->register_subscription(kSetId.subscription);
    fleet->put_scale_set({.id = kSetId, .hibernation = true}, 0);
    put(pool);
  }

  [[nodiscard]] const ScaleSet& set() const { return fleet->scale_set(kSetId); }
  [[nodiscard]] uint64_t now_ms() const { return fleet->fleet_state().now_ms(); }
  void put(PoolSpec pool) {
    pool.id = kPoolId;
    fleet->put_pool(pool, kSetId);
  }
  void run_to(uint64_t unix_ms) { provisioner.run_until(*fleet, unix_ms); }
  const ScaleSet& at(const std::string& time) {
    run_to(utc_ms(time));
    return set();
  }

  Records save() {
    Records changes = fleet->take_changes();
    ledger.write(changes);
    return changes;
  }
  uint64_t machines_made() { return save().counters.last_machine; }
  void restart_at(uint64_t unix_ms) {
    save();
    fleet = std::make_unique<Fleet>(kOptions, ledger.read());
    fleet->set_calendar(unix_ms, 0);
    run_to(unix_ms);
  }

  TemporaryFolder folder;
  Ledger ledger{folder.ledger()};
  std::unique_ptr<Fleet> fleet = std::make_unique<Fleet>(kOptions, Records{});
  SimulatedProvisioner provisioner;
};

}  // namespace sluice::pools
