#include "io/server/server_options.h"

#include <algorithm>
#include <stdexcept>

#include "io/formats/log.h"
#include "io/formats/text.h"
#include "io/server/host.h"
#include "tables/bucket_table.h"

namespace sluice {
namespace {

// For the admin port, the state files and the workers' own use.
constexpr uint64_t kReservedDescriptors = 512;

uint64_t in_range(const std::string& flag, uint64_t value, uint64_t most) {
  if (value >= 1 && value <= most) return value;
  throw std::invalid_argument(flag + " takes a number from 1 to " + with_commas(most));
}

bool faces_network(const Listeners::Options& options) {
  const Address address = Listeners::address_for(options);
  return address.size != 0 && !is_loopback(*address.data());
}

// A client past the limit gets a refusal that says so; one past the descriptors would get silence.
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
  const auto pick_list = [&](auto setting) { return (flags.*setting).empty() ? file.*setting : flags.*setting; };

  const uint64_t default_shards = std::min<uint64_t>(usable_cpu_count(), kMaxDefaultShards);
  shard_count = in_range("--shards", pick(&Settings::shards, default_shards), kMaxShards);
  bucket_count = in_range("--buckets", pick(&Settings::buckets, 4'000'000), kMaxBuckets);
  state_dir = pick(&Settings::state, "");
  io = pick(&Settings::io, "auto");
  simulate_machines = pick(&Settings::simulate_machines, false);
  workers.time_scale = in_range("--time-scale", pick(&Settings::time_scale, 1), kMaxTimeScale);
  workers.max_connections = fit_to_descriptors(
      in_range("--max-connections", pick(&Settings::max_connections, workers.max_connections), 1'000'000));
  workers.allowed_networks = AllowedNetworks(pick_list(&Settings::allow));
  workers.allowed_hosts = pick_list(&Settings::allowed_hosts);
  admin_access = read_admin_access({pick(&Settings::operator_token_file, ""), pick(&Settings::reader_token_file, ""),
                                    pick(&Settings::provisioner_token_file, "")},
                                   workers.allowed_hosts);

  const std::string host = pick(&Settings::bind, "127.0.0.1");
  native = {"--port", host, pick(&Settings::port, "7429"), shard_count, true};
  http = {"--http-port", host, pick(&Settings::http_port, "8429"), shard_count};
  redis = {"--resp-port", host, pick(&Settings::resp_port, "6429"), shard_count};
  admin = {"--admin-port", pick(&Settings::admin_bind, "127.0.0.1"), pick(&Settings::admin_port, "9429")};
  if ((faces_network(native) || faces_network(http) || faces_network(redis)) && pick_list(&Settings::allow).empty()) {
    throw std::invalid_argument("--bind " + printable(host) +
                                " reaches beyond loopback; say who may connect, as in --allow 10.0.0.0/8");
  }
  if (faces_network(admin) && !admin_access.has_tokens()) {
    throw std::invalid_argument("--admin-bind " + printable(admin.host) +
                                " reaches beyond loopback; give it a token with --operator-token-file, "
                                "--reader-token-file or --provisioner-token-file");
  }
}

}  // namespace sluice
