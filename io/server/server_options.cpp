#include "io/server/server_options.h"

#include <algorithm>
#include <stdexcept>

#include "io/base/host.h"
#include "io/base/log.h"
#include "io/base/text.h"
#include "io/config/setting_ranges.h"
#include "io/net/passed_sockets.h"
#include "io/protocol/protocols.h"
#include "tables/buckets/bucket_table.h"

namespace sluice {
namespace {

static_assert(kMostShards == kMaxWorkers);

// For the admin port, the state files and the workers' own use.
constexpr uint64_t kReservedDescriptors = 512;

uint64_t in_range(const std::string& flag, uint64_t value, uint64_t most) {
  if (value >= 1 && value <= most) return value;
  throw std::invalid_argument(flag + " takes a number from 1 to " + with_commas(most));
}

std::optional<std::string> port_in(const ServerSettings& settings, const Protocol& protocol) {
  const auto found = settings.ports.find(protocol.setting);
  return found != settings.ports.end() ? found->second : std::nullopt;
}

bool faces_network(const Listeners::Options& options) {
  const Address address = Listeners::address_for(options);
  return address.size != 0 && !is_loopback(*address.data());
}

// The mode and the group of a passed socket are the socket unit's to set.
bool is_unix_socket(const Listeners::Options& options) {
  return options.port.starts_with("unix:") && options.passed_stream < 0;
}

// What to blame for a port's address.
std::string origin_of(const Listeners::Options& options, const std::string& bind_flag) {
  if (options.passed_stream < 0 && options.passed_datagrams < 0) return bind_flag + " " + printable(options.host);
  return "the passed socket " + to_string(Listeners::address_for(options));
}

void take_passed_sockets(std::vector<Listeners::Options>& decision_ports, Listeners::Options& admin) {
  std::vector<NamedPort> ports;
  for (const Protocol& protocol : protocols()) ports.push_back({protocol.name, decision_ports[ports.size()]});
  ports.push_back({"admin", admin});
  assign_passed_sockets(passed_sockets(), ports);
}

// A client past --max-connections is told why it is refused, but one that finds no descriptor free hears nothing. So
// the limit is lowered to what the descriptors allow.
uint64_t fit_to_descriptors(uint64_t max_connections) {
  const uint64_t descriptors = raise_descriptor_limit();
  const uint64_t room = descriptors - std::min(kReservedDescriptors, descriptors / 2);
  if (room >= max_connections) return max_connections;
  log_warning("the limit on open files (ulimit -n) leaves room for only " + with_commas(room) + " connections");
  return room;
}

}  // namespace

ServerOptions::ServerOptions(const ServerSettings& flags, const ServerSettings& file) {
  using Settings = ServerSettings;
  const auto pick = [&](auto setting, auto otherwise) {
    return (flags.*setting).value_or((file.*setting).value_or(otherwise));
  };
  const auto pick_given = [&](auto setting) { return flags.*setting ? flags.*setting : file.*setting; };
  const auto pick_list = [&](auto setting) { return (flags.*setting).empty() ? file.*setting : flags.*setting; };

  const uint64_t default_shards = std::min<uint64_t>(usable_cpu_count(), kMaxDefaultShards);
  shard_count = in_range("--shards", pick(&Settings::shards, default_shards), kMostShards);
  bucket_count = in_range("--buckets", pick(&Settings::buckets, 4'000'000), kMaxBuckets);
  state_dir = pick(&Settings::state, "");
  live_dir = pick(&Settings::live_state, "");
  if (!live_dir.empty() && state_dir.empty()) {
    throw std::invalid_argument(
        "--live-state needs a --state folder to copy to; to keep everything in memory, give that folder as --state");
  }
  io = pick(&Settings::io, "auto");
  simulate_machines = pick(&Settings::simulate_machines, false);
  azure_shapes = pick(&Settings::azure_shapes, false);
  rls = rls_options_of(flags, file);
  workers.time_scale = in_range("--time-scale", pick(&Settings::time_scale, 1), kMostTimeScale);
  workers.max_connections = fit_to_descriptors(
      in_range("--max-connections", pick(&Settings::max_connections, workers.max_connections), kMostConnections));
  workers.allowed_networks = AllowedNetworks(pick_list(&Settings::allow));
  workers.codecs.allowed_hosts = pick_list(&Settings::allowed_hosts);
  admin_access = read_admin_access({pick(&Settings::operator_token_file, ""), pick(&Settings::reader_token_file, ""),
                                    pick(&Settings::provisioner_token_file, "")},
                                   workers.codecs.allowed_hosts);

  const std::string host = pick(&Settings::bind, "127.0.0.1");
  const SocketAccess access =
      parse_socket_access("--socket", pick_given(&Settings::socket_mode), pick_given(&Settings::socket_group));
  for (const Protocol& protocol : protocols()) {
    std::string port =
        port_in(flags, protocol).value_or(port_in(file, protocol).value_or(std::string(protocol.default_port)));
    if (protocol.needs_rls_config && !rls) port = "off";
    decision_ports.push_back({std::string(protocol.flag), host, port, shard_count, protocol.has_datagrams, access});
  }
  admin = {"--admin-port", pick(&Settings::admin_bind, "127.0.0.1"), pick(&Settings::admin_port, "9429")};
  // The admin socket has settings of its own, so that letting a proxy ask does not also let it reload or delete pools.
  admin.access = parse_socket_access("--admin-socket", pick_given(&Settings::admin_socket_mode),
                                     pick_given(&Settings::admin_socket_group));
  take_passed_sockets(decision_ports, admin);
  if (access.mode && std::none_of(decision_ports.begin(), decision_ports.end(), is_unix_socket)) {
    log_warning("--socket-mode and --socket-group guard nothing, because no decision port is a unix:PATH");
  }
  if (admin.access.mode && !is_unix_socket(admin)) {
    log_warning("--admin-socket-mode and --admin-socket-group guard nothing, because --admin-port is no unix:PATH");
  }
  const auto facing = std::find_if(decision_ports.begin(), decision_ports.end(), faces_network);
  if (facing != decision_ports.end() && pick_list(&Settings::allow).empty()) {
    throw std::invalid_argument(origin_of(*facing, "--bind") +
                                " reaches beyond loopback; say who may connect, as in --allow 10.0.0.0/8");
  }
  if (faces_network(admin) && !admin_access.has_tokens()) {
    throw std::invalid_argument(origin_of(admin, "--admin-bind") +
                                " reaches beyond loopback; give it a token with --operator-token-file, "
                                "--reader-token-file or --provisioner-token-file");
  }
}

}  // namespace sluice
