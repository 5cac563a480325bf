#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "tools/load/keys.h"

namespace sluice::load {

enum class Protocol : uint8_t { udp, tcp, http, redis };

inline constexpr uint64_t kNever = std::numeric_limits<uint64_t>::max();

// The options of `sluice load`, checked and with their defaults filled in.
struct Workload {
  std::vector<std::string> servers;
  Protocol protocol = Protocol::udp;
  std::string policy;
  std::optional<std::string> request;  // the pattern of an HTTP target or a Redis command
  KeySpace keys;
  size_t batch = 1;
  size_t connections = 1;  // to each server
  size_t depth = 1;        // requests in flight on each connection
  uint64_t rate = 0;       // checks a second; 0 sends as fast as answers come
  uint64_t duration_ns = kNever;
  uint64_t check_count = kNever;
  bool spin = false;
  bool json = false;
  bool no_offload = false;
};

inline std::string http_host_of(const std::string& server) {
  return server.starts_with("unix:") ? "localhost" : server;
}

}  // namespace sluice::load
