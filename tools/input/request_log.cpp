#include "tools/input/request_log.h"

#include <algorithm>
#include <filesystem>

#include "io/base/text.h"
#include "tools/input/formats/log_lines.h"
#include "tools/input/masked_url.h"
#include "tools/input/request_columns.h"

namespace sluice {
namespace {

using namespace request_column;

bool is_method_byte(char byte) {
  return (fold_case(byte) >= 'a' && fold_case(byte) <= 'z') || byte == '-' || byte == '_';
}

// A server logs whatever it was sent. In a table, the same would be a slip, such as a row with its cells out of place.
void check_row(const LoggedRequest& request) {
  if (request.method.empty()) throw std::invalid_argument("the row has no method");
  if (!std::ranges::all_of(request.method, is_method_byte)) {
    throw std::invalid_argument("the method " + in_quotes(masked_url(request.method)) +
                                " is not one word, such as GET");
  }
  if (request.url.empty()) throw std::invalid_argument("the row has no url");
}

// nginx's "$host$request_uri" has a host and no scheme, and would pass for a path.
bool starts_with_host(std::string_view url) {
  const std::string_view first = url.substr(0, url.find('/'));
  return first.size() < url.size() && !first.ends_with(':') && first.find_first_of(".:") != first.npos &&
         !first.starts_with('.');
}

}  // namespace

RequestLog::RequestLog(std::vector<std::string> paths, ReadOptions options)
    : paths_(std::move(paths)), options_(std::move(options)) {
  for (const std::string& path : paths_) {
    std::error_code has_no_size;
    const uint64_t bytes = path == "-" ? 0 : std::filesystem::file_size(path, has_no_size);
    total_bytes_ += has_no_size ? 0 : bytes;
  }
}

RequestLog::RequestLog(LineReader lines, ReadOptions options)
    : options_(std::move(options)), lines_(std::move(lines)) {}

std::optional<LoggedRequest> RequestLog::next() {
  while (lines_ || opened_count_ < paths_.size()) {
    if (!lines_) lines_.emplace(paths_[opened_count_++]);
    if (read_from_this_file()) {
      has_given_any_ = true;
      return request_;
    }
    if (first_name_.empty()) first_name_ = lines_->name();
    earlier_bytes_ = bytes_read();
    file_.reset();
    lines_.reset();
  }
  std::optional<LoggedRequest> call = activity_.next_without_start();
  if (call) --unused_.passed_over;  // its first event was counted there
  has_given_any_ |= call.has_value();
  if (has_given_any_ || unused_.passed_over == 0) return call;
  throw std::runtime_error(
      printable(first_name_) +
      ": no entry is a request. One needs a method and a URL, or to be an event of Azure's Activity "
      "Log with the category Administrative and a resource's whole id");
}

bool RequestLog::read_from_this_file() {
  try {
    if (!file_) file_.emplace(*lines_, contents(), options_, unused_);
    if (file_->next([this] { return take_record(); })) return true;
    if (paths_.size() > 1 && !file_->has_good_row()) throw UselessFile(lines_->message(0, "it has no rows"));
    return false;
  } catch (const UselessFile& fault) {
    // Logs are rotated on quiet days too.
    unused_.useless_files.emplace_back(fault.what());
    if (unused_.useless_files.size() >= paths_.size()) throw std::runtime_error(unused_.useless_files.front());
    return false;
  }
}

bool RequestLog::take_record() {
  const ColumnFinder& columns = file_->columns();
  request_ = {
      .time = FileTime(), .file_name = lines_->name(), .line = file_->record().line(), .region = columns[kRegion]};
  read_target();
  const bool is_event = request_.url.empty() && columns.has(kOperation) && columns.has(kResource) &&
                        columns.has(kCorrelation) && columns.has(kStatus);
  const ActivityEvent event{columns[kOperation], columns[kResource], columns[kCorrelation], columns[kStatus],
                            columns[kCategory]};
  const bool is_request = !request_.method.empty() && !request_.url.empty();
  if (is_event ? !event.is_of_a_call() : !is_request && file_->kind() == FormatKind::json) return false;
  read_time();
  read_identity();
  if (is_event) return activity_.add(event, request_);
  if (file_->kind() == FormatKind::table) check_row(request_);
  return true;
}

void RequestLog::read_target() {
  const ColumnFinder& columns = file_->columns();
  const RequestLine line = split_request_line(columns[kRequestLine]);
  request_.method = columns.has(kMethod) ? columns[kMethod] : line.method;
  request_.url = columns.has(kUrl) ? columns[kUrl] : line.url;
  if (file_->kind() == FormatKind::json && starts_with_host(request_.url)) {
    request_.url = url_.assign("http://").append(request_.url);
  }
  // A column for the path alone, such as nginx's $uri, leaves the query to another.
  if (request_.url.empty() || request_.url.find('?') != line.url.npos || equal_folded(columns.column_of(kUrl), "url")) {
    return;
  }
  std::string_view query =
      columns.has(kQuery) ? columns[kQuery] : line.url.substr(std::min(line.url.find('?'), line.url.size()));
  if (query.starts_with('?')) query.remove_prefix(1);
  if (!query.empty() && query != "-") request_.url = url_ = std::string(request_.url).append("?").append(query);
}

void RequestLog::read_time() {
  const ColumnFinder& columns = file_->columns();
  if (!columns.has(kTime)) {
    throw std::invalid_argument("the request has no time. " + advice_on_columns(file_->record(), "time"));
  }
  request_.time = file_->read_time(kTime, kDate);
  request_.time_text = file_->time_text();
}

void RequestLog::read_identity() {
  const ColumnFinder& columns = file_->columns();
  headers_.clear();
  if (!columns[kHost].empty()) headers_.add("Host", columns[kHost]);
  headers_.add_fields_of(file_->record(), columns);
  if (!columns[kBearer].empty())
    headers_.add("Authorization", authorization_.assign("Bearer ").append(columns[kBearer]));
  request_.headers = headers_.all();
  request_.has_all_headers = headers_.are_all_logged();

  const std::string_view hops = header_of({.headers = request_.headers}, "X-Forwarded-For").text;
  request_.client = !columns[kClient].empty() || !hops.empty() ? columns[kClient] : columns[kConnection];
  request_.principal = columns[kPrincipal];
  const std::string_view last_hop = trimmed(hops.substr(hops.rfind(',') + 1));
  for (const std::string_view name : {columns[kCaller], request_.principal, request_.client, last_hop}) {
    if (request_.caller.empty()) request_.caller = name;
  }
}

}  // namespace sluice
