#include <fmt/format.h>

#include <memory>

#include "tools/admin_options.h"
#include "tools/commands.h"

namespace sluice {

Command reload_command() {
  const auto options = std::make_shared<AdminOptions>();
  Command command{"reload", "Make a running server read its configuration file again"};
  options->add_to(command.arguments);
  command.run = [options] {
    options->client().call({"POST", "/v1/reload"}, std::chrono::seconds(120));
    fmt::print("reloaded\n");
    return kExitSuccess;
  };
  return command;
}

}  // namespace sluice
