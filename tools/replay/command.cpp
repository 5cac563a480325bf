#include <fmt/format.h>

#include <filesystem>
#include <set>

#include "io/base/text.h"
#include "io/config/config_file.h"
#include "tables/azure/resource_manager.h"
#include "tools/commands.h"
#include "tools/config_warnings.h"
#include "tools/input/request_log.h"
#include "tools/input/tenant_file.h"
#include "tools/read_flags.h"
#include "tools/replay/decision_rows.h"
#include "tools/replay/logged_keys.h"
#include "tools/replay/summary.h"
#include "tools/report/output_file.h"
#include "tools/report/progress.h"

namespace sluice {
namespace {

struct ReplayOptions {
  std::vector<std::string> logs;
  ReadFlags reading;
  std::string config;
  std::string region;
  std::string host;
  std::string tenants;
  std::string decisions;
  std::string html;
  std::string by;
  bool arm_limits = false;
  bool json = false;

  // --decisions takes the summary's place, unless a flag asks for a summary and standard output is free for it.
  [[nodiscard]] bool prints_summary() const {
    return decisions != "-" && html != "-" && (decisions.empty() || json || !by.empty());
  }
  [[nodiscard]] bool prints_text() const { return prints_summary() && !json; }
};

void check_options(const ReplayOptions& options) {
  if (!options.html.empty() && options.html == options.decisions) {
    throw std::runtime_error("--decisions and --html name the same file; give each its own");
  }
  if (!options.prints_summary() && (options.json || (!options.by.empty() && options.html.empty()))) {
    throw std::runtime_error(fmt::format("{} and {} - both write to standard output; give the latter a file",
                                         options.json ? "--json" : "--by",
                                         options.html == "-" ? "--html" : "--decisions"));
  }
  for (const std::string& output : {options.decisions, options.html}) {
    for (const std::string& log : options.logs) require_different_files(log, output);
    require_different_files(options.config, output);
    require_different_files(options.tenants, output);
  }
  std::set<std::filesystem::path> seen;
  for (const std::string& log : options.logs) {
    if (seen.insert(std::filesystem::absolute(log).lexically_normal()).second) continue;
    throw std::runtime_error(printable(name_of_input(log)) + " is named twice, so its requests would count twice");
  }
  if (std::ranges::count(options.logs, "-") > 0 && options.tenants == "-") {
    throw std::runtime_error("only one of the log and --tenants can be standard input; give the other as a file");
  }
}

void set_tenants(const std::string& path, Replay& replay) {
  LineReader lines(path);
  const Naming naming = naming_of(replay.rules());
  const TenantFile file = read_tenant_file(lines, replay.plan_names(), {&naming, 1});
  for (const std::string& warning : file.warnings)
    fmt::print(stderr, "sluice: warning: {}: {}\n", printable(lines.name()), warning);
  for (const TenantEdit& edit : file.edits) replay.set_tenant(edit.name, edit.applied_to({}));
  for (const std::string& column : file.ignored_columns) {
    fmt::print(stderr, "sluice: the column {} of {} is ignored\n", in_quotes(column), printable(lines.name()));
  }
}

// Empty if there is none.
std::string first_error_text(const Replay& replay, const ReplayOptions& options) {
  const auto& [cause, file_name, line] = replay.first_error();
  if (cause.empty()) return {};
  return fmt::format("line {}{}: {}", line, options.logs.size() > 1 ? " of " + file_name : "", cause);
}

std::string title_of(const std::vector<std::string>& logs) {
  const std::string first = name_of_input(logs.front());
  if (logs.size() <= 2) return logs.size() == 1 ? first : first + " and " + name_of_input(logs.back());
  return fmt::format("{} and {} other files", first, with_commas(logs.size() - 1));
}

int exit_status_of(const Findings& findings, const ReplayOptions& options) {
  const std::string error = printable(findings.first_error);
  if (findings.replay.judged_any() || findings.replay.requests().empty()) {
    if (!error.empty()) fmt::print(stderr, "sluice: some requests got no verdict; the first is at {}\n", error);
    return kExitSuccess;
  }
  const std::string nothing = "no request could be judged: ";
  if (!error.empty()) throw std::runtime_error(nothing + "the first error is at " + error);
  if (!options.config.empty()) {
    throw std::runtime_error(nothing + "no route of " + printable(options.config) + " fits this log");
  }
  if (!options.prints_text()) {
    throw std::runtime_error(nothing + "no route of the Azure catalogue fits this log; name your own with --config");
  }
  // A first try with no configuration is not a fault of the log, so the advice is part of the summary.
  fmt::print("\nNo route fits this log; name your own with --config.\n");
  return kExitError;
}

int run_replay(const ReplayOptions& options) {
  check_options(options);
  ConfigFile file = load_config(options.config);
  print_config_warnings(file.warnings);
  if (!options.region.empty()) file.configuration.limits.region = options.region;
  if (options.arm_limits) add_arm_policies(file.configuration.limits);
  Replay replay(file.configuration, options.arm_limits);
  if (!options.tenants.empty()) set_tenants(options.tenants, replay);
  LoggedKeys keys(file.configuration, replay.rules().routes, options.host);

  RequestLog log(options.logs, options.reading.options());
  std::optional<DecisionRows> decisions;
  if (!options.decisions.empty()) decisions.emplace();
  const bool has_page = !options.html.empty();
  Origins origins;
  UnmatchedPaths unmatched;
  for (Progress progress("Reading", log.total_bytes()); const auto request = log.next();) {
    const RequestToRoute routed = keys.request_of(*request);
    const RouteMatch match = replay.add(routed, *request);
    const ReplayedRequest::Outcome outcome = replay.requests().back().outcome;
    if (has_page || !options.by.empty()) {
      outcome == ReplayedRequest::Outcome::judged ? origins.add_judged(routed, match, request->caller, replay.rules())
                                                  : origins.add_other();
    }
    if (outcome == ReplayedRequest::Outcome::unmatched && (has_page || !replay.judged_any())) unmatched.add(routed);
    if (decisions) decisions->add(*request);
    progress.update(log.total_bytes() > 0 ? log.bytes_read() : replay.requests().size());
  }
  replay.decide();

  Findings findings{replay, add_up(replay), unmatched, log.unused_rows(), first_error_text(replay, options)};
  if (!options.by.empty()) {
    const auto by = static_cast<RankedBy>(std::ranges::find(kRankedByNames, options.by) - std::begin(kRankedByNames));
    findings.spending = spending_in(replay, origins, by);
  }
  if (has_page) write_file(options.html, summary_page(findings, origins, title_of(options.logs)));
  if (decisions) decisions->write(options.decisions, replay);
  if (options.json) write_file("-", summary_json(findings));
  if (options.prints_text()) {
    write_file("-", summary_text(findings));
  } else {
    print_notes(findings.unused.sentences("requests"));
    if (options.json || decisions) fmt::print(stderr, "{}", unmatched_text(findings));
  }
  if (keys.missed_a_host()) {
    fmt::print(stderr,
               "sluice: some requests name no host, so no route with hosts fits them; name theirs with --host\n");
  }
  return exit_status_of(findings, options);
}

}  // namespace

Command replay_command() {
  const auto options = std::make_shared<ReplayOptions>();
  Command command{
      "replay",
      "Run a request log through the limits, and say what would be throttled",
      {{"FILE", &options->logs, "Logs of any known format, also in gzip; - is standard input", "", true},
       {"--config", &options->config, "Policies and routes; without it, the Azure catalogue", "FILE"},
       {"--region", &options->region, "The region of requests that name none", "R"},
       {"--host", &options->host, "The host of requests that name none, for routes with hosts", "HOST"},
       {"--tenants", &options->tenants, "Tenants' plans and blocks, as `sluice tenant import` reads them", "FILE"},
       {"--arm-limits", &options->arm_limits, "Put Azure Resource Manager's limits in front, for every provider"},
       {.name = "--by",
        .target = &options->by,
        .help = "Rank by tokens spent, and say what callers can change",
        .value_name = "WHAT",
        .choices = {std::begin(kRankedByNames), std::end(kRankedByNames)}},
       {"--json", &options->json, "Print the summary as one JSON object"},
       {"--decisions", &options->decisions, "Write a CSV row per request instead of the summary", "FILE|-"},
       {"--html", &options->html, "Also write the summary as a page, with plots", "FILE"}},
      [options] { return run_replay(*options); }};
  options->reading.add_to(command.arguments);
  return command;
}

}  // namespace sluice
