#include "tools/pool/study.h"

#include <fmt/format.h>

#include <filesystem>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/pools/time_zones.h"
#include "tools/input/demand_file.h"
#include "tools/input/parse_time.h"
#include "tools/pool/arguments.h"
#include "tools/report/format_time.h"
#include "tools/report/output_file.h"
#include "tools/report/shell_word.h"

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
    {"--probe-seconds", &Durations::probe_ms, "How long a probe takes"},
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

uint64_t start_ms_in(const std::string& text) {
  try {
    const auto start_ms = static_cast<uint64_t>(parse_time_ns(text) / 1'000'000);
    if (start_ms >= kEarliestDateMs) return start_ms;
  } catch (const std::invalid_argument& fault) {
    throw std::runtime_error(std::string("--start: ") + fault.what());
  }
  throw std::runtime_error("--start must be a date after 1973, such as 2026-03-02T08:00+01:00");
}

// The headings and cells that say what the incidents did.
std::vector<std::pair<const char*, std::string>> effect_cells(const Incidents& incidents,
                                                              const IncidentEffects& effects) {
  std::vector<std::pair<const char*, std::string>> cells;
  if (incidents.any()) cells.emplace_back("failed orders", with_commas(effects.failed_orders));
  if (incidents.death_every_ms != 0) cells.emplace_back("dead handed out", with_commas(effects.dead_handed_out));
  if (incidents.model_change) {
    const char* const otherwise = incidents.model_change->taken_back_ms ? "failed" : "unfinished";
    cells.emplace_back("rollout", effects.rollout_ms ? format_duration(*effects.rollout_ms) : otherwise);
    cells.emplace_back("least ready", with_commas(effects.least_ready_in_rollout));
  }
  return cells;
}

// Each appends a flag, once for each of its values. PoolFlags has no flag with a default.
void append_flag(std::string& text, const std::string& name, const bool* is_set) {
  if (*is_set) text += ' ' + name;
}
template <class Value>
void append_flag(std::string& text, const std::string& name, const std::optional<Value>* value) {
  if (*value) text += fmt::format(" {} {}", name, shell_word(fmt::format("{}", **value)));
}
void append_flag(std::string& text, const std::string& name, const std::vector<std::string>* values) {
  for (const std::string& value : *values) text += fmt::format(" {} {}", name, shell_word(value));
}
void append_flag(std::string&, const std::string& name, const void*) {
  throw std::logic_error(name + " must be a bool, an optional or a list of strings");
}

}  // namespace

StudyOptions::StudyOptions() {
  for (size_t at = 0; at < seconds.size(); ++at)
    seconds[at] = seconds_of(Conditions{}.durations.*kDurationFlags[at].ms);
}

void StudyOptions::add_to(std::vector<Argument>& arguments) {
  pool.add_behaviour_to(arguments);
  arguments.push_back(
      {"DEMAND", &demand_file, "CSV or JSON of time,instances, or of start,end for each job", "FILE", true});
  reading.add_to(arguments);
  arguments.push_back({"--zone", &zones, "Spread the machines over this zone too", "ZONE"});
  incidents.add_to(arguments);
  arguments.push_back({"--start", &start, "The date of the earliest row, if the file has none", "DATE"});
  arguments.push_back({"--judge-from", &judge_from, "Leave what comes before this time out of the figures", "TIME"});
  for (size_t at = 0; at < seconds.size(); ++at) {
    arguments.push_back({kDurationFlags[at].name, &seconds[at], kDurationFlags[at].help, "N"});
  }
  for (const PriceFlag& flag : kPriceFlags) arguments.push_back({flag.name, &(prices.*flag.price), flag.help, "PRICE"});
  arguments.push_back({"--html", &html_file, "Write a page with plots too", "FILE"});
  arguments.push_back({"--json", &json, "Print JSON"});
}

Study::Study(const StudyOptions& options)
    : name(std::filesystem::path(options.demand_file).filename()), flags(options.pool) {
  for (size_t at = 0; at < options.seconds.size(); ++at) {
    conditions.durations.*kDurationFlags[at].ms = seconds_as_ms(kDurationFlags[at].name, options.seconds[at]);
  }
  for (const PriceFlag& flag : kPriceFlags) {
    conditions.prices.*flag.price = in_range(flag.name, options.prices.*flag.price, kHighestPrice);
  }
  conditions.settings = options.pool.pool_spec();
  conditions.zones = options.zones;
  conditions.time_zones = system_time_zones;
  powers = {Power::running, Power::deallocated, Power::hibernated};
  if (flags.power_state || flags.mix) powers = {conditions.settings.power};
  if (!options.html_file.empty()) require_different_files(options.demand_file, options.html_file);

  LineReader lines(options.demand_file);
  DemandTrace trace = read_demand_trace(lines, options.reading.options());
  file_notes = std::move(trace.notes);
  print_notes(file_notes);
  demand = std::move(trace.steps);
  const uint64_t first_ms = options.start ? start_ms_in(*options.start) : trace.first_ms;
  has_dates = first_ms >= kEarliestDateMs;
  conditions.start_unix_ms = first_ms + (has_dates ? 0 : kUndatedStartMs);
  const TraceClock clock{conditions.start_unix_ms, demand.back().time_ms};
  conditions.incidents = options.incidents.incidents(options.zones, clock);
  if (options.judge_from) conditions.judged_from_ms = clock.time_within_ms("--judge-from", *options.judge_from);
}

