#pragma once

#include <chrono>
#include <stdexcept>
#include <string>
#include <vector>

#include "io/net/address.h"
#include "tools/command.h"

namespace sluice {

inline constexpr uint16_t kDefaultNativePort = 7429;

// The --server option of the subcommands that ask for decisions.
struct ServerList {
  std::vector<std::string> given;

  Argument argument() {
    return {
        "--server", &given,
        "The server, or unix:PATH; 127.0.0.1 on its default port if left out. Repeat it, or use commas, for several",
        "HOST:PORT"};
  }

  [[nodiscard]] std::vector<std::string> addresses(uint16_t default_port = kDefaultNativePort) const {
    if (given.empty()) return {"127.0.0.1:" + std::to_string(default_port)};
    std::vector<std::string> all;
    for (const std::string& list : given) {
      for (std::string& address : split_addresses(list)) all.push_back(std::move(address));
    }
    return all;
  }
};

inline std::chrono::nanoseconds duration_of(double seconds, const std::string& flag) {
  if (!(seconds >= 0 && seconds <= 31'536'000)) throw std::invalid_argument(flag + " needs seconds, from 0 to a year");
  return std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace sluice
