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
#include "io/server/control_loop.h"
#include "io/server/rls_follower.h"
#include "io/server/server_options.h"
#include "io/server/worker_threads.h"
#include "io/state/bucket_store.h"
#include "io/tenants/tenant_service.h"

namespace sluice {

// The whole server. The thread that makes and runs it is the control thread: it starts the refill passes, reloads the
// configuration, gathers statistics, keeps the calendar and the tenants, and runs the pools.
class Server {
 public:
  // It is answering when this returns. Throws, naming the cause and the cure.
  Server(std::string config_path, ServerSettings flags, std::string version);

  // Until SIGTERM or SIGINT, and then until the ports are drained or a second such signal comes. Throws if --time-scale
  // runs the clock out.
  void run();

  [[nodiscard]] const ServerOptions& options() const { return options_; }
  [[nodiscard]] const DecisionPorts& ports() const { return ports_; }
  [[nodiscard]] const Listeners& admin_port() const { return admin_port_; }
  [[nodiscard]] const Rules& rules() const { return *rules_; }
  // Null without --rls-config.
  [[nodiscard]] const RlsConfiguration* rls() const { return configuration_.rls.get(); }
  [[nodiscard]] const ServerClock& clock() const { return clock_; }
  [[nodiscard]] Statistics statistics();

 private:
  // One round of the control thread's work, after waiting at most that long for some. False if a signal asks to stop.
  bool tick(int wait_ms);
  // For /readyz, on the admin port's thread.
  [[nodiscard]] std::string why_not_ready() const;
  Configuration take_configuration(ConfigFile& file) const;
  Configuration first_configuration();
  std::unique_ptr<const Rules> first_rules();
  [[nodiscard]] const ServerClock& require_time_left(const ServerClock& clock) const;
  // Returns the warnings about a file that it took.
  std::vector<std::string> reload();
  void follow_rls_folder(uint64_t real_ms);
  void put_in_force(std::unique_ptr<const Rules> rules, Configuration configuration);
  void note_failed_reload(const std::exception& error);
  [[nodiscard]] TenantHost tenant_host();
  void answer(const AdminRequest& request, const Respond& respond);
  [[nodiscard]] uint64_t now_ms() const { return clock_.now().server_ns / kNsPerMs; }

  ControlLoop control_;
  std::atomic<bool> is_stopping_ = false;
  uint64_t next_pass_ms_ = 0;  // in the buckets' time
  uint64_t next_note_ms_ = 0;
  uint64_t next_trim_ms_ = 0;
  const std::string config_path_;
  const ServerSettings flags_;
  ConfigFile file_;  // as read at start-up; its rules have been moved out
  const ServerOptions options_;
  std::optional<RlsFollower> rls_;
  // What the rules were made from. It is kept only with --rls-config, whose folder changes without the file.
  Configuration configuration_;
  const DecisionPorts ports_;
  const Listeners admin_port_;
  const std::unique_ptr<BucketStore> store_;
  const ServerClock clock_;
  const uint64_t started_ms_;
  Statistics own_statistics_;  // the part that no worker knows
  std::unique_ptr<const Rules> rules_;
  WorkerGroup group_;
  // These two come before the workers, which must not decide without them.
  CalendarKeeper calendar_;
  TenantService tenants_;
  WorkerThreads workers_;
  std::optional<AdminServer> admin_;
  PoolService pools_;  // destroyed first, since its destructor answers requests that wait on the admin port
};

}  // namespace sluice
