// systemd's socket activation: sockets that the parent holds, and that outlive this process.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/net/listeners.h"

namespace sluice {

struct PassedSocket {
  int descriptor;
  std::string name;  // from FileDescriptorName=; it may be empty
};

// Those that LISTEN_FDS announces, if LISTEN_PID names this process. Throws std::invalid_argument.
std::vector<PassedSocket> passed_sockets();

struct NamedPort {
  std::string_view name;
  Listeners::Options& options;
};

// Gives each socket to the port that has its name, or else its address, or else its number. Throws
// std::invalid_argument for a socket that no port can take, since its clients would wait for ever.
void assign_passed_sockets(std::span<const PassedSocket> sockets, std::span<const NamedPort> ports);

}  // namespace sluice
