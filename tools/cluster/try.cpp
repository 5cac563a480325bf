#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <memory>

#include "io/base/text.h"
#include "io/protocol/protocols.h"
#include "tools/cluster/subcommands.h"
#include "tools/cluster/trial.h"
#include "tools/report/text_table.h"

namespace sluice::cluster_tool {
namespace {

constexpr std::chrono::milliseconds kLookPeriod{100};

struct TryOptions {
  bool on_free_ports = false;
  std::vector<std::string> serve_flags;
};

// Output that nobody reads is no reason to stop the nodes.
void say(const std::string& text) {
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  std::clearerr(stdout);
}

std::string addresses_of(const Trial& trial) {
  TextTable table{{{"node"}, {"pid"}}};
  for (const Trial::Program& node : trial.nodes())
    table.rows.push_back({node.name, std::to_string(node.process->pid())});
  const auto add_port = [&](const std::string& name) {
    if (trial.nodes()[0].announced("  " + name).empty()) return;
    table.columns.push_back({name});
    for (size_t at = 0; at < table.rows.size(); ++at)
      table.rows[at].push_back(trial.nodes()[at].announced("  " + name));
  };
  for (const Protocol& protocol : protocols()) add_port(std::string(protocol.name));
  add_port("admin");
  add_port("peer");
  return fmt::format("Three nodes act as one, on etcd at {} (pid {}). The logs are in {}.\n\n{}\n", trial.etcd_url(),
                     trial.etcd().process->pid(), printable(trial.folder().string()), to_text(table));
}

std::string suggestions_for(const Trial& trial) {
  const auto& [first, second, third] = trial.nodes();
  const std::string admin = " --admin " + third.announced("  admin");
  std::string text = "Try these in another terminal:\n";
  for (const auto& [purpose, command] : {
           std::pair<const char*, std::string>{"ask one node", second.announced("Try:", "\n")},
           {"ask another, which has the same counts", third.announced("Try:", "\n")},
           {"see the members", "sluice cluster status" + admin},
           {"kill the leader, node1, and then ask again", fmt::format("kill -9 {}", first.process->pid())},
           {"start again whatever has ended", fmt::format("kill -USR1 {}", getpid())},
           {"move the lead", "sluice cluster handover" + admin},
       }) {
    text += fmt::format("  # {}\n  {}\n", purpose, command);
  }
  return text + "\nCtrl-C stops everything, and removes the data.\n";
}

// Returns false if a signal came first. A program that fails leaves the others running.
bool start_again(Trial& trial) {
  try {
    if (!trial.start()) return false;
    say('\n' + addresses_of(trial));
  } catch (const std::runtime_error& error) {
    say(printable_message(error.what()) + '\n');
  }
  return true;
}

int run_trial(const TryOptions& options) {
  const CaughtSignals signals;
  Trial trial(TrialFlags(options.serve_flags, options.on_free_ports), signals);
  if (!trial.start()) return kExitSuccess;
  say(addresses_of(trial) + suggestions_for(trial));
  while (true) {
    const std::optional<int> signal = signals.sleep_for(kLookPeriod);
    if (signal && *signal != SIGUSR1) return kExitSuccess;
    for (const std::string& ending : trial.take_endings()) {
      say(fmt::format("{} `kill -USR1 {}` starts it again.\n", ending, getpid()));
    }
    if (signal && !start_again(trial)) return kExitSuccess;
  }
}

}  // namespace

Command try_command() {
  const auto options = std::make_shared<TryOptions>();
  return {"try",
          "Run etcd and three nodes on loopback, with temporary data, until Ctrl-C",
          {{"--free-ports", &options->on_free_ports,
            "Use any free ports, and not the default ones and those 10 and 20 above"},
           {.name = "FLAGS",
            .target = &options->serve_flags,
            .help = "After --, flags of `sluice serve` for every node, such as --config",
            .follows_dashes = true}},
          [options] { return run_trial(*options); }};
}

}  // namespace sluice::cluster_tool
