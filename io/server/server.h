#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "io/admin/admin_server.h"
#include "io/pools/pool_service.h"
#include "io/server/control_loop.h"
#include "io/server/server_options.h"
#include "io/server/worker_threads.h"

namespace sluice {

// The whole server. The thread that makes and runs it is the control thread: it starts the refill passes, reloads the
// configuration, gathers statistics and runs the pools.
class Server {
 public:
  // It is answering when this returns. Throws, naming the cause and the cure.
  Server(std::string config_path, ServerSettings flags, std::string version);

  // Until SIGTERM or SIGINT.
  void run();

  [[nodiscard]] const ServerOptions& options() const { return options_; }
  [[nodiscard]] const DecisionPorts& ports() const { return ports_; }
  [[nodiscard]] const Listeners& admin_port() const { return admin_port_; }
  [[nodiscard]] const Rules& rules() const { return *rules_; }
  [[nodiscard]] Statistics statistics();

 private:
  std::unique_ptr<const Rules> make_rules(ConfigFile& file, const LimitBook& book, uint64_t swept_ms);
  void reload();
  void answer(const AdminRequest& request, const Respond& respond);
  [[nodiscard]] uint64_t now_ms() const { return clock_.now().server_ns / kNsPerMs; }

  ControlLoop control_;
  const std::string config_path_;
  const ServerSettings flags_;
  ConfigFile file_;  // as at start-up, less its rules
  const ServerOptions options_;
  const Backend backend_;
  const DecisionPorts ports_;
  const Listeners admin_port_;
  const std::unique_ptr<BucketStore> store_;
  const ServerClock clock_;
  const uint64_t started_ms_;
  Statistics own_statistics_;  // the part that no worker knows
  std::unique_ptr<const Rules> rules_;
  Crew crew_;
  WorkerThreads workers_;
  std::optional<AdminServer> admin_;
  PoolService pools_;  // ends first, since it still answers the admin port's waiting requests
};

}  // namespace sluice
