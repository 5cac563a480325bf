#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>

#include "io/base/text.h"
#include "tools/admin_options.h"
#include "tools/commands.h"
#include "tools/stats/proxy_view.h"
#include "tools/stats/screen.h"
#include "tools/stats/sum.h"
#include "tools/stats/view.h"

namespace sluice {
namespace {

using Nodes = std::vector<AdminClient>;

constexpr std::chrono::seconds kTimeout{5};

struct StatsOptions {
  AdminNodes nodes;
  bool json = false;
  bool watch = false;
  double interval_seconds = 1;
};

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

StatsSample take_sample(const Nodes& nodes) {
  StatsSample sample{.taken_at_seconds = seconds_now()};
  std::vector<Status> answers;
  for (const AdminClient& node : nodes) {
    try {
      const std::string page = node.call({"GET", "/v1/stats"}, kTimeout);
      if (const std::optional<pacer::Statistics> proxy = pacer::read_stats_page(page)) {
        add_to(sample.proxy ? *sample.proxy : sample.proxy.emplace(), *proxy);
        continue;
      }
      std::optional<Status> status = read_stats_page(page);
      if (!status) throw std::runtime_error(printable(node.address()) + " did not answer with Sluice's statistics");
      for (size_t shard = 0; shard < status->server.shards.size(); ++shard) {
        sample.shard_names.push_back((nodes.size() > 1 ? node.address() + "/" : "") + std::to_string(shard));
      }
      answers.push_back(std::move(*status));
    } catch (const AdminRefusal& refusal) {
      sample.failures.push_back((refusal.code.empty() ? "" : printable(node.address()) + ": ") + refusal.what());
    } catch (const std::exception& error) {
      sample.failures.emplace_back(error.what());
    }
  }
  sample.is_sum = nodes.size() > 1;
  sample.status = sum_of(std::move(answers));
  return sample;
}

// Rates make sense only between samples of the same running nodes.
const StatsSample* comparable(const StatsSample& earlier, const StatsSample& later) {
  const bool same_nodes = earlier.shard_names == later.shard_names;
  return same_nodes && earlier.status.server.uptime_ms <= later.status.server.uptime_ms ? &earlier : nullptr;
}

int print(const StatsOptions& options, const StatsSample& sample, const StatsSample* earlier) {
  if (!sample.shard_names.empty()) {
    fmt::print("{}",
               options.json ? stats_page(sample.status.server, sample.status.pools) : stats_text(sample, earlier));
  }
  if (sample.proxy) fmt::print("{}", options.json ? pacer::stats_page(*sample.proxy) : proxy_stats_text(*sample.proxy));
  std::fflush(stdout);
  for (const std::string& failure : sample.failures) fmt::print(stderr, "sluice: {}\n", failure);
  return sample.failures.empty() ? kExitSuccess : kExitError;
}

[[noreturn]] void print_for_ever(const StatsOptions& options, const Nodes& nodes, StatsSample sample) {
  for (StatsSample earlier;; earlier = std::exchange(sample, take_sample(nodes))) {
    print(options, sample, comparable(earlier, sample));
    if (!options.json) fmt::print("\n");
    std::this_thread::sleep_for(std::chrono::duration<double>(options.interval_seconds));
  }
}

int watch_on_screen(const StatsOptions& options, const Nodes& nodes, StatsSample sample) {
  Screen screen;
  StatsSample earlier;
  double due_seconds = seconds_now() + options.interval_seconds;
  while (true) {
    std::string text;
    for (const std::string& failure : sample.failures) text += failure + '\n';
    const size_t lines_left = Screen::line_count() - std::min(Screen::line_count(), sample.failures.size());
    if (!sample.shard_names.empty()) text += stats_text(sample, comparable(earlier, sample), lines_left);
    const size_t lines_used = std::min<size_t>(Screen::line_count(), std::count(text.begin(), text.end(), '\n'));
    if (sample.proxy) text += proxy_stats_text(*sample.proxy, Screen::line_count() - lines_used);
    Screen::show(text);

    const Screen::Event event = screen.wait(static_cast<int>(std::max(0.0, due_seconds - seconds_now()) * 1000));
    if (event == Screen::Event::kQuit) return kExitSuccess;
    if (event == Screen::Event::kRedraw) continue;
    earlier = std::exchange(sample, take_sample(nodes));
    due_seconds = seconds_now() + options.interval_seconds;
  }
}

int run_stats(const StatsOptions& options) {
  if (!(options.interval_seconds >= 0.1 && options.interval_seconds <= 3600)) {
    throw std::invalid_argument("--interval must be from 0.1 to 3600 seconds");
  }
  const Nodes nodes = options.nodes.clients();
  StatsSample sample = take_sample(nodes);
  if (!options.watch || !sample.has_answer()) return print(options, sample, nullptr);
  if (options.json || isatty(STDOUT_FILENO) == 0) print_for_ever(options, nodes, std::move(sample));
  return watch_on_screen(options, nodes, std::move(sample));
}

}  // namespace

Command stats_command() {
  const auto options = std::make_shared<StatsOptions>();
  Command command{"stats",
                  "Show what a server has decided, by policy, shard and pool, or what a proxy's callers spent"};
  options->nodes.add_to(command.arguments, "several are summed");
  command.arguments.insert(command.arguments.end(),
                           {{"--json", &options->json, "Print /v1/stats"},
                            {"--watch", &options->watch, "Keep the view up to date, with rates; q quits"},
                            {"--interval", &options->interval_seconds, "Time between updates of --watch", "SECONDS"}});
  command.run = [options] { return run_stats(*options); };
  return command;
}

}  // namespace sluice
