// What the subcommands ask of a node's admin port. Failures throw, with a message that is safe to print.
#pragma once

#include <string>

#include "io/admin/admin_client.h"
#include "io/stats/statistics.h"

namespace sluice::cluster_tool {

struct ClusterView {
  ClusterStatistics cluster;
  std::string json;  // as the node gave it, with any fields that this version does not know
};

ClusterView fetch_cluster(const AdminClient& node);

// Returns the new leader's address. With an empty `to`, the leader chooses.
std::string hand_over(const AdminClient& node, const std::string& to);

}  // namespace sluice::cluster_tool
