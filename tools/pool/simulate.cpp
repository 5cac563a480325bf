#include <memory>

#include "engine/pool_sizing/sizing.h"
#include "tools/pool/study_page.h"
#include "tools/pool/subcommands.h"
#include "tools/report/output_file.h"

namespace sluice::pools {
namespace {

std::vector<Outcome> simulate_each_state(const Study& study) {
  ProgressBar progress("Simulating");
  const double share = 1 / static_cast<double>(study.powers.size());
  std::vector<Outcome> outcomes;
  for (const Power power : study.powers) {
    PoolSpec pool = study.conditions.settings;
    pool.power = power;
    const double done = share * static_cast<double>(outcomes.size());
    outcomes.push_back(
        simulate_pool(study.demand, pool, study.conditions, nullptr, part_of(progress.callback(), done, done + share)));
  }
  return outcomes;
}

int run(const StudyOptions& options) {
  options.pool.require_size();
  const Study study(options);
  const std::vector<Outcome> outcomes = simulate_each_state(study);
  const TextTable table = study.table_of(outcomes);
  if (!options.html_file.empty()) {
    const PoolSpec first = with_shape(study.conditions.settings, outcomes.front().shape);
    HtmlReport report("A standby pool for " + study.name);
    add_table_and_conditions(report, study, table);
    report.add_heading("Over time, with " + text_of(study.flags_for(first)));
    add_timelines(report, study, {&first, 1});
    write_file(options.html_file, report.page());
  }
  write_file("-", options.json ? study.json_of(outcomes, "states") : study.summary() + "\n\n" + to_text(table));
  return kExitSuccess;
}

}  // namespace

Command simulate_command() {
  const auto options = std::make_shared<StudyOptions>();
  Command command{"simulate", "Replay a history of demand against a pool: warm share, waits and cost"};
  options->pool.add_size_to(command.arguments);
  options->add_to(command.arguments);
  command.run = [options] { return run(*options); };
  return command;
}

}  // namespace sluice::pools