std::string Study::summary() const {
  const auto [least, most] = std::minmax_element(
      demand.begin(), demand.end(), [](const DemandStep& a, const DemandStep& b) { return a.instances < b.instances; });
  std::string text = fmt::format("Over {}, demand is between {} and {} instances, and {} are added.",
                                 format_duration(demand.back().time_ms), with_commas(least->instances),
                                 with_commas(most->instances), with_commas(scale_outs_in(demand)));
  if (const uint64_t from_ms = conditions.judged_from_ms; from_ms != 0) {
    const auto from_unix_ns = static_cast<int64_t>(conditions.start_unix_ms + from_ms) * 1'000'000;
    text += fmt::format(" The figures leave out the first {}{}.", format_duration(from_ms),
                        has_dates ? ", up to " + format_time(from_unix_ns) : "");
  }
  return text;
}

std::string_view Study::state_name(Power power) const {
  return conditions.settings.is_mixed() ? "Mix" : kPowerNames[static_cast<size_t>(power)];
}

TextTable Study::table_of(std::span<const Outcome> outcomes) const {
  TextTable table{{{"state"}}};
  for (const char* heading :
       {"max", "min", "warm", "cold", "warm share", "median wait", "95th", "worst", "idle hours", "cost"}) {
    table.columns.push_back({heading, Align::right});
  }
  for (const auto& cell : effect_cells(conditions.incidents, {})) table.columns.push_back({cell.first, Align::right});
  for (const Outcome& outcome : outcomes) {
    // Rounded down, so that 100% means every one.
    const uint64_t total = outcome.warm + outcome.cold;
    const uint64_t permille = total == 0 ? 1000 : outcome.warm * 1000 / total;
    table.rows.push_back({std::string(state_name(outcome.shape.power)), with_commas(outcome.shape.max_ready),
                          with_commas(outcome.shape.min_ready), with_commas(outcome.warm), with_commas(outcome.cold),
                          fmt::format("{}.{}%", permille / 10, permille % 10), format_duration(outcome.median_wait_ms),
                          format_duration(outcome.p95_wait_ms), format_duration(outcome.worst_wait_ms),
                          fmt::format("{:.1f}", outcome.idle_machine_hours), fmt::format("{:.2f}", outcome.cost)});
    for (const auto& cell : effect_cells(conditions.incidents, outcome.effects))
      table.rows.back().push_back(cell.second);
  }
  return table;
}

void Study::write_members(JsonWriter& json, const Outcome& outcome) const {
  constexpr int kDigits = 12;
  json.member("powerState", state_name(outcome.shape.power));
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
  if (!conditions.incidents.any()) return;
  const IncidentEffects& effects = outcome.effects;
  json.member("failedOrders", effects.failed_orders);
  json.member("deadHandedOut", effects.dead_handed_out);
  if (!conditions.incidents.model_change) return;
  json.begin_object("rollout");
  json.member("finished", effects.rollout_ms.has_value());
  if (effects.rollout_ms) json.member("seconds", seconds_of(*effects.rollout_ms));
  json.member("leastReady", effects.least_ready_in_rollout);
  json.end_object();
}

std::string Study::json_of(std::span<const Outcome> outcomes, std::string_view array_name) const {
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

PoolFlags Study::flags_for(const PoolSpec& pool) const {
  PoolFlags result = flags;
  result.keep.reset();
  result.max = pool.max_ready;
  result.min = pool.min_ready;
  result.schedules.clear();
  for (const Schedule& schedule : parse_schedules(pool.schedules)) result.schedules.push_back(text_of(schedule));
  result.dynamic = pool.dynamic;
  if (pool.dynamic) result.warm_percent = pool.warm_percent;
  if (!pool.is_mixed()) result.power_state = state_name(pool.power);
  return result;
}

std::string text_of(PoolFlags flags) {
  std::vector<Argument> arguments;
  flags.add_size_to(arguments);
  flags.add_behaviour_to(arguments);
  std::string text;
  for (const Argument& argument : arguments) {
    std::visit([&](const auto* target) { append_flag(text, argument.name, target); }, argument.target);
  }
  return text.erase(0, 1);
}

}  // namespace sluice::pools
