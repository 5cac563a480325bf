#include <fmt/core.h>

#include <memory>

#include "tools/admin_options.h"
#include "tools/cluster/remote.h"
#include "tools/cluster/subcommands.h"

namespace sluice::cluster_tool {
namespace {

struct HandoverOptions {
  AdminOptions admin;
  std::optional<std::string> to;
};

// Members are listed in numbers, and people know them by name.
std::string in_numbers(const std::string& address) {
  try {
    return to_string(resolve_address(trimmed(address)));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(
        fmt::format("--to takes a member's peer port, as `sluice cluster status` lists it: {}", error.what()));
  }
}

int run_handover(const HandoverOptions& options) {
  const std::string leader = hand_over(options.admin.client(), options.to ? in_numbers(*options.to) : "");
  fmt::print("{} leads now\n", printable(leader));
  return kExitSuccess;
}

}  // namespace

Command handover_command() {
  const auto options = std::make_shared<HandoverOptions>();
  Command command{"handover", "Move the lead to another node, forgiving nothing"};
  command.arguments.push_back(
      {"--to", &options->to, "The new leader's peer port (default: the leader chooses)", "ADDRESS"});
  options->admin.add_to(command.arguments);
  command.run = [options] { return run_handover(*options); };
  return command;
}

}  // namespace sluice::cluster_tool
