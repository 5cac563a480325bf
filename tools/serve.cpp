#include <fmt/core.h>

#include <cstdio>
#include <memory>

#include "io/formats/text.h"
#include "io/server/server.h"
#include "tools/commands.h"

namespace sluice {
namespace {

struct ServeArguments {
  std::string config;
  ServerSettings flags;
  bool shadow = false;
  bool simulate_machines = false;
};

// An address that a client on this machine can use.
std::string reachable(const Listeners& port) {
  const std::string address = printable(to_string(port.address()));
  const bool is_wildcard = address.starts_with("0.0.0.0:") || address.starts_with("[::]:");
  return is_wildcard ? fmt::format("127.0.0.1:{}", port.address().port()) : address;
}

std::string command_to_try(const Server& server) {
  const std::span<const PolicyEntry> policies = server.rules().policies.policies();
  const PolicyEntry* policy = server.rules().policies.find("UpdateVM");
  if (policy == nullptr && !policies.empty()) policy = &policies.front();
  if (policy != nullptr && server.ports().native.is_on()) {
    const std::string address = reachable(server.ports().native);
    return fmt::format("sluice check {} my-subscription my-resource{}", policy->name,
                       address == "127.0.0.1:7429" ? "" : " --server " + address);
  }
  return server.admin_port().is_on() ? "sluice stats --admin " + reachable(server.admin_port()) : "sluice --help";
}

void print_banner(Server& server) {
  const Statistics statistics = server.statistics();
  const ServerOptions& options = server.options();
  fmt::print("sluice {} on {}: {} {}, room for {} buckets in {} MB{}\n", statistics.version,
             statistics.io == "uring" ? "io_uring" : "epoll", options.shard_count,
             options.shard_count == 1 ? "shard" : "shards", with_commas(options.bucket_count),
             with_commas(divide_up(statistics.table_bytes, 1'000'000)),
             options.state_dir.empty() ? "" : ", saved in " + printable(options.state_dir));
  const auto print_port = [](std::string_view name, const Listeners& port) {
    if (!port.is_on()) return;
    fmt::print("  {:<7} {}{}\n", name, printable(to_string(port.address())),
               port.has_datagrams() ? " (UDP and TCP)" : "");
  };
  print_port("native", server.ports().native);
  print_port("http", server.ports().http);
  print_port("redis", server.ports().redis);
  print_port("admin", server.admin_port());
  if (options.workers.time_scale > 1) fmt::print("The clock runs {} times as fast.\n", options.workers.time_scale);
  if (options.simulate_machines) fmt::print("Pools get their machines from a stand-in: none of them is real.\n");
  fmt::print("Try: {}\n", command_to_try(server));
  std::fflush(stdout);
}

int serve(ServeArguments& given) {
  if (given.shadow) given.flags.shadow = true;
  if (given.simulate_machines) given.flags.simulate_machines = true;
  Server server(given.config, given.flags, SLUICE_VERSION);
  print_banner(server);
  server.run();
  return kExitSuccess;
}

}  // namespace

Command serve_command() {
  const auto given = std::make_shared<ServeArguments>();
  ServerSettings& flags = given->flags;
  return {
      "serve",
      "Run the server",
      {
          {"--config", &given->config, "Policies, routes and settings, in TOML; flags beat it", "FILE"},
          {"--bind", &flags.bind, "Address of the three decision ports (default 127.0.0.1)", "ADDRESS"},
          {"--port", &flags.port, "Native protocol (default 7429); any port may be 0, off or unix:PATH", "PORT"},
          {"--http-port", &flags.http_port, "HTTP (default 8429)", "PORT"},
          {"--resp-port", &flags.resp_port, "Redis protocol (default 6429)", "PORT"},
          {"--admin-bind", &flags.admin_bind, "Address of the admin port (default 127.0.0.1)", "ADDRESS"},
          {"--admin-port", &flags.admin_port, "Statistics, reloads and pools (default 9429)", "PORT"},
          {"--shards", &flags.shards, "Worker threads (default: the usable CPUs, at most 8)", "N"},
          {"--buckets", &flags.buckets, "Live buckets to make room for, at 20 bytes each (default 4000000)", "N"},
          {"--state", &flags.state, "Keep buckets and pools here across restarts", "DIR"},
          {.name = "--io",
           .target = &flags.io,
           .help = "Event loop (default auto)",
           .choices = {"auto", "uring", "epoll"}},
          {"--shadow", &given->shadow, "Count what the policies would refuse, and admit it"},
          {"--time-scale", &flags.time_scale, "Run the clock this many times as fast, to test clients", "N"},
          {"--simulate-machines", &given->simulate_machines, "Let a stand-in carry out the pools' orders"},
          {"--allow", &flags.allow, "A network that may use the decision ports; needed beyond loopback", "CIDR"},
          {"--allowed-host", &flags.allowed_hosts, "A name by which callers reach the JSON and admin routes", "NAME"},
          {"--max-connections", &flags.max_connections, "On the decision ports together (default 16384)", "N"},
          {"--operator-token-file", &flags.operator_token_file, "Admin token that may do everything", "FILE"},
          {"--reader-token-file", &flags.reader_token_file, "Admin token that may only read", "FILE"},
          {"--provisioner-token-file", &flags.provisioner_token_file, "Admin token for pool orders only", "FILE"},
      },
      [given] { return serve(*given); }};
}

}  // namespace sluice
