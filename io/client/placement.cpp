#include "io/client/placement.h"

#include <algorithm>
#include <stdexcept>

#include "sluice/check.h"
#include "tables/hash.h"

namespace sluice {
namespace {

uint64_t hash_name(std::string_view name, uint64_t seed) { return hash_folded(name.substr(0, kMaxNameBytes), seed); }

}  // namespace

Placement::Placement(std::span<const std::string> servers) {
  if (servers.empty()) throw std::invalid_argument("no server is named");
  for (const std::string& server : servers) {
    const uint64_t seed = hash_name(server, 0);
    if (std::find(seeds_.begin(), seeds_.end(), seed) != seeds_.end()) {
      throw std::invalid_argument("the server \"" + server + "\" is named twice");
    }
    seeds_.push_back(seed);
  }
}

size_t Placement::home_of(std::string_view subscription) const {
  return best_of(subscription, [](size_t) { return true; }).value_or(0);
}

std::optional<size_t> Placement::best_of(std::string_view subscription,
                                         const std::function<bool(size_t)>& is_eligible) const {
  std::optional<size_t> best;
  uint64_t best_score = 0;
  for (size_t server = 0; server < seeds_.size(); ++server) {
    if (!is_eligible(server)) continue;
    const uint64_t score = hash_name(subscription, seeds_[server]);
    if (score >= best_score) {
      best = server;
      best_score = score;
    }
  }
  return best;
}

}  // namespace sluice
