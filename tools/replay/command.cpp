#include <fmt/format.h>

#include "io/base/text.h"
#include "io/config/config_file.h"
#include "tables/azure/resource_manager.h"
#include "tools/commands.h"
#include "tools/config_warnings.h"
#include "tools/input/masked_url.h"
#include "tools/input/tenant_file.h"
#include "tools/replay/logged_identity.h"
#include "tools/replay/logged_keys.h"
#include "tools/replay/report.h"
#include "tools/report/csv_cell.h"
#include "tools/report/output_file.h"
#include "tools/report/progress.h"

namespace sluice {
namespace {

struct ReplayOptions {
  std::string log;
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
};

// The cells that a row of decisions repeats from the log.
std::string copied_cells(const LoggedRequest& request) {
  const std::string method = masked_url(request.method);  // a web server logs whatever came first in the request
  const std::string url = masked_url(request.url);
  std::string cells;
  cells.reserve(request.time.size() + method.size() + url.size() + 3);
  for (const std::string_view text : {request.time, std::string_view(method), std::string_view(url)}) {
    append_csv_cell(cells, text);
    cells += ',';
  }
  return cells;
}

void append_decision(std::string& row, const Replay& replay, const ReplayedRequest& request) {
  using enum ReplayedRequest::Outcome;
  if (request.outcome != judged) {
    row += request.outcome == unmatched ? "unmatched,,,,\n"
           : request.outcome == free    ? "admitted,,,,0\n"
                                        : "error,,,,\n";
    return;
  }
  const PolicyEntry& policy = replay.policy_of(replay.checks_of(request)[request.shown_check]);
  const Verdict verdict = replay.in_shadow(policy) ? Verdict::admitted : request.verdict;
  row += name_of(verdict);
  row += ',';
  append_csv_cell(row, policy.name);
  const bool is_for_good = verdict == Verdict::too_costly || verdict == Verdict::blocked;
  const int64_t wait_ms = verdict == Verdict::admitted ? 0 : static_cast<int64_t>(request.retry_after_ms);
  for (const int64_t number : {request.resource_left, request.subscription_left, is_for_good ? -1 : wait_ms}) {
    row += ',';
    if (number >= 0) row += fmt::format_int(number).c_str();
  }
  row += '\n';
}

void write_decisions(const std::string& path, const Replay& replay, const std::deque<std::string>& row_starts) {
  constexpr size_t kBlockBytes = 1 << 16;
  OutputFile file(path);
  std::string block = "time,method,url,verdict,policy,resource_remaining,subscription_remaining,retry_after_ms\n";
  for (size_t at = 0; at < row_starts.size(); ++at) {
    block += row_starts[at];
    append_decision(block, replay, replay.requests()[at]);
    if (block.size() < kBlockBytes) continue;
    file.write(block);
    block.clear();
  }
  file.write(block);
  file.flush();
}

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
    require_different_files(options.log, output);
    require_different_files(options.config, output);
    require_different_files(options.tenants, output);
  }
  if (options.log == "-" && options.tenants == "-") {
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

std::string why_nothing_was_judged(const Replay& replay, const std::string& config_path) {
  if (!replay.first_error().empty()) return "the first error is at " + printable(replay.first_error());
  if (config_path.empty()) return "no route of the Azure catalogue fits this log; name your own with --config";
  return "no route of " + printable(config_path) + " fits this log";
}

int run_replay(const ReplayOptions& options) {
  check_options(options);
  ConfigFile file = load_config(options.config);
  print_config_warnings(file.warnings);
  if (!options.region.empty()) file.configuration.limits.region = options.region;
  if (options.arm_limits) add_arm_policies(file.configuration.limits);
  Replay replay(file.configuration, options.arm_limits);
  if (!options.tenants.empty()) set_tenants(options.tenants, replay);
  LoggedKeys keys(file.configuration, options.host);

  LineReader lines(options.log);
  RequestLog log(lines);
  const LoggedIdentity identity(log.table());
  std::deque<std::string> row_starts;
  Origins origins;
  for (Progress progress("Reading", lines.total_bytes()); const auto request = log.next();) {
    const RequestToRoute routed = keys.request_of(*request, log.table());
    const RouteMatch match = replay.add(routed, request->time_ns, request->region, identity.principal(), request->line);
    if (!options.by.empty()) {
      replay.requests().back().outcome == ReplayedRequest::Outcome::judged
          ? origins.add_judged(routed, match, identity.caller_of(*request), replay.rules())
          : origins.add_other();
    }
    if (!options.decisions.empty()) row_starts.push_back(copied_cells(*request));
    progress.update(lines.total_bytes() > 0 ? lines.bytes_read() : lines.line_number());
  }
  replay.decide();

  std::unique_ptr<const Spending> spending;
  if (!options.by.empty()) {
    const auto by = static_cast<RankedBy>(std::ranges::find(kRankedByNames, options.by) - std::begin(kRankedByNames));
    spending = std::make_unique<Spending>(spending_in(replay, origins, by));
  }
  const bool prints_text = options.prints_summary() && !options.json;
  if (!options.html.empty()) write_file(options.html, summary_html(replay, spending.get(), lines.name()));
  if (!options.decisions.empty()) write_decisions(options.decisions, replay, row_starts);
  if (options.json) write_file("-", summary_json(replay, spending.get()));
  if (prints_text) {
    write_file("-", summary_text(replay, spending.get()));
  } else if (options.json || !options.decisions.empty()) {
    fmt::print(stderr, "{}", unmatched_text(replay));
  }
  if (keys.missed_a_host()) {
    fmt::print(stderr,
               "sluice: some requests name no host, so no route with hosts fits them; name theirs with --host\n");
  }
  if (!replay.judged_any() && !replay.requests().empty()) {
    // A first try with no configuration is not a fault of the log, so the advice is part of the summary.
    if (options.config.empty() && replay.first_error().empty() && prints_text) {
      fmt::print("\nNo route fits this log; name your own with --config.\n");
      return kExitError;
    }
    throw std::runtime_error("no request could be judged: " + why_nothing_was_judged(replay, options.config));
  }
  if (!replay.first_error().empty()) {
    fmt::print(stderr, "sluice: some requests got no verdict; the first is at {}\n", printable(replay.first_error()));
  }
  return kExitSuccess;
}

}  // namespace

Command replay_command() {
  const auto options = std::make_shared<ReplayOptions>();
  return {"replay",
          "Run a request log through the limits, and say what would be throttled",
          {{"FILE", &options->log, "CSV with time, method and url, or an nginx or Apache log; - is standard input", "",
            true},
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
}

}  // namespace sluice
