#pragma once

#include "tools/command.h"

namespace sluice::pools {

std::list<Command> manage_commands();  // the short forms of the routes
Command provision_command();
Command simulate_command();
Command size_command();

}  // namespace sluice::pools
