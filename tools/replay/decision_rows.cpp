#include "tools/replay/decision_rows.h"

#include <fmt/format.h>

#include <system_error>

#include "tools/input/masked_url.h"
#include "tools/report/csv_cell.h"
#include "tools/report/output_file.h"

namespace sluice {
namespace {

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "--decisions cannot use its file in /tmp");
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

}  // namespace

DecisionRows::DecisionRows() : starts_(std::tmpfile(), std::fclose) { require(starts_ != nullptr); }

void DecisionRows::add(const LoggedRequest& request) {
  const std::string method = masked_url(request.method);  // a web server logs whatever came first in the request
  const std::string url = masked_url(request.url);
  cells_.clear();
  for (const std::string_view text : {request.time_text, std::string_view(method), std::string_view(url)}) {
    append_csv_cell(cells_, text);
    cells_ += ',';
  }
  const size_t size = cells_.size();
  require(std::fwrite(&size, sizeof size, 1, starts_.get()) == 1 &&
          std::fwrite(cells_.data(), size, 1, starts_.get()) == 1);
}

void DecisionRows::write(const std::string& path, const Replay& replay) {
  require(std::fseek(starts_.get(), 0, SEEK_SET) == 0);
  OutputFile file(path);
  file.write("time,method,url,verdict,policy,resource_remaining,subscription_remaining,retry_after_ms\n");
  for (const ReplayedRequest& request : replay.requests()) {
    size_t size = 0;
    require(std::fread(&size, sizeof size, 1, starts_.get()) == 1);
    cells_.resize(size);
    require(std::fread(cells_.data(), size, 1, starts_.get()) == 1);
    append_decision(cells_, replay, request);
    file.write(cells_);
  }
  file.flush();
}

}  // namespace sluice
