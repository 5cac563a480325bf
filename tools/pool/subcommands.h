#pragma once

#include "tools/command.h"

namespace sluice::pools {

std::list<Command> manage_commands();  // create, list, show and the others that call the admin port
Command provision_command();
Command simulate_command();
Command size_command();

}  // namespace sluice::pools
