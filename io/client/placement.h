#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

// Rendezvous hashing: a subscription lives on the server that scores highest with it, so that when a server goes, only
// its own subscriptions move. The scores are part of the protocol, since clients must agree.
class Placement {
 public:
  // Throws std::invalid_argument if there is no server, or one is named twice.
  explicit Placement(std::span<const std::string> servers);

  [[nodiscard]] size_t home_of(std::string_view subscription) const;
  [[nodiscard]] std::optional<size_t> best_of(std::string_view subscription,
                                              const std::function<bool(size_t server)>& is_eligible) const;

 private:
  std::vector<uint64_t> seeds_;
};

}  // namespace sluice
