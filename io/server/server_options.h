#pragma once

#include <cstdint>
#include <string>

#include "io/admin/admin_access.h"
#include "io/config/config_file.h"
#include "io/server/crew.h"
#include "io/server/listeners.h"

namespace sluice {

// What a server starts with: its flags, then its file, then the defaults.
struct ServerOptions {
  static constexpr uint64_t kMaxShards = 64;
  static constexpr uint64_t kMaxDefaultShards = 8;
  static constexpr uint64_t kMaxTimeScale = 100'000;

  // Throws, naming the flag at fault. That includes a port that would be open to the network with no guard.
  ServerOptions(const ServerSettings& flags, const ServerSettings& file);

  uint32_t shard_count;
  uint64_t bucket_count;
  std::string state_dir;
  std::string io;
  bool simulate_machines;
  WorkerSettings workers;
  AdminAccess admin_access;
  Listeners::Options native;
  Listeners::Options http;
  Listeners::Options redis;
  Listeners::Options admin;
};

}  // namespace sluice
