#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/admin/admin_server.h"
#include "io/pools/pool_service.h"
#include "io/server/calendar_keeper.h"
#include "io/server/cluster_member.h"
#include "io/server/control_loop.h"
#include "io/server/rule_keeper.h"
#include "io/server/server_options.h"
#include "io/server/stall_meter.h"
#include "io/server/worker_threads.h"
#include "io/state/bucket_store.h"
#include "io/tenants/tenant_service.h"

namespace sluice {

// The whole server. The thread that makes and runs it is the control thread: it starts the refill passes, reloads the
// configuration, gathers statistics, keeps the calendar and the tenants, and runs the pools.
class Server {
 public:
  // It is answering when this returns. Throws, naming the cause and the cure.
  Server(std::string config_path, const ServerSettings& flags, std::string version);

  // Until SIGTERM or SIGINT, and then until the ports are drained or a second such signal comes. Throws if --time-scale
  // runs the clock out.
  void run();

  [[nodiscard]] const ServerOptions& options() const { return options_; }
  [[nodiscard]] const DecisionPorts& ports() const { return ports_; }
  [[nodiscard]] const Listeners& admin_port() const { return admin_port_; }
  [[nodiscard]] const Listeners& peer_port() const { return peer_port_; }
  [[nodiscard]] const Rules& rules() const { return rules_.rules(); }
  // Null without --rls-config.
  [[nodiscard]] const RlsConfiguration* rls() const { return rules_.rls(); }
  [[nodiscard]] const ServerClock& clock() const { return clock_; }
  [[nodiscard]] Statistics statistics();

 private:
  // One round of the control thread's work, after waiting at most that long for some. False if a signal asks to stop.
  bool tick(int wait_ms);
  // For /readyz, on the admin port's thread.
  [[nodiscard]] std::string why_not_ready() const;
  DecisionPorts open_ports_once_rules_load();
  WorkerGroup start_rules();
  void start_services();
  [[nodiscard]] const ServerClock& require_time_left(const ServerClock& clock) const;
  // Returns the warnings about a file that it took.
  std::vector<std::string> reload();
  [[nodiscard]] std::vector<std::string> tenant_warnings() const;
  [[nodiscard]] std::vector<PoolStatistics> pool_statistics();
  [[nodiscard]] TenantHost tenant_host();
  void answer(const AdminRequest& request, const Respond& respond);
  [[nodiscard]] uint64_t now_ms() const { return clock_.now().server_ns / kNsPerMs; }

  ControlLoop control_;
  std::atomic<bool> is_stopping_ = false;
  uint64_t last_pass_ms_ = 0;  // in the buckets' time
  uint64_t next_note_ms_ = 0;
  uint64_t next_trim_ms_ = 0;
  RuleKeeper rules_;
  const ServerOptions options_;
  const std::optional<ClusterOptions> cluster_options_;
  const DecisionPorts ports_;
  const Listeners admin_port_;
  const Listeners peer_port_;
  const std::unique_ptr<BucketStore> store_;
  ServerClock clock_;
  const uint64_t started_ms_;
  Statistics own_statistics_;  // the part that no worker knows
  WorkerGroup group_;
  // These two come before the workers, which must not decide without them.
  CalendarKeeper calendar_;
  const std::unique_ptr<TenantService> tenants_;  // null in a cluster
  WorkerThreads workers_;
  StallMeter stall_meter_;
  std::function<std::string()> why_cluster_not_ready_;
  std::optional<AdminServer> admin_;
  // One of these two is null. They are destroyed first, since that answers requests which wait on the admin port.
  std::unique_ptr<PoolService> pools_;
  std::unique_ptr<ClusterMember> cluster_;
};

}  // namespace sluice
