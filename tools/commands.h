#pragma once

#include "tools/command.h"

namespace sluice {

// Each is defined in the file of its name.
[[gnu::weak]] Command serve_command();
[[gnu::weak]] Command check_command();
[[gnu::weak]] Command refund_command();
[[gnu::weak]] Command stats_command();
[[gnu::weak]] Command reload_command();
[[gnu::weak]] Command policies_command();
[[gnu::weak]] Command replay_command();
[[gnu::weak]] Command load_command();
[[gnu::weak]] Command pool_command();

}  // namespace sluice
