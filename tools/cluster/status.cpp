#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "tools/admin_options.h"
#include "tools/cluster/remote.h"
#include "tools/cluster/subcommands.h"
#include "tools/report/text_table.h"

namespace sluice::cluster_tool {
namespace {

struct StatusOptions {
  AdminOptions admin;
  bool json = false;
};

TextTable members_table(const ClusterStatistics& cluster) {
  TextTable table{{{"member"}, {"role"}, {"lease"}, {"copy"}, {"lag", Align::right}, {"files"}}};
  for (const MemberStatistics& node : cluster.nodes) {
    const bool is_reached = !node.role.empty();
    const bool has_lag = node.role == "follower" && node.copy == "whole";
    table.rows.push_back({node.address + (node.is_this_node ? " (this node)" : ""),
                          is_reached ? node.role : "out of reach", node.holds_lease ? "held" : "-",
                          is_reached ? node.copy : "-", has_lag ? with_commas(node.lag_ms) + " ms" : "-",
                          !is_reached         ? "-"
                          : node.files_differ ? "differ"
                                              : "same"});
  }
  return table;
}

// What is amiss, and what follows from it.
std::string remarks_on(const ClusterStatistics& cluster) {
  const auto any = [&](auto holds) { return std::any_of(cluster.nodes.begin(), cluster.nodes.end(), holds); };
  std::string text;
  if (!cluster.trouble.empty()) text += "This node is not ready: " + printable_message(cluster.trouble) + '\n';
  if (!cluster.reaches_etcd) {
    text += "This node cannot reach etcd, so the list may be out of date, and changes to pools and tenants may fail.\n";
  } else if (!any([](auto& node) { return node.holds_lease; })) {
    text += "No node holds the lease, so pools and tenants cannot be changed just now.\n";
  }
  if (any([](auto& node) { return node.role.empty(); })) {
    text += "A member that is out of reach has just died, or is cut off and may be deciding by itself.\n";
  }
  if (any([](auto& node) { return node.copy == "too small"; })) {
    text += "A node that is too small for the copy never leads; raise its --buckets.\n";
  }
  if (any([](auto& node) { return node.files_differ; })) {
    text += "A node whose files differ follows the leader's rules, and applies its own when it leads.\n";
  }
  return text.empty() ? "" : '\n' + text;
}

int show_status(const StatusOptions& options) {
  const auto [cluster, json] = fetch_cluster(options.admin.client());
  if (options.json) {
    fmt::print("{}\n", json);
    return kExitSuccess;
  }
  fmt::print("The cluster {} has {} {} in reach, and {}.\n", printable(cluster.name), cluster.members,
             cluster.members == 1 ? "member" : "members",
             cluster.leader.empty() ? "no leader" : printable(cluster.leader) + " leads");
  if (!cluster.nodes.empty()) fmt::print("\n{}", to_text(members_table(cluster)));
  fmt::print("{}", remarks_on(cluster));
  return kExitSuccess;
}

}  // namespace

Command status_command() {
  const auto options = std::make_shared<StatusOptions>();
  Command command{"status", "Show the members as one node sees them, with their lag and whether their files differ"};
  options->admin.add_to(command.arguments);
  command.arguments.push_back({"--json", &options->json, "Print `cluster` of /v1/stats"});
  command.run = [options] { return show_status(*options); };
  return command;
}

}  // namespace sluice::cluster_tool
