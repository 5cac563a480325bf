#include <fmt/format.h>

#include "io/base/text.h"
#include "io/config/config_file.h"
#include "tools/commands.h"
#include "tools/config_warnings.h"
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
  std::string decisions;
  std::string html;
};

// The cells that a row of decisions repeats from the log.
std::string copied_cells(const LoggedRequest& request) {
  std::string cells;
  cells.reserve(request.time.size() + request.method.size() + request.url.size() + 3);
  for (const std::string_view text : {request.time, request.method, request.url}) {
    append_csv_cell(cells, text);
    cells += ',';
  }
  return cells;
}

void append_decision(std::string& row, const Replay& replay, const ReplayedRequest& request) {
  const PolicyEntry* policy = replay.policy_of(request);
  if (policy == nullptr) {
    row += request.unmatched ? "unmatched,,,,\n" : "error,,,,\n";
    return;
  }
  const Verdict verdict = replay.in_shadow(*policy) ? Verdict::admitted : request.verdict;
  row += name_of(verdict);
  row += ',';
  append_csv_cell(row, policy->name);
  const int64_t wait_ms = verdict == Verdict::admitted ? 0 : static_cast<int64_t>(request.retry_after_ms);
  for (const int64_t number : {int64_t{request.resource_left}, int64_t{request.subscription_left},
                               verdict == Verdict::too_costly ? -1 : wait_ms}) {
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
  for (const std::string& output : {options.decisions, options.html}) {
    require_different_files(options.log, output);
    require_different_files(options.config, output);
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
  Replay replay(std::move(file.configuration));

  LineReader lines(options.log);
  RequestLog log(lines);
  std::deque<std::string> row_starts;
  for (Progress progress("Reading", lines.total_bytes()); const auto request = log.next();) {
    replay.add(*request, log.table());
    if (!options.decisions.empty()) row_starts.push_back(copied_cells(*request));
    progress.update(lines.total_bytes() > 0 ? lines.bytes_read() : lines.line_number());
  }
  replay.decide();

  if (!options.html.empty()) write_file(options.html, summary_html(replay, lines.name()));
  if (!options.decisions.empty()) {
    write_decisions(options.decisions, replay, row_starts);
    fmt::print(stderr, "{}", unmatched_text(replay));
  } else if (options.html != "-") {
    write_file("-", summary_text(replay));
  }
  if (!replay.judged_any() && !replay.requests().empty()) {
    // A first try with no configuration is not a fault of the log, so the advice is part of the summary.
    if (options.config.empty() && replay.first_error().empty() && options.decisions.empty() && options.html != "-") {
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
           {"--region", &options->region, "The region of rows that name none", "R"},
           {"--decisions", &options->decisions, "Write a CSV row per request instead of the summary", "FILE|-"},
           {"--html", &options->html, "Also write the summary as a page, with plots", "FILE"}},
          [options] { return run_replay(*options); }};
}

}  // namespace sluice
