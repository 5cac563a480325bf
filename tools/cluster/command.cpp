#include "tools/cluster/subcommands.h"
#include "tools/commands.h"

namespace sluice {

Command cluster_command() {
  return {
      .name = "cluster",
      .summary = "See the nodes that act as one, move the lead, or try three on this machine",
      .subcommands = {cluster_tool::status_command(), cluster_tool::handover_command(), cluster_tool::try_command()}};
}

}  // namespace sluice
