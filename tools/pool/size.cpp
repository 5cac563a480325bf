#include <fmt/format.h>

#include <cmath>
#include <memory>

#include "engine/pool_sizing/comparison.h"
#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "tools/pool/arguments.h"
#include "tools/pool/study_page.h"
#include "tools/pool/subcommands.h"
#include "tools/report/output_file.h"
#include "tools/report/shell_word.h"

namespace sluice::pools {
namespace {

struct Options {
  StudyOptions study;
  std::optional<double> warm_percent;
  std::optional<std::string> p95_wait;
  bool compare = false;
  std::optional<std::string> time_zone;
  std::optional<std::string> existing_pool;
};

// A bare number is seconds, as in the flags beside this one.
uint64_t p95_wait_ms_in(const std::string& text) {
  try {
    return parse_duration_ms(text.find_first_not_of("0123456789.") == std::string::npos ? text + 's' : text);
  } catch (const std::invalid_argument&) {
    throw std::runtime_error(fmt::format("--p95-wait {} is not a duration such as 45s or 2m", in_quotes(text)));
  }
}

Goal goal_of(const Options& options) {
  if (!options.warm_percent && !options.p95_wait) {
    throw std::runtime_error("say what the pool is to reach: --warm-percent P, --p95-wait DURATION, or both");
  }
  Goal goal(in_range("--warm-percent", options.warm_percent.value_or(0), 100));
  if (options.p95_wait) goal.p95_wait_ms = p95_wait_ms_in(*options.p95_wait);
  return goal;
}

// Follows "to serve".
std::string goal_text(const Options& options, const Goal& goal) {
  std::vector<std::string> parts;
  if (options.warm_percent) parts.push_back(fmt::format("{}% warm", goal.warm_percent));
  if (goal.p95_wait_ms) parts.push_back("95% within " + format_duration(*goal.p95_wait_ms));
  return fmt::format("{}", fmt::join(parts, " and "));
}

[[noreturn]] void refuse_goal(const Options& options, const Goal& goal) {
  throw std::runtime_error(fmt::format(
      "no pool of up to {} machines serves {}; {}", kMaxPoolSize, goal_text(options, goal),
      goal.p95_wait_ms ? "ask for less, or let the machines wait in a quicker state" : "lower --warm-percent"));
}

std::string command_for(const Options& options, const Study& study, const PoolSpec& pool) {
  PoolFlags flags = study.flags_for(pool);
  if (options.existing_pool) {
    flags.no_schedule = flags.schedules.empty();
    flags.no_dynamic = !flags.dynamic;
    return fmt::format("sluice pool scale {} {}", *options.existing_pool, text_of(flags));
  }
  std::string command = "sluice pool create my-pool " + text_of(flags);
  for (const std::string& zone : study.conditions.zones) command += " --zone " + shell_word(zone);
  return command;
}

Sizing search(const Goal& goal, const Study& study) {
  constexpr double kSearchShare = 0.75;
  ProgressBar progress("Trying pools");
  Sizing sizing =
      find_sizes(study.demand, goal, study.powers, study.conditions, part_of(progress.callback(), 0, kSearchShare));
  replay_choices(study.demand, study.conditions, sizing.choices, part_of(progress.callback(), kSearchShare, 1));
  return sizing;
}

int size_fixed_pool(const Options& options, const Goal& goal, const Study& study) {
  const Sizing sizing = search(goal, study);
  if (sizing.choices.empty()) refuse_goal(options, goal);
  const PoolSpec best = with_shape(study.conditions.settings, sizing.choices.front().shape);
  const TextTable table = study.table_of(sizing.choices);
  const std::string verdict =
      fmt::format("The cheapest pool found to serve {}: {}", goal_text(options, goal), text_of(study.flags_for(best)));
  const std::string command = command_for(options, study, best);
  if (!options.study.html_file.empty()) {
    HtmlReport report("Sizing a standby pool for " + study.name);
    report.add_heading(verdict);
    report.add_command(command);
    add_table_and_conditions(report, study, table);
    report.add_plot(cost_plot(study, sizing));
    report.add_heading("That pool over time");
    add_timelines(report, study, {&best, 1});
    write_file(options.study.html_file, report.page());
  }
  write_file("-", options.study.json
                      ? study.json_of(sizing.choices, "choices")
                      : fmt::format("{}\n\n  {}\n\n{}\n\n{}", verdict, command, study.summary(), to_text(table)));
  return kExitSuccess;
}

TextTable comparison_table(const Study& study, const Comparison& comparison) {
  TextTable table = study.table_of(comparison.outcomes);
  table.columns.insert(table.columns.begin(), {"pool"});
  table.columns.push_back({"of fixed", Align::right});
  const double fixed_cost = comparison.outcomes.front().cost;
  for (size_t at = 0; at < table.rows.size(); ++at) {
    std::vector<std::string>& row = table.rows[at];
    row.emplace(row.begin(), kCandidateNames[at]);
    row.push_back(fixed_cost == 0 ? "-" : fmt::format("{:.0f}%", 100 * comparison.outcomes[at].cost / fixed_cost));
  }
  return table;
}

std::string comparison_json(const Study& study, const Goal& goal, const Comparison& comparison,
                            std::span<const std::string> commands) {
  const auto write_pool = [&](JsonWriter& json, size_t at) {
    json.member("kind", kCandidateNames[at]);
    json.member("command", commands[at]);
    json.member("reachesGoal", goal.is_met_by(comparison.outcomes[at]));
    json.member("nearMiss", comparison.is_near_miss[at]);
    study.write_members(json, comparison.outcomes[at]);
  };
  const std::string object = json_object([&](JsonWriter& json) {
    write_pool(json, comparison.best);
    json.member("judgedFromSeconds", static_cast<double>(study.conditions.judged_from_ms) / 1000);
    json.begin_array("pools");
    for (size_t at = 0; at < commands.size(); ++at) {
      json.begin_object();
      write_pool(json, at);
      json.end_object();
    }
    json.end_array();
  });
  return object + '\n';
}

void choose_later_part(const Options& options, Study& study) {
  const uint64_t length_ms = study.demand.back().time_ms;
  uint64_t& judged_from_ms = study.conditions.judged_from_ms;
  if (options.study.judge_from) {
    if (judged_from_ms == 0) throw std::runtime_error("--judge-from leaves --compare nothing to fit the pools on");
  } else if (length_ms < kShortestComparedMs) {
    throw std::runtime_error(fmt::format("--compare needs {} of demand, and is best with weeks; {} covers {}",
                                         format_duration(kShortestComparedMs), study.name, format_duration(length_ms)));
  } else {
    judged_from_ms = start_of_later_part_ms(length_ms);
  }
}

int compare(const Options& options, const Goal& goal, Study& study) {
  const std::string time_zone = options.time_zone.value_or("UTC");
  if (!is_known(time_zone, study.conditions.time_zones)) {
    throw std::runtime_error(
        fmt::format("--time-zone {} is not known; give a name such as Europe/Berlin", in_quotes(time_zone)));
  }
  choose_later_part(options, study);
  const std::optional<Comparison> found = compare_pools(study.demand, goal, study.powers, time_zone, study.conditions,
                                                        ProgressBar("Comparing pools").callback());
  if (!found) refuse_goal(options, goal);
  const Comparison& comparison = *found;

  constexpr std::string_view kPhrases[] = {"the fixed pool", "the schedule", "the dynamic pool"};
  const std::string_view winner = kPhrases[comparison.best];
  const std::string verdict =
      goal.is_met_by(comparison.outcomes[comparison.best])
          ? fmt::format("The cheapest to serve {} in the later part is {}:", goal_text(options, goal), winner)
          : fmt::format("None serves {} in the later part. The closest is {}:", goal_text(options, goal), winner);
  std::string notes = "Each pool was fitted on the part that is left out.";
  if (comparison.pools[1].schedules.empty()) notes += " No hour of the week stood out, so the schedule is constant.";
  if (!study.has_dates) notes += " The file has no dates, so its time 0 counts as a Monday, 00:00 UTC; see --start.";
  if (study.has_dates && !options.time_zone) {
    notes += " The schedule is in UTC; if demand follows a local clock, name it with --time-zone.";
  }
  const auto near_miss_text = [&](size_t at) {
    const Outcome& outcome = comparison.outcomes[at];
    // Rounded down, so that a miss never reads as the goal.
    return fmt::format("A near miss is {}, which serves {:.1f}% warm for {:.0f}% of the cost of {}:", kPhrases[at],
                       std::floor(outcome.warm_percent() * 10) / 10,
                       100 * outcome.cost / comparison.outcomes[comparison.best].cost, winner);
  };
  std::vector<std::string> commands;
  commands.reserve(comparison.pools.size());
  for (const PoolSpec& pool : comparison.pools) commands.push_back(command_for(options, study, pool));
  const TextTable table = comparison_table(study, comparison);

  if (!options.study.html_file.empty()) {
    HtmlReport report("Three standby pools for " + study.name);
    report.add_heading(verdict);
    report.add_command(commands[comparison.best]);
    for (size_t at = 0; at < commands.size(); ++at) {
      if (!comparison.is_near_miss[at]) continue;
      report.add_paragraph(near_miss_text(at));
      report.add_command(commands[at]);
    }
    add_table_and_conditions(report, study, table);
    report.add_paragraph(notes);
    for (size_t at = 0; at < commands.size(); ++at) {
      report.add_paragraph(fmt::format("To apply {}:", kPhrases[at]));
      report.add_command(commands[at]);
    }
    report.add_heading("Over time");
    add_timelines(report, study, comparison.pools, kCandidateNames);
    write_file(options.study.html_file, report.page());
  }
  std::string text = fmt::format("{}\n\n  {}\n\n", verdict, commands[comparison.best]);
  for (size_t at = 0; at < commands.size(); ++at) {
    if (comparison.is_near_miss[at]) text += fmt::format("{}\n\n  {}\n\n", near_miss_text(at), commands[at]);
  }
  text += fmt::format("{}\n{}\n\n{}", study.summary(), notes, to_text(table));
  for (size_t at = 0; at < commands.size(); ++at)
    text += fmt::format("\n{}:\n  {}\n", kCandidateNames[at], commands[at]);
  write_file("-", options.study.json ? comparison_json(study, goal, comparison, commands) : text);
  return kExitSuccess;
}

int run(const Options& options) {
  const Goal goal = goal_of(options);
  if (!options.compare && (options.time_zone || options.study.judge_from)) {
    throw std::runtime_error("--time-zone and --judge-from need --compare");
  }
  if (options.existing_pool) require_valid(PoolSpec{.id = {.name = *options.existing_pool}});
  Study study(options.study);
  return options.compare ? compare(options, goal, study) : size_fixed_pool(options, goal, study);
}

}  // namespace

Command size_command() {
  const auto options = std::make_shared<Options>();
  Command command{
      "size",
      "Find the cheapest pool for a history of demand, and the command that makes it",
      {{"--warm-percent", &options->warm_percent, "The share of scale-outs to serve warm", "P"},
       {"--p95-wait", &options->p95_wait, "The longest that 95% of scale-outs may wait, such as 45s", "DURATION"},
       {"--compare", &options->compare,
        "Fit a fixed pool, a schedule and a dynamic pool, and judge them on later demand"},
       {"--time-zone", &options->time_zone, "Of the schedule that --compare proposes (default: UTC)", "ZONE"},
       {"--for-pool", &options->existing_pool,
        "Print the command that changes this pool, and not one that makes a pool", "NAME"}}};
  options->study.add_to(command.arguments);
  command.run = [options] { return run(*options); };
  return command;
}

}  // namespace sluice::pools
