#pragma once

#include <string>
#include <vector>

namespace sluice::cluster_tool {

// The flags of `sluice serve` for the nodes of `cluster try`: the user's, and those that keep the nodes apart.
class TrialFlags {
 public:
  // Throws if a flag is one that the trial sets, or if the file that --config names has a fault.
  TrialFlags(std::vector<std::string> users_flags, bool on_free_ports);

  // Nodes are numbered from 0.
  [[nodiscard]] std::vector<std::string> of_node(size_t node, const std::string& etcd_url) const;

 private:
  std::vector<std::string> shared_;
  bool on_free_ports_;
  bool has_rls_ = false;
};

}  // namespace sluice::cluster_tool
