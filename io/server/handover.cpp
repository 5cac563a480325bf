#include "io/server/handover.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace sluice {
namespace {

using cluster::Node;
using cluster::Role;

// For the new leader to get the lease and apply its own files, which the one who asked would expect to find done.
constexpr uint64_t kSettleMs = 2'000;

}  // namespace

std::optional<std::string> Handover::advance(uint64_t now_ms) {
  wanted_.heard_after_ms = std::max(wanted_.heard_after_ms, now_ms - 2 * cluster::kStatusEveryMs);
  Role role = Role::seeking;
  bool can_move = false;
  ClusterStatistics cluster;
  node_.call([&](const Node& node) {
    role = node.role();
    can_move = node.can_hand_over(wanted_);
    cluster = node.statistics();
  });
  if (role == Role::leading) {
    has_stepped_down_ = false;
    if (can_move && now_ms < deadline_ms_) {
      before_moving_();
      node_.call([&](Node& node) { has_stepped_down_ = node.hand_over(wanted_); });
    }
    if (has_stepped_down_ || now_ms < deadline_ms_) return std::nullopt;
    return "";
  }
  if (role == Role::stepping_down) return std::nullopt;
  if (std::exchange(has_stepped_down_, false)) deadline_ms_ = now_ms + kSettleMs;
  const bool has_settled = std::ranges::any_of(cluster.nodes, [&](const MemberStatistics& member) {
    return member.address == cluster.leader && (!cluster.reaches_etcd || (member.holds_lease && !member.files_differ));
  });
  if (!has_settled && now_ms < deadline_ms_) return std::nullopt;
  return cluster.leader;
}

std::string read_handover_body(std::string_view body) {
  if (body.empty()) return "";
  const auto json = nlohmann::json::parse(body, nullptr, false);
  if (json.is_object() && json.empty()) return "";
  if (json.is_object() && json.size() == 1 && json.contains("to") && json["to"].is_string()) return json["to"];
  throw std::invalid_argument(R"(the body must be empty, {} or {"to":"ADDRESS"})");
}

}  // namespace sluice
