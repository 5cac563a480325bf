#include <fmt/format.h>

#include <memory>

#include "io/azure/arm/scaled_clock.h"
#include "io/azure/emulator/emulator.h"
#include "tools/azure/endpoint.h"
#include "tools/commands.h"
#include "tools/report/shell_word.h"

namespace sluice {
namespace {

constexpr std::chrono::milliseconds kTickTime{50};

constexpr const char* kSummary =
    "Be a local Azure for its SDKs, with Azure's throttling\n"
    "\n"
    "It keeps resource groups, provider registration, VMs with their power states, extensions and run\n"
    "commands, scale sets and their instances, standby pools, and autoscale settings. Every call pays\n"
    "Azure Compute's throttling.\n"
    "\n"
    "Not modelled: sign-in and roles (any bearer token will do), networks, disks and images (references\n"
    "to them go unchecked), quotas and prices, deployments, api-version, whatever runs inside a VM,\n"
    "and autoscale's rules.\n"
    "A call for anything else gets a 404 or a 501. See docs/emulator.md.";

struct EmulateOptions {
  EndpointOptions endpoint = {.port = 8443};
  std::string state_dir;
  bool has_arm_limits = false;
};

std::string first_call(const https::Server& server, const CertificateFile& certificate) {
  return fmt::format(R"(curl {}-X PUT -H 'Authorization: Bearer dummy' -d '{{"location":"westus"}}' )"
                     "'{}/subscriptions/demo/resourceGroups/demo?api-version=2024-07-01'",
                     certificate.path().empty() ? "" : "--cacert " + shell_word(certificate.path()) + ' ',
                     server.origin());
}

int emulate(const EmulateOptions& options) {
  const https::ServerOptions server_options = options.endpoint.server_options();
  https::EventLoop loop;
  emulator::Emulator azure({.config = options.endpoint.load_config(),
                            .state_dir = options.state_dir,
                            .has_arm_limits = options.has_arm_limits,
                            .requires_token = server_options.uses_tls,
                            .time_scale = options.endpoint.time_scale,
                            .start_ms = arm::ScaledClock::unix_ms()});
  const arm::ScaledClock clock(options.endpoint.time_scale, azure.now_ms());
  const https::Server server(loop, server_options, [&](const std::shared_ptr<https::Exchange>& exchange) {
    exchange->respond(azure.handle(exchange->request, clock.now_ms()));
  });
  https::Timer ticker(loop, [&] {
    azure.tick(clock.now_ms());
    ticker.start(kTickTime);
  });
  ticker.start(kTickTime);

  const CertificateFile certificate(options.endpoint, server);
  print_endpoint_banner("Sluice is emulating Azure.", server, certificate, true, first_call(server, certificate));
  loop.run();
  return kExitSuccess;
}

}  // namespace

Command emulate_command() {
  const auto options = std::make_shared<EmulateOptions>();
  Command command{.name = "emulate", .summary = kSummary, .run = [options] { return emulate(*options); }};
  options->endpoint.add_to(command.arguments);
  command.arguments.insert(
      command.arguments.end(),
      {{"--state", &options->state_dir, "Folder in which resources and operations outlast a restart", "DIR"},
       {"--arm-limits", &options->has_arm_limits, "Put Resource Manager's limits in front of Compute's"}});
  return command;
}

}  // namespace sluice
