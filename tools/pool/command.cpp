#include "tools/commands.h"
#include "tools/pool/subcommands.h"

namespace sluice {

Command pool_command() {
  Command command{"pool", "Keep machines ready ahead of need, and work out how many"};
  command.subcommands = pools::manage_commands();
  for (const auto make : {pools::provision_command, pools::simulate_command, pools::size_command}) {
    command.subcommands.push_back(make());
  }
  return command;
}

}  // namespace sluice
