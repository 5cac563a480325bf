#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/pools/prices.h"
#include "io/config/emulator_settings.h"
#include "io/config/pacer_settings.h"
#include "tables/configuration.h"

namespace sluice {

inline constexpr size_t kMaxConfigBytes = 32 << 20;

// The [server] table: a key for each flag of `sluice serve`. Paths are already relative to the working directory.
struct ServerSettings {
  std::optional<std::string> bind = {};
  std::optional<std::string> admin_bind = {};
  // A port is a number, "off" or "unix:PATH". The decision ports are listed by Protocol::setting.
  std::map<std::string, std::optional<std::string>, std::less<>> ports = {};
  std::optional<std::string> admin_port = {};
  std::optional<uint64_t> shards = {};
  std::optional<uint64_t> buckets = {};
  std::optional<uint64_t> max_connections = {};
  std::optional<uint64_t> time_scale = {};
  std::optional<std::string> state = {};
  std::optional<std::string> io = {};  // "auto", "uring" or "epoll"
  std::optional<bool> shadow = {};
  std::optional<bool> simulate_machines = {};
  std::optional<std::string> operator_token_file = {};
  std::optional<std::string> reader_token_file = {};
  std::optional<std::string> provisioner_token_file = {};
  std::vector<std::string> allow = {};
  std::vector<std::string> allowed_hosts = {};
  std::optional<std::string> socket_mode = {};
  std::optional<std::string> socket_group = {};
  std::optional<std::string> admin_socket_mode = {};
  std::optional<std::string> admin_socket_group = {};
  std::optional<std::string> rls_config = {};
  std::optional<std::string> rls_refusals = {};  // "charged" or "free"
  std::optional<bool> rls_headers = {};
  std::optional<std::string> rls_header_names = {};  // "LIMIT,REMAINING,RESET"
  std::optional<uint64_t> rls_near_limit = {};
  std::optional<bool> rls_merge_domains = {};
  std::optional<std::string> live_state = {};
  std::vector<std::string> etcd = {};  // each may list several URLs, with commas
  std::optional<std::string> etcd_ca_file = {};
  std::optional<std::string> etcd_cert_file = {};
  std::optional<std::string> etcd_key_file = {};
  std::optional<std::string> cluster = {};
  std::optional<std::string> peer_port = {};
  std::optional<std::string> advertise = {};
  std::optional<std::string> peer_token_file = {};
  std::optional<bool> azure_shapes = {};

  bool operator==(const ServerSettings&) const = default;
};

struct ConfigFile {
  Configuration configuration = {};
  ServerSettings server = {};
  Prices prices = {};
  // "FILE:LINE: text" for values that are valid but probably mistaken. They hold the user's text, unescaped.
  std::vector<std::string> warnings = {};
  EmulatorSettings emulator = {};
  PacerSettings pacer = {};
};

// What holds without a file: the Azure catalogue.
ConfigFile default_config();

// An empty path gives default_config(). Rules can be made from what these return. Both throw std::runtime_error, with
// "FILE:LINE: cause", and any thread may call them.
ConfigFile load_config(const std::string& path);
ConfigFile parse_config(std::string_view text, const std::string& path);
// The first half of load_config().
std::string read_config_text(const std::string& path);

}  // namespace sluice
