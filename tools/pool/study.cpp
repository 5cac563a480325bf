#include "tools/pool/study.h"

#include <fmt/format.h>

#include <filesystem>

#include "io/base/duration_text.h"
#include "io/base/json_writer.h"
#include "io/base/text.h"
#include "tools/input/demand_file.h"
#include "tools/pool/arguments.h"
#include "tools/report/output_file.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kHighestPrice = 1'000'000'000;

struct DurationFlag {
  const char* name;
  uint64_t Durations::*ms;
  const char* help;
};
constexpr DurationFlag kDurationFlags[] = {
    {"--provision-seconds", &Durations::create_ms, "How long a new machine takes"},
    {"--start-seconds", &Durations::start_ms, "How long a Deallocated machine takes to run"},
    {"--resume-seconds", &Durations::resume_ms, "How long a Hibernated machine takes to run"},
    {"--stop-seconds", &Durations::stop_ms, "How long it takes to deallocate or hibernate one"},
};

struct PriceFlag {
  const char* name;
  double Prices::*price;
  const char* help;
};
constexpr PriceFlag kPriceFlags[] = {
    {"--compute-price", &Prices::compute, "Per hour, of a pooled machine that runs"},
    {"--storage-price", &Prices::storage, "Per hour, of every pooled machine's disk"},
    {"--network-price", &Prices::network, "Per hour, of every pooled machine's address"},
};

double seconds_of(uint64_t duration_ms) { return static_cast<double>(duration_ms) / 1000; }
std::string_view name_of(Power power) { return kPowerNames[static_cast<size_t>(power)]; }

void write_members(JsonWriter& json, const Outcome& outcome) {
  constexpr int kDigits = 12;
  json.member("powerState", name_of(outcome.shape.power));
  json.member("max", outcome.shape.max_ready);
  json.member("min", outcome.shape.min_ready);
  json.member("warm", outcome.warm);
  json.member("cold", outcome.cold);
  json.member("warmPercent", JsonSignificant{outcome.warm_percent(), kDigits});
  json.begin_object("waitSeconds");
  json.member("median", seconds_of(outcome.median_wait_ms));
  json.member("p95", seconds_of(outcome.p95_wait_ms));
  json.member("worst", seconds_of(outcome.worst_wait_ms));
  json.end_object();
  json.member("idleMachineHours", JsonSignificant{outcome.idle_machine_hours, kDigits});
  json.member("cost", JsonSignificant{outcome.cost, kDigits});
}

}  // namespace

StudyOptions::StudyOptions() {
  for (size_t at = 0; at < seconds.size(); ++at)
    seconds[at] = seconds_of(Conditions{}.durations.*kDurationFlags[at].ms);
}

void StudyOptions::add_to(std::vector<Argument>& arguments) {
  pool.add_behaviour_to(arguments);
  arguments.push_back({"DEMAND", &demand_file, "CSV of time,instances, or of start,end for each job", "FILE", true});
  for (size_t at = 0; at < seconds.size(); ++at) {
    arguments.push_back({kDurationFlags[at].name, &seconds[at], kDurationFlags[at].help, "N"});
  }
  for (const PriceFlag& flag : kPriceFlags) arguments.push_back({flag.name, &(prices.*flag.price), flag.help, "PRICE"});
  arguments.push_back({"--html", &html_file, "Write a page with plots too", "FILE"});
  arguments.push_back({"--json", &json, "Print JSON"});
}

Study::Study(const StudyOptions& options) : name(std::filesystem::path(options.demand_file).filename()) {
  for (size_t at = 0; at < options.seconds.size(); ++at) {
    conditions.durations.*kDurationFlags[at].ms = seconds_as_ms(kDurationFlags[at].name, options.seconds[at]);
  }
  for (const PriceFlag& flag : kPriceFlags) {
    conditions.prices.*flag.price = in_range(flag.name, options.prices.*flag.price, kHighestPrice);
  }
  conditions.settings = options.pool.pool_spec();
  if (!options.html_file.empty()) require_different_files(options.demand_file, options.html_file);
  LineReader lines(options.demand_file);
  demand = read_demand(lines);
}

