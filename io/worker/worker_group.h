#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "io/net/networks.h"
#include "io/protocol/codec.h"
#include "io/protocol/rls/series.h"
#include "io/worker/cut_log.h"
#include "io/worker/forwarding.h"
#include "io/worker/reload_barrier.h"
#include "io/worker/reservation_turns.h"
#include "io/worker/shared_shard.h"
#include "io/worker/wakeup.h"
#include "tables/rules.h"

namespace sluice {

inline constexpr uint32_t kMaxWorkers = 64;  // a set of workers, or of shards, is the bits of one word
inline constexpr uint64_t kStuckAfterMs = 1'000;

struct WorkerSettings {
  uint64_t time_scale = 1;
  uint64_t max_connections = 16'384;  // over all workers
  AllowedNetworks allowed_networks = {};
  CodecSettings codecs = {};
  bool is_in_cluster = false;
};

// Lets a simulation on one thread make the choices that the kernel's scheduler makes for a real server.
class SchedulerHooks {
 public:
  // False makes a shard seem busy for the whole spin, so that the worker queues its request or parks its batch.
  virtual bool allows_borrow() = 0;
  // The worker holds a shard or several, and may lose its core here. Other workers may take turns until this returns.
  virtual void while_holding(uint32_t worker) = 0;

 protected:
  ~SchedulerHooks() = default;
};

// All that the workers share. There is a shard for each worker, which is that shard's owner. Any worker decides on any
// shard; the owner only sees to it that an idle shard's passes, reloads and control calls get done.
class WorkerGroup {
 public:
  WorkerGroup(std::span<const BucketTable> tables, WorkerSettings worker_settings, const Rules& rules)
      : settings(std::move(worker_settings)), reload(tables.size(), rules), wakeups_(tables.size()) {
    assert(!tables.empty() && tables.size() <= kMaxWorkers);
    if (rules.rls || settings.is_in_cluster) rls_series = std::make_unique<RlsSeriesTable>();
    if (settings.is_in_cluster) forwarding = std::make_unique<Forwarding>(tables.size());
    for (const BucketTable& table : tables) {
      shards_.push_back(std::make_unique<SharedShard>(table, rules.policies, tables.size(), tenants));
    }
  }

  [[nodiscard]] uint32_t size() const { return shards_.size(); }
  [[nodiscard]] SharedShard& shard(uint32_t index) { return *shards_[index]; }
  [[nodiscard]] Wakeup& wakeup(uint32_t worker) { return wakeups_[worker]; }
  void wake_all() {
    for (Wakeup& each : wakeups_) each.wake();
  }

  // Whether some worker has been in one turn for this long, or was woken this long ago and has not come back from its
  // wait. Any thread may call it. It takes no lock, and gives each sleeping worker one empty turn.
  [[nodiscard]] bool has_stuck_worker(uint64_t for_ms = kStuckAfterMs) {
    uint64_t longest_ms = 0;
    for (Wakeup& each : wakeups_) longest_ms = std::max(longest_ms, each.probe_busy_ms());
    return longest_ms >= for_ms;
  }

  // For the control thread. See ReloadBarrier.
  void begin_reload(const Rules& rules) {
    reload.begin(rules);
    wake_all();
  }
  // For the control thread: has the shard's holder run the function, or its owner if it is idle, and waits for that.
  void call_on_shard(uint32_t index, const std::function<void(Shard&)>& function) {
    shard(index).control_call.post(function);
    shard(index).signal_work();
    wakeup(index).wake();
    shard(index).control_call.await();
  }

  const WorkerSettings settings;
  SchedulerHooks* scheduler_hooks = nullptr;  // null in a real server
  ReservationTurns reservation_turns;
  ReloadBarrier reload;
  // The control thread changes these two, and the workers read them.
  TenantTable tenants;
  std::atomic<int64_t> calendar_offset_ms = 0;  // the quotas' Unix time less the buckets' time
  alignas(64) std::atomic<uint64_t> connection_count = 0;
  CutLog cuts;
  std::unique_ptr<RlsSeriesTable> rls_series;  // null without --rls-config, which a cluster's leader may bring
  std::unique_ptr<Forwarding> forwarding;      // null without --etcd

 private:
  alignas(64) std::vector<Wakeup> wakeups_;
  std::vector<std::unique_ptr<SharedShard>> shards_;
};

}  // namespace sluice
