#include <memory>

#include "tools/pool/arguments.h"
#include "tools/pool/study.h"
#include "tools/pool/subcommands.h"
#include "tools/report/output_file.h"

namespace sluice::pools {
namespace {

struct Options {
  StudyOptions study;
};

int run(Options& options) {
  options.study.pool.require_size();
  const Study study(options.study);
  const PoolSpec& pool = study.conditions.settings;
  std::vector<Outcome> outcomes;
  for (const Power power : kEveryPower) {
    if (options.study.pool.power_state && power != pool.power) continue;
    outcomes.push_back(study.run({pool.max_ready, pool.min_ready, power}));
  }
  const TextTable table = outcome_table(outcomes);
  if (!options.study.html_file.empty()) {
    HtmlReport report = study.report("A standby pool", table);
    study.add_timeline(report, outcomes.front().shape);
    write_file(options.study.html_file, report.page());
  }
  write_file("-", options.study.json ? outcomes_json(outcomes, "states") : study.summary() + "\n\n" + to_text(table));
  return kExitSuccess;
}

}  // namespace

Command simulate_command() {
  const auto options = std::make_shared<Options>();
  Command command{"simulate", "Replay a history of demand against a pool: warm share, waits and cost"};
  options->study.pool.add_size_to(command.arguments);
  options->study.add_to(command.arguments);
  command.run = [options] { return run(*options); };
  return command;
}

}  // namespace sluice::pools
