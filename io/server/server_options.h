#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/admin/admin_access.h"
#include "io/config/config_file.h"
#include "io/config/rls/options.h"
#include "io/net/listeners.h"
#include "io/worker/worker_group.h"

namespace sluice {

// What a server starts with. A flag beats the file, and the file beats the default.
struct ServerOptions {
  static constexpr uint64_t kMaxDefaultShards = 8;

  // Throws, naming the flag at fault. That includes a port that would be open to the network with no guard.
  ServerOptions(const ServerSettings& flags, const ServerSettings& file);

  uint32_t shard_count;
  uint64_t bucket_count;
  std::string state_dir;
  std::string live_dir;
  std::string io;
  bool simulate_machines;
  bool azure_shapes;
  std::optional<RlsOptions> rls;
  WorkerSettings workers;
  AdminAccess admin_access;
  std::vector<Listeners::Options> decision_ports;  // one for each of protocols(), in that order
  Listeners::Options admin;
};

}  // namespace sluice