std::string Study::summary() const {
  uint64_t least = UINT64_MAX;
  uint64_t most = 0;
  uint64_t scale_outs = 0;
  for (size_t at = 0; at < demand.size(); ++at) {
    const uint64_t instances = demand[at].instances;
    least = std::min(least, instances);
    most = std::max(most, instances);
    if (at > 0) scale_outs += instances - std::min(instances, demand[at - 1].instances);
  }
  return fmt::format("Over {}, demand is between {} and {} instances, and {} are added.",
                     format_duration(demand.back().time_ms), with_commas(least), with_commas(most),
                     with_commas(scale_outs));
}

HtmlReport Study::report(const std::string& title, const TextTable& table) const {
  const Durations& durations = conditions.durations;
  HtmlReport page(title + " for " + name);
  page.add_paragraph(summary());
  page.add_table(table);
  page.add_paragraph(fmt::format(
      "A machine takes {} to create, {} to start, {} to resume and {} to stop. An hour costs {} for compute, {} for "
      "storage and {} for network. Idle hours and cost are those of the pooled machines alone.",
      format_duration(durations.create_ms), format_duration(durations.start_ms), format_duration(durations.resume_ms),
      format_duration(durations.stop_ms), conditions.prices.compute, conditions.prices.storage,
      conditions.prices.network));
  return page;
}

// Each quantity gets its own plot, since a pool of five would be invisible on the scale of a demand of hundreds.
void Study::add_timeline(HtmlReport& report, const PoolShape& shape) const {
  std::vector<TimelinePoint> timeline;
  std::ignore = simulate(demand, shape, conditions, &timeline);
  const auto add_plot = [&](const char* title, const char* unit, uint64_t TimelinePoint::*count) {
    Plot plot{title, Plot::Axis::elapsed_seconds, "time since the start", unit, {{.name = unit, .steps = true}}};
    for (const TimelinePoint& point : timeline) {
      plot.series[0].points.push_back({seconds_of(point.time_ms), static_cast<double>(point.*count)});
    }
    report.add_plot(plot);
  };
  report.add_heading("Over time, with " + flags_of(shape));
  add_plot("Demand", "instances", &TimelinePoint::instances);
  add_plot("Pool size", "ready machines", &TimelinePoint::ready);
  add_plot("Cold starts", "total so far", &TimelinePoint::cold);
}

std::string flags_of(const PoolShape& shape) {
  return fmt::format("--max {} --min {} --power-state {}", shape.max_ready, shape.min_ready, name_of(shape.power));
}

TextTable outcome_table(std::span<const Outcome> outcomes) {
  TextTable table{{{"state"}}};
  for (const char* heading :
       {"max", "min", "warm", "cold", "warm share", "median wait", "95th", "worst", "idle hours", "cost"}) {
    table.columns.push_back({heading, Align::right});
  }
  for (const Outcome& outcome : outcomes) {
    // Rounded down, so that 100% means every one.
    const uint64_t total = outcome.warm + outcome.cold;
    const uint64_t permille = total == 0 ? 1000 : outcome.warm * 1000 / total;
    table.rows.push_back({std::string(name_of(outcome.shape.power)), with_commas(outcome.shape.max_ready),
                          with_commas(outcome.shape.min_ready), with_commas(outcome.warm), with_commas(outcome.cold),
                          fmt::format("{}.{}%", permille / 10, permille % 10), format_duration(outcome.median_wait_ms),
                          format_duration(outcome.p95_wait_ms), format_duration(outcome.worst_wait_ms),
                          fmt::format("{:.1f}", outcome.idle_machine_hours), fmt::format("{:.2f}", outcome.cost)});
  }
  return table;
}

std::string outcomes_json(std::span<const Outcome> outcomes, std::string_view array_name) {
  const std::string object = json_object([&](JsonWriter& json) {
    write_members(json, outcomes.front());
    json.begin_array(array_name);
    for (const Outcome& outcome : outcomes) {
      json.begin_object();
      write_members(json, outcome);
      json.end_object();
    }
    json.end_array();
  });
  return object + '\n';
}

}  // namespace sluice::pools
