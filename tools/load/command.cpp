#include <fmt/core.h>

#include <memory>

#include "io/base/text.h"
#include "io/config/config_file.h"
#include "io/protocol/native/wire.h"
#include "tables/hash.h"
#include "tools/admin_options.h"
#include "tools/client_options.h"
#include "tools/commands.h"
#include "tools/load/driver.h"
#include "tools/load/report.h"
#include "tools/load/soak.h"
#include "tools/load/trace.h"
#include "tools/read_flags.h"

namespace sluice {
namespace {

using load::Protocol;
using load::Workload;

// These names are in the order of the enums Protocol and Distribution.
const std::vector<std::string> kTransports = {"udp", "tcp", "http", "redis"};
const std::vector<std::string> kDistributions = {"uniform", "zipf", "hot", "sequential"};

struct TransportDefaults {
  uint16_t port;
  uint64_t connections;
  uint64_t depth;
};
constexpr TransportDefaults kDefaults[] = {
    {kDefaultNativePort, 4, 16}, {kDefaultNativePort, 4, 4}, {8429, 32, 1}, {6429, 8, 64}};
constexpr uint64_t kDefaultTcpBatch = 256;
constexpr double kDefaultSeconds = 5;
constexpr uint64_t kDefaultSoakDecisions = 1'000'000'000;
constexpr uint64_t kMaxInFlightBytes = 256 << 20;

struct LoadOptions {
  ServerList servers;
  ReadFlags trace_flags;
  std::optional<std::string> transport, policy, distribution, request, trace;
  uint64_t keys = 1'000'000;
  std::optional<uint64_t> batch, connections, depth, rate, decisions;
  std::optional<double> seconds;
  bool spin = false;
  bool json = false;
  bool no_offload = false;
  bool soak = false;
  std::string config;
  std::optional<uint64_t> time_scale;
  AdminOptions admin;
};

template <class Enum>
Enum choice_of(const std::vector<std::string>& names, const std::string& name) {
  return static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
}

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

uint64_t at_most(uint64_t most, uint64_t value, std::string_view flag) {
  require(value >= 1 && value <= most, fmt::format("{} must be from 1 to {} here", flag, with_commas(most)));
  return value;
}

uint64_t checks_within(size_t frame_bytes, const Workload& workload) {
  const auto bytes = [&](size_t count) {
    return load::RequestTemplate::native(workload.keys, workload.policy, Operation::charge, count).size();
  };
  return std::min(wire::kMaxChecks, 1 + (frame_bytes - bytes(1)) / (bytes(2) - bytes(1)));
}

uint64_t batch_of(const LoadOptions& options, const Workload& workload) {
  if (workload.protocol == Protocol::udp) {
    return at_most(checks_within(wire::kMaxDatagramBytes, workload),
                   options.batch.value_or(checks_within(wire::kUnfragmentedBytes, workload)), "--batch");
  }
  if (workload.protocol == Protocol::tcp) {
    return at_most(checks_within(wire::kMaxFrameBytes, workload), options.batch.value_or(kDefaultTcpBatch), "--batch");
  }
  require(options.batch.value_or(1) == 1, "--batch is for udp and tcp; --depth pipelines requests");
  return 1;
}

void refuse_contradictions(const LoadOptions& options, const Workload& workload) {
  const bool native = workload.protocol == Protocol::udp || workload.protocol == Protocol::tcp;
  require(workload.policy.size() <= kMaxNameBytes, std::string(describe(Fault::name_too_long)));
  require(!options.request || !native, "--request is for http and redis");
  require(!options.request || options.request->find_first_not_of(' ') != std::string::npos, "--request is empty");
  require(!options.request || workload.protocol != Protocol::http ||
              (options.request->starts_with('/') && options.request->find_first_of(" \r\n") == std::string::npos),
          "--request needs a path that starts with / and has no spaces");
  require(!options.policy || !(options.request || options.trace || workload.protocol == Protocol::http),
          "--policy has no effect here: the route or the --request names the policy");
  require(!options.no_offload || (workload.protocol == Protocol::udp && !options.trace),
          "--no-offload is for udp, and does not go with --trace");
  require(!options.soak || (native && !options.trace), "--soak needs --transport udp or tcp, and no --trace");
  require(!options.trace || workload.protocol != Protocol::redis, "--trace needs --transport udp, tcp or http");
  require(!options.trace || native || workload.servers.size() == 1, "--trace over http takes one server");
  require(!options.trace || !(options.batch || options.depth || options.connections || options.request),
          "--trace sends the log's requests one at a time: leave out --batch, --depth, --connections and --request");
}

Workload workload_of(const LoadOptions& options) {
  const bool on_unix = options.servers.addresses()[0].starts_with("unix:");
  Workload workload{
      .protocol = choice_of<Protocol>(kTransports, options.transport.value_or(options.soak ? "tcp" : "udp")),
      // A soak's default policy has limits low enough that its skewed keys empty buckets at both levels.
      .policy = options.policy.value_or(options.soak ? "GetVMScaleSet" : "LowCostGet"),
      .request = options.request,
      .spin = options.spin,
      .json = options.json,
      .no_offload = options.no_offload};
  if (on_unix && workload.protocol == Protocol::udp) workload.protocol = Protocol::tcp;
  const TransportDefaults& defaults = kDefaults[static_cast<size_t>(workload.protocol)];
  workload.servers = options.servers.addresses(defaults.port);
  refuse_contradictions(options, workload);

  workload.keys.count = at_most(load::kMaxKeys, options.keys, "--keys");
  workload.keys.distribution =
      choice_of<load::Distribution>(kDistributions, options.distribution.value_or(options.soak ? "zipf" : "uniform"));
  workload.batch = batch_of(options, workload);
  workload.connections = at_most(10'000, options.connections.value_or(defaults.connections), "--connections");
  const uint64_t request_bytes = load::Traffic(workload).charge.size();
  workload.depth = at_most(std::min<uint64_t>(65'536, kMaxInFlightBytes / workload.connections / request_bytes),
                           options.depth.value_or(workload.connections > 256 ? 1 : defaults.depth), "--depth");
  if (options.rate) workload.rate = at_most(1'000'000'000, *options.rate, "--rate");
  if (options.seconds) workload.duration_ns = duration_of(*options.seconds, "--seconds").count();
  if (options.decisions) workload.check_count = at_most(1'000'000'000'000'000, *options.decisions, "--decisions");
  if (options.seconds || options.decisions || options.trace) return workload;
  if (options.soak) {
    workload.check_count = kDefaultSoakDecisions;
  } else {
    workload.duration_ns = duration_of(kDefaultSeconds, "--seconds").count();
  }
  return workload;
}

bool run_soak(const LoadOptions& options, const Workload& workload) {
  const ConfigFile config = load_config(options.config);
  const auto& policies = config.configuration.limits.policies;
  const auto policy = std::find_if(policies.begin(), policies.end(),
                                   [&](const Policy& each) { return equal_folded(each.name, workload.policy); });
  require(policy != policies.end(),
          "the soak needs the limits of \"" + printable(workload.policy) + "\": give the server's --config");
  require(policy->kind() == PolicyKind::bucket,
          "the soak audits token buckets: give a --policy with neither `window` nor `hold`");
  const uint64_t time_scale = options.time_scale.value_or(config.server.time_scale.value_or(1));
  return load::soak(workload, *policy, at_most(1'000'000, time_scale, "--time-scale"), options.admin.client());
}

int run(const LoadOptions& options) {
  const Workload workload = workload_of(options);
  if (options.trace)
    return load::send_trace(workload, *options.trace, options.trace_flags.options()) ? kExitSuccess : kExitError;
  if (options.soak) return run_soak(options, workload) ? kExitSuccess : kExitError;
  load::Traffic traffic(workload);
  load::Driver(traffic).run(workload.duration_ns, workload.check_count);
  load::print_report(traffic.counts, {}, workload.json);
  return kExitSuccess;
}

}  // namespace

Command load_command() {
  const auto options = std::make_shared<LoadOptions>();
  Command command{
      "load",
      "Send checks to a running server, and measure its answers",
      {
          options->servers.argument(),
          {"--transport", &options->transport, "udp if left out", "NAME", false, kTransports},
          {"--policy", &options->policy, "LowCostGet if left out", "POLICY"},
          {"--keys", &options->keys, "Resources, 100 to a subscription", "N"},
          {"--distribution", &options->distribution, "uniform if left out; hot puts all keys in one subscription",
           "NAME", false, kDistributions},
          {"--batch", &options->batch, "Checks in a frame: what fits 1,400 bytes over udp, 256 over tcp", "N"},
          {"--connections", &options->connections, "Connections to each server", "N"},
          {"--depth", &options->depth, "Requests in flight on each connection", "N"},
          {"--rate", &options->rate, "Checks a second, sent on schedule; else as fast as answers come", "N"},
          {"--seconds", &options->seconds, "Stop after this long; 5 if nothing else ends the run", "N"},
          {"--decisions", &options->decisions, "Stop after this many checks, rounded up to whole frames", "N"},
          {"--request", &options->request, "The HTTP target or Redis command, with {subscription} and {resource}",
           "PATTERN"},
          {"--spin", &options->spin, "Poll without sleeping, for a client that has a core to itself"},
          {"--no-offload", &options->no_offload, "Over udp, send and receive each datagram alone, without GSO or GRO"},
          {"--trace", &options->trace, "Send this request log instead; - is standard input", "FILE"},
          {"--soak", &options->soak, "Check that no bucket admits too much, and that memory stays flat"},
          {"--config", &options->config, "For --soak: the server's configuration", "FILE"},
          {"--time-scale", &options->time_scale, "For --soak: the server's --time-scale", "N"},
          {"--json", &options->json, "Print one JSON object"},
      },
      [options] { return run(*options); }};
  options->trace_flags.add_to(command.arguments);
  options->admin.add_to(command.arguments);
  return command;
}

}  // namespace sluice
