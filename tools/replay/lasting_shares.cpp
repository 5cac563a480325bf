#include "tools/replay/lasting_shares.h"

#include <algorithm>
#include <tuple>

namespace sluice {
namespace {

constexpr double kWholeRefill = 1 + 1e-9;  // with room for the rounding of a sum
constexpr int kHalvings = 60;

struct Edge {
  uint64_t time_ms;
  bool is_end;
  size_t draw;
};

bool fits(std::span<const Draw> draws, std::span<const Edge> edges, double most_share) {
  double taken = 0;
  for (const Edge& edge : edges) {
    const double share = std::min(draws[edge.draw].share, most_share);
    taken += edge.is_end ? -share : share;
    if (taken > kWholeRefill) return false;
  }
  return true;
}

double most_share_in(std::span<const Draw> draws, std::span<const Edge> edges) {
  if (fits(draws, edges, kWholeRefill)) return kWholeRefill;
  double enough = 0;
  double too_much = kWholeRefill;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (enough + too_much) / 2;
    (fits(draws, edges, middle) ? enough : too_much) = middle;
  }
  return enough;
}

}  // namespace

std::vector<double> lasting_shares(std::span<const Draw> draws) {
  std::vector<Edge> edges;
  for (size_t at = 0; at < draws.size(); ++at) {
    edges.push_back({draws[at].first_ms, false, at});
    edges.push_back({draws[at].last_ms, true, at});
  }
  std::ranges::sort(edges, {}, [](const Edge& edge) { return std::tuple(edge.time_ms, edge.is_end, edge.draw); });
  std::vector<double> shares(draws.size());
  // Draws that a pause lies between have no bearing on each other.
  for (size_t first = 0, at = 0, open_count = 0; at < edges.size(); ++at) {
    edges[at].is_end ? --open_count : ++open_count;
    if (open_count > 0) continue;
    const std::span<const Edge> stretch = std::span(edges).subspan(first, at + 1 - first);
    const double most_share = most_share_in(draws, stretch);
    for (const Edge& edge : stretch) shares[edge.draw] = std::min(draws[edge.draw].share, most_share);
    first = at + 1;
  }
  return shares;
}

}  // namespace sluice
