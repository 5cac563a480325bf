#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "io/base/log.h"
#include "io/base/text.h"
#include "io/server/server.h"
#include "tools/commands.h"
#include "tools/rls_table.h"

namespace sluice {
namespace {

struct ServeArguments {
  std::string config;
  ServerSettings flags;
  bool shadow = false;
  bool simulate_machines = false;
  bool azure_shapes = false;
  bool rls_headers = false;
  bool rls_merge_domains = false;
};

// An address that a client on this machine can use.
std::string reachable(const Listeners& port) {
  const std::string address = printable(to_string(port.address()));
  const bool is_wildcard = address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
  return is_wildcard ? fmt::format("127.0.0.1:{}", port.address().port()) : address;
}

std::string server_flag_for(const Listeners& native_port) {
  const std::string address = reachable(native_port);
  return address == "127.0.0.1:7429" ? "" : " --server " + address;
}

// Empty if the server has no such rule, or no port on which `sluice check` can ask.
std::string rls_command_to_try(const Server& server) {
  const std::string words = server.rls() != nullptr ? rls_sample_words(*server.rls()) : "";
  for (const auto& [protocol, listeners] : server.ports()) {
    if (words.empty() || protocol.name != "native" || !listeners.is_on()) continue;
    return "sluice check --rls " + words + server_flag_for(listeners);
  }
  return {};
}

// One that the user's file adds to the Azure catalogue, if there is any. Null if no policy will do.
const PolicyEntry* policy_to_try(const Rules& rules) {
  const std::vector<Policy> catalogue = default_config().configuration.limits.policies;
  const PolicyEntry* built_in = nullptr;
  for (const PolicyEntry& each : rules.policies.policies()) {
    if (each.kind == PolicyKind::concurrency) continue;  // a lone check cannot take a hold
    if (std::ranges::find(catalogue, each.name, &Policy::name) == catalogue.end()) return &each;
    if (built_in == nullptr || each.name == "UpdateVM") built_in = &each;
  }
  return built_in;
}

std::string command_to_try(const Server& server) {
  if (std::string command = rls_command_to_try(server); !command.empty()) return command;
  const PolicyEntry* policy = policy_to_try(server.rules());
  for (const auto& [protocol, listeners] : server.ports()) {
    if (policy == nullptr || protocol.name != "native" || !listeners.is_on()) continue;
    return fmt::format("sluice check {} my-subscription{}{}", policy->name,
                       policy->has_resource_level ? " my-resource" : "", server_flag_for(listeners));
  }
  return server.admin_port().is_on() ? "sluice stats --admin " + reachable(server.admin_port()) : "sluice --help";
}

bool is_unix_socket(const Listeners& port) { return port.is_on() && port.address().family() == AF_UNIX; }

std::string remark_on(const Listeners& port) {
  const std::string origin = port.has_passed_stream() || port.has_passed_datagrams() ? " (passed by systemd)" : "";
  if (is_unix_socket(port)) return " (" + describe_socket_access(port.address().path()) + ")" + origin;
  return (port.has_datagrams() ? " (UDP and TCP)" : "") + origin;
}

// A proxy that cannot connect usually lets every request pass, and the server never learns that it tried.
void warn_of_closed_sockets(const Server& server) {
  if (server.options().decision_ports.front().access.mode) return;
  for (const auto& [protocol, port] : server.ports()) {
    if (!is_unix_socket(port) || port.has_passed_stream() || is_open_to_other_users(port.address().path())) continue;
    log_warning("only this user and root can connect to " + to_string(port.address()) +
                "; for a proxy that runs as another user give --socket-group, or else --socket-mode 0600");
  }
}

void print_banner(Server& server) {
  const Statistics statistics = server.statistics();
  const ServerOptions& options = server.options();
  fmt::print("sluice {} on {}: {} {}, room for {} buckets in {} MB{}\n", statistics.version,
             statistics.io == "uring" ? "io_uring" : "epoll", options.shard_count,
             options.shard_count == 1 ? "shard" : "shards", with_commas(options.bucket_count),
             with_commas(divide_up(statistics.table_bytes, 1'000'000)),
             options.state_dir.empty() ? "" : ", saved in " + printable(options.state_dir));
  if (!options.live_dir.empty()) fmt::print("The live buckets are in {}.\n", printable(options.live_dir));
  const auto print_port = [](std::string_view name, const Listeners& port) {
    if (!port.is_on()) return;
    fmt::print("  {:<7} {}{}\n", name, printable(to_string(port.address())), remark_on(port));
  };
  for (const DecisionPort& port : server.ports()) print_port(port.protocol.name, port.listeners);
  print_port("admin", server.admin_port());
  print_port("peer", server.peer_port());
  if (options.workers.time_scale > 1) {
    fmt::print("The clock runs {} times as fast.\n", options.workers.time_scale);
    const double hours = server.clock().lifetime_ns() / 3.6e12;
    if (hours < 366 * 24) fmt::print("It runs out in {:.1f} hours, and the server then stops.\n", hours);
  }
  if (options.simulate_machines) fmt::print("Pools get their machines from a stand-in: none of them is real.\n");
  fmt::print("Try: {}\n", command_to_try(server));
  std::fflush(stdout);
  std::clearerr(stdout);  // a banner that nobody reads is no failure of the server
}

int serve(ServeArguments& given) {
  if (given.shadow) given.flags.shadow = true;
  if (given.simulate_machines) given.flags.simulate_machines = true;
  if (given.azure_shapes) given.flags.azure_shapes = true;
  if (given.rls_headers) given.flags.rls_headers = true;
  if (given.rls_merge_domains) given.flags.rls_merge_domains = true;
  Server server(given.config, given.flags, SLUICE_VERSION);
  warn_of_closed_sockets(server);
  print_banner(server);
  server.run();
  return kExitSuccess;
}

}  // namespace

Command serve_command() {
  const auto given = std::make_shared<ServeArguments>();
  ServerSettings& flags = given->flags;
  std::vector<Argument> arguments{
      {"--config", &given->config, "Policies, routes and settings, in TOML; flags beat it", "FILE"},
      {"--bind", &flags.bind, "Address of the decision ports (default 127.0.0.1)", "ADDRESS"},
  };
  for (const Protocol& protocol : protocols()) {
    arguments.push_back(
        {std::string(protocol.flag), &flags.ports[std::string(protocol.setting)], std::string(protocol.help), "PORT"});
  }
  const std::vector<Argument> others{
      {"--admin-bind", &flags.admin_bind, "Address of the admin port (default 127.0.0.1)", "ADDRESS"},
      {"--admin-port", &flags.admin_port, "Statistics, reloads, tenants and pools (default 9429)", "PORT"},
      {"--socket-group", &flags.socket_group, "The group that may use the decision ports' Unix sockets", "GROUP"},
      {"--socket-mode", &flags.socket_mode, "Their mode (default: 0660 with a group, else by the umask)", "OCTAL"},
      {"--admin-socket-group", &flags.admin_socket_group, "The group that may use the admin port's Unix socket",
       "GROUP"},
      {"--admin-socket-mode", &flags.admin_socket_mode, "Its mode (default: 0660 with a group, else by the umask)",
       "OCTAL"},
      {"--shards", &flags.shards, "Worker threads (default: the usable CPUs, at most 8)", "N"},
      {"--buckets", &flags.buckets, "Live buckets to make room for, at 20 bytes each (default 4000000)", "N"},
      {"--state", &flags.state, "Keep buckets, tenants and pools here across restarts", "DIR"},
      {"--live-state", &flags.live_state, "Keep the live buckets on this memory file system, and copy them to --state",
       "DIR"},
      {.name = "--io", .target = &flags.io, .help = "Event loop (default auto)", .choices = {"auto", "uring", "epoll"}},
      {"--shadow", &given->shadow, "Count what the policies would refuse, and admit it"},
      {"--time-scale", &flags.time_scale, "Run the clock this many times as fast, to test clients", "N"},
      {"--simulate-machines", &given->simulate_machines, "Let a stand-in carry out the pools' orders"},
      {"--azure-shapes", &given->azure_shapes, "Answer the pool routes with Azure's statuses and shapes"},
      {"--allow", &flags.allow, "A network that may use the decision ports; needed beyond loopback", "CIDR"},
      {"--allowed-host", &flags.allowed_hosts, "A name by which callers reach the JSON and admin routes", "NAME"},
      {"--max-connections", &flags.max_connections, "On the decision ports together (default 16384)", "N"},
      {"--operator-token-file", &flags.operator_token_file, "Admin token that may do everything", "FILE"},
      {"--reader-token-file", &flags.reader_token_file, "Admin token that may only read", "FILE"},
      {"--provisioner-token-file", &flags.provisioner_token_file, "Admin token for pool orders only", "FILE"},
      {"--rls-config", &flags.rls_config, "Serve Envoy's rate-limit service from the YAML files here", "DIR"},
      {.name = "--rls-refusals",
       .target = &flags.rls_refusals,
       .help = "Whether its refused requests count against the limits (default charged)",
       .choices = {"charged", "free"}},
      {"--rls-headers", &given->rls_headers, "Have Envoy send RateLimit-Limit, -Remaining and -Reset"},
      {"--rls-header-names", &flags.rls_header_names, "Send those three under other names", "LIMIT,REMAINING,RESET"},
      {"--rls-near-limit", &flags.rls_near_limit, "Where the metric near_limit starts (default 80)", "PERCENT"},
      {"--rls-merge-domains", &given->rls_merge_domains, "Let several YAML files add to one domain"},
      {"--etcd", &flags.etcd, "Act as one with the other nodes that use this etcd", "URL[,URL...]"},
      {"--etcd-ca-file", &flags.etcd_ca_file, "The CA that signed etcd's certificate (default: the system's)", "FILE"},
      {"--etcd-cert-file", &flags.etcd_cert_file, "The certificate to show to etcd", "FILE"},
      {"--etcd-key-file", &flags.etcd_key_file, "The key of that certificate", "FILE"},
      {"--cluster", &flags.cluster, "The cluster's name, if several share one etcd (default sluice)", "NAME"},
      {"--peer-port", &flags.peer_port, "For the other nodes (default 7430); it opens only with --etcd", "PORT"},
      {"--advertise", &flags.advertise, "Where the other nodes reach the peer port (default: --bind)", "ADDRESS"},
      {"--peer-token-file", &flags.peer_token_file, "The token that all nodes share; needed beyond loopback", "FILE"},
  };
  arguments.insert(arguments.end(), others.begin(), others.end());
  return {"serve", "Run the server", arguments, [given] { return serve(*given); }};
}

}  // namespace sluice
