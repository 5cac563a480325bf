#include "io/azure/pacer/proxy.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "tools/azure/call_log.h"
#include "tools/azure/endpoint.h"
#include "tools/commands.h"
#include "tools/report/output_file.h"

namespace sluice {
namespace {

constexpr uint64_t kLongestMaxWaitMs = 86'400'000;

struct Options {
  EndpointOptions endpoint{.port = 8444};
  std::string upstream;
  std::string upstream_ca_path;
  std::string max_wait = "10m";
  bool omits_arm_limits = false;
  std::string log_path;
};

bool is_loopback_host(const std::string& host) {
  in_addr address{};
  return host == "localhost" || host == "::1" ||
         (inet_pton(AF_INET, host.c_str(), &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

https::ClientOptions upstream_of(const Options& options) {
  const Url url = parse_url(options.upstream, {.name = "--upstream",
                                               .example = "https://management.azure.com",
                                               .instead_of_password = "each caller sends its own token",
                                               .is_tls_by_default = true});
  if (!url.is_tls && !is_loopback_host(url.host)) {
    throw std::invalid_argument("--upstream must be https, since callers' tokens go there; http is for loopback only");
  }
  if (!url.is_tls && !options.upstream_ca_path.empty()) {
    throw std::invalid_argument("--upstream is http, so it has no certificate for --upstream-ca to check");
  }
  if ((url.host == "localhost" || url.host == "127.0.0.1") && url.port == options.endpoint.port) {
    throw std::invalid_argument("--upstream is the proxy's own address; give the proxy another --port");
  }
  return {.url = url, .ca_file = options.upstream_ca_path, .ca_flag = "--upstream-ca"};
}

uint64_t max_wait_ms_of(const Options& options) try {
  const uint64_t max_wait_ms = options.max_wait == "0" ? 0 : parse_duration_ms(options.max_wait);
  if (max_wait_ms > kLongestMaxWaitMs) throw std::invalid_argument("it is at most 24h");
  return max_wait_ms;
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(std::string("--max-wait: ") + error.what());
}

int run_proxy(const Options& options) {
  https::ServerOptions server_options = options.endpoint.server_options();
  server_options.plain_path = pacer::kStatsPath;
  const std::string& certificate_path = options.endpoint.certificate_path;
  for (const std::string& other : {options.upstream_ca_path, options.log_path}) {
    if (!other.empty() && !certificate_path.empty()) require_different_files(other, certificate_path);
  }
  ConfigFile config = options.endpoint.load_config();
  pacer::ProxyOptions proxy_options{upstream_of(options),        std::move(config.configuration),
                                    std::move(config.pacer),     !options.omits_arm_limits,
                                    options.endpoint.time_scale, max_wait_ms_of(options)};
  const std::string title =
      fmt::format("sluice {} paces calls to {}", SLUICE_VERSION, proxy_options.upstream.url.text());
  std::optional<CallLog> log;
  if (!options.log_path.empty()) proxy_options.on_call_ended = [&](const pacer::CallRecord& call) { log->write(call); };

  https::EventLoop loop;
  pacer::Proxy proxy(loop, std::move(proxy_options));
  https::Server server(loop, server_options, [&](const auto& exchange) { proxy.handle(exchange); });
  if (!options.log_path.empty()) log.emplace(options.log_path);
  const CertificateFile certificate(options.endpoint, server);
  print_endpoint_banner(title, server, certificate, false, "sluice stats --admin " + server.address());

  // The first signal lets the calls in flight end, and a second one does not.
  bool is_stopping = false;
  loop.run([&] {
    if (std::exchange(is_stopping, true)) return loop.stop();
    proxy.stop_waiting();
    server.drain([&] { loop.stop(); });
  });
  return kExitSuccess;
}

}  // namespace

Command proxy_command() {
  const auto options = std::make_shared<Options>();
  Command command{"proxy", "Stand between tools and Azure, and hold each request until Azure will admit it"};
  command.arguments = {
      {"--upstream", &options->upstream, "Where requests go, as in https://management.azure.com", "URL", true},
      {"--upstream-ca", &options->upstream_ca_path, "Trust these certificates for it, and not the system's", "FILE"}};
  options->endpoint.add_to(command.arguments);
  command.arguments.insert(
      command.arguments.end(),
      {{"--max-wait", &options->max_wait, "Answer 429 to a request that would wait longer, by Azure's clock",
        "DURATION"},
       {"--no-arm-limits", &options->omits_arm_limits, "Pace by Compute's limits alone, without Resource Manager's"},
       {"--log", &options->log_path, "Add a row for each request to this CSV, which `sluice replay` reads", "FILE"}});
  command.run = [options] { return run_proxy(*options); };
  return command;
}

}  // namespace sluice
