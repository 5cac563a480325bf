#include "tools/pool/study.h"

#include <fmt/format.h>

#include <filesystem>

#include "io/formats/output_file.h"
#include "io/formats/text.h"
#include "io/formats/time_text.h"
#include "io/pools/demand_file.h"
#include "tools/pool/arguments.h"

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

std::string json_members(const Outcome& outcome) {
  return fmt::format(R"("powerState":"{}","max":{},"min":{},"warm":{},"cold":{},"warmPercent":{:.12g},)"
                     R"("waitSeconds":{{"median":{},"p95":{},"worst":{}}},"idleMachineHours":{:.12g},"cost":{:.12g})",
                     name_of(outcome.shape.power), outcome.shape.max_ready, outcome.shape.min_ready, outcome.warm,
                     outcome.cold, outcome.warm_percent(), seconds_of(outcome.median_wait_ms),
                     seconds_of(outcome.p95_wait_ms), seconds_of(outcome.worst_wait_ms), outcome.idle_machine_hours,
                     outcome.cost);
}

}  // namespace

StudyOptions::StudyOptions() {
  for (size_t at = 0; at < seconds.size(); ++at)
    seconds[at] = seconds_of(Conditions{}.durations.*kDurationFlags[at].ms);
}

void StudyOptions::add_to(std::vector<Argument>& arguments) {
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

// A plot each, since a pool of five would vanish beneath a demand of hundreds.
void Study::add_timeline(HtmlReport& report, const PoolShape& shape) const {
  std::vector<Moment> timeline;
  std::ignore = simulate(demand, shape, conditions, &timeline);
  const auto add_plot = [&](const char* title, const char* unit, uint64_t Moment::*count) {
    Plot plot{title, Plot::Axis::elapsed_seconds, "time since the start", unit, {{.name = unit, .steps = true}}};
    for (const Moment& moment : timeline) {
      plot.series[0].points.push_back({seconds_of(moment.time_ms), static_cast<double>(moment.*count)});
    }
    report.add_plot(plot);
  };
  report.add_heading("Over time, with " + flags_of(shape));
  add_plot("Demand", "instances", &Moment::instances);
  add_plot("Pool size", "ready machines", &Moment::ready);
  add_plot("Cold starts", "total so far", &Moment::cold);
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
  std::vector<std::string> objects;
  for (const Outcome& outcome : outcomes) objects.push_back('{' + json_members(outcome) + '}');
  return fmt::format("{{{},\"{}\":[{}]}}\n", json_members(outcomes.front()), array_name, fmt::join(objects, ","));
}

}  // namespace sluice::pools
