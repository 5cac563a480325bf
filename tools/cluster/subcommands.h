#pragma once

#include "tools/command.h"

namespace sluice::cluster_tool {

Command status_command();
Command handover_command();
Command try_command();

}  // namespace sluice::cluster_tool
