#pragma once

#include "tools/command.h"

namespace sluice {

// Each is defined in the file or folder of its name, except that refund_command() and settle_command() are in
// check/, and the commands for Azure in azure/.
Command serve_command();
Command check_command();
Command refund_command();
Command settle_command();
Command run_command();
Command stats_command();
Command reload_command();
Command cluster_command();
Command tenant_command();
Command policies_command();
Command formats_command();
Command replay_command();
Command load_command();
Command pool_command();
Command emulate_command();
Command proxy_command();

}  // namespace sluice
