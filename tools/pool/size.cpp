#include <fmt/core.h>

#include <map>
#include <memory>

#include "engine/pool_sizing/sizing.h"
#include "tools/pool/arguments.h"
#include "tools/pool/study.h"
#include "tools/pool/subcommands.h"
#include "tools/report/output_file.h"
#include "tools/report/progress.h"

namespace sluice::pools {
namespace {

constexpr size_t kChoicesPerState = 3;
constexpr uint64_t kProgressSteps = 1000;
constexpr uint64_t kSmallerPoolsPlotted = 8;

struct Options {
  StudyOptions study;
  double warm_percent = 0;
};

// Keeps the cheapest few choices of every power state, since a more expensive state may be worth its shorter wait.
std::vector<Outcome> best_of_each_state(const std::vector<Outcome>& choices) {
  std::map<Power, size_t> counts;
  std::vector<Outcome> best;
  for (const Outcome& choice : choices) {
    if (++counts[choice.shape.power] <= kChoicesPerState) best.push_back(choice);
  }
  return best;
}

// Plots those of the pools tried that no other pool beats on both cost and warm share.
Plot cost_plot(const Study& study, const Sizing& sizing, std::span<const Power> powers) {
  Plot plot{"The least cost found for each warm share", Plot::Axis::number, "scale-outs served warm, %", "cost"};
  for (const Power power : powers) {
    std::vector<Outcome> tried;
    std::copy_if(sizing.tried.begin(), sizing.tried.end(), std::back_inserter(tried),
                 [&](const Outcome& outcome) { return outcome.shape.power == power; });
    // The search tried only pools near its goal. Add a few smaller ones, to show what a lower goal would save.
    const uint64_t keep = sizing.choices.front().shape.min_ready;
    for (uint64_t step = 1; step < kSmallerPoolsPlotted; ++step) {
      const uint64_t smaller = keep * step / kSmallerPoolsPlotted;
      tried.push_back(study.run({smaller, smaller, power}));
    }
    std::sort(tried.begin(), tried.end(),
              [](const Outcome& a, const Outcome& b) { return std::tie(a.cost, a.cold) < std::tie(b.cost, b.cold); });
    Plot::Series& series = plot.series.emplace_back(Plot::Series{std::string(kPowerNames[static_cast<size_t>(power)])});
    for (const Outcome& outcome : tried) {
      if (series.points.empty() || outcome.warm_percent() > series.points.back().x) {
        series.points.push_back({outcome.warm_percent(), outcome.cost});
      }
    }
  }
  return plot;
}

Sizing search(const Study& study, double warm_percent, std::span<const Power> powers) {
  Progress progress("Trying pools", kProgressSteps);
  return find_sizes(study.demand, warm_percent, powers, study.conditions,
                    [&](double share) { progress.update(static_cast<uint64_t>(share * kProgressSteps)); });
}

int run(const Options& options) {
  const double warm_percent = in_range("--warm-percent", options.warm_percent, 100);
  const Study study(options.study);
  const Power chosen = study.conditions.settings.power;
  const std::span<const Power> powers =
      options.study.pool.power_state ? std::span(&chosen, 1) : std::span<const Power>(kEveryPower);
  const Sizing sizing = search(study, warm_percent, powers);
  if (sizing.choices.empty()) {
    throw std::runtime_error(
        fmt::format("no pool of up to {} machines serves {}% warm; lower --warm-percent", kMaxPoolSize, warm_percent));
  }
  const std::vector<Outcome> best = best_of_each_state(sizing.choices);
  const TextTable table = outcome_table(best);
  const std::string verdict =
      fmt::format("The cheapest pool found to serve {}% warm: {}", warm_percent, flags_of(best.front().shape));
  if (!options.study.html_file.empty()) {
    HtmlReport report = study.report("Sizing a standby pool", table);
    report.add_heading(verdict);
    report.add_plot(cost_plot(study, sizing, powers));
    study.add_timeline(report, best.front().shape);
    write_file(options.study.html_file, report.page());
  }
  write_file("-", options.study.json ? outcomes_json(best, "choices")
                                     : fmt::format("{}\n{}\n\n{}", study.summary(), verdict, to_text(table)));
  return kExitSuccess;
}

}  // namespace

Command size_command() {
  const auto options = std::make_shared<Options>();
  Command command{"size",
                  "Find the cheapest pool for a history of demand, and the runners-up",
                  {{"--warm-percent", &options->warm_percent, "The share of scale-outs to serve warm", "P", true}}};
  options->study.add_to(command.arguments);
  command.run = [options] { return run(*options); };
  return command;
}

}  // namespace sluice::pools
