#pragma once

#include <optional>
#include <string>

#include "io/config/config_file.h"
#include "io/etcd/client.h"
#include "io/net/listeners.h"

namespace sluice {

// What --etcd and its companions say.
struct ClusterOptions {
  etcd::Options etcd;
  std::string name;
  Listeners::Options peer_port;
  std::string advertise;  // as given; empty if it was not
  std::string token;      // empty if there is none

  // Where the other nodes reach the peer port once that is bound, in numbers. Throws, naming the flag at fault.
  [[nodiscard]] std::string advertised_address(const Address& bound) const;
};

// A flag beats the file. Without --etcd the result is empty. Throws std::invalid_argument, naming the setting at fault,
// which includes any that is given without --etcd, and a peer port that would face the network with no token.
std::optional<ClusterOptions> cluster_options_of(const ServerSettings& flags, const ServerSettings& file);

}  // namespace sluice
