#include "tools/input/record_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/base/text.h"
#include "tools/input/masked_url.h"

namespace sluice {
namespace {

constexpr size_t kMostFieldsListed = 60;

// A table may lack its header. Its first row may then hold secrets, and must not be listed as if it were one.
bool looks_like_header(const Record& row) {
  for (size_t at = 0; at < row.size(); ++at) {
    const std::string_view name = row[at].name;
    if (name.find_first_of("0123456789/") == 0 || name.find("://") != name.npos) return false;
  }
  return row.size() > 1;
}

std::string listed_fields(const Record& record) {
  std::vector<std::string> names;
  for (size_t at = 0; at < record.size() && names.size() <= kMostFieldsListed; ++at) {
    const std::string name = in_quotes(masked_if_url(record[at].name));
    if (!record[at].name.empty() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  if (names.size() > kMostFieldsListed) names.back() = "and more";
  return "The columns found are " + (names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")));
}

}  // namespace

std::string advice_on_columns(const Record& record, std::string_view missing) {
  return fmt::format("{0}. Name the one for {1} with --column {1}=NAME", listed_fields(record), missing);
}

RecordFile::RecordFile(LineReader& lines, const FileContents& contents, const ReadOptions& options, UnusedRows& unused)
    : lines_(lines),
      contents_(contents),
      options_(options),
      unused_(unused),
      columns_(contents.meanings, options.columns),
      times_(options.date_order) {
  const std::string needs = fmt::format("it needs a header with the columns {}", contents.described);
  if (lines.is_blank()) throw UselessFile(lines.message(0, "it is empty; " + needs));
  ColumnFinder in_titles(contents.meanings, options.columns);
  Closest closest_title;
  file_ = open_any_format(lines, [&](const Record& row) {
    in_titles.look_at(record_ = row);
    const Fit fit = fit_of(in_titles);
    if (looks_like_header(row)) closest_title.consider(row, fit);
    return fit.missing.empty();
  });
  if (!file_.reader && closest_title.record.size() == 0) {
    lines.fail(0, "it is no log of a known format, and no header found; " + needs);
  }
  if (!file_.reader) {
    lines.fail(0, fmt::format("no header found; {}. {}", needs,
                              advice_on_columns(closest_title.record, closest_title.fit.missing)));
  }
  if (file_.kind == FormatKind::table) check_header();
}

// Of the layout that has the most of its meanings.
RecordFile::Fit RecordFile::fit_of(const ColumnFinder& columns) const {
  const auto is_found = [&](size_t meaning) { return columns.has(meaning); };
  Fit best;
  for (const std::vector<size_t>& layout : contents_.layouts) {
    const auto missing = std::ranges::find_if_not(layout, is_found);
    if (missing == layout.end()) return {&layout, SIZE_MAX, {}};
    const size_t found = std::ranges::count_if(layout, is_found);
    if (best.missing.empty() || found > best.found) best = {&layout, found, contents_.meanings[*missing].name};
  }
  return best;
}

void RecordFile::Closest::consider(const Record& other, const Fit& its_fit) {
  if (record.size() > 0 && std::pair(its_fit.found, other.size()) <= std::pair(fit.found, record.size())) return;
  record = other;
  fit = its_fit;
}

void RecordFile::check_header() {
  columns_.prefer_own_names();
  columns_.look_at(record_);
  closest_.consider(record_, fit_of(columns_));
  require_named_columns();
  for (const size_t meaning : *closest_.fit.layout) {
    const std::string name = lower_case(columns_.column_of(meaning));
    size_t namesakes = 0;
    for (size_t at = 0; at < record_.size(); ++at) namesakes += equal_folded(record_[at].name, name) ? 1 : 0;
    if (namesakes > 1) lines_.fail(record_.line(), "two columns are named " + printable(name) + "; rename one");
  }
}

void RecordFile::require_named_columns() const {
  const NamedColumn* const unseen = columns_.first_unseen();
  if (unseen == nullptr) return;
  lines_.fail(0, fmt::format("--column names {}, which it does not have. {}", in_quotes(unseen->column),
                             listed_fields(closest_.record)));
}

std::string RecordFile::what_is_missing(const Record& record, const Fit& fit) const {
  return fmt::format("it needs entries with the columns {}. {}", contents_.described,
                     advice_on_columns(record, fit.missing));
}

// An object with a list is a record only if those in the list were none: a request may have "items" of its own.
bool RecordFile::is_only_wrapping(const Fit& fit) {
  const std::optional<size_t> wrapped_count = record_.wrapped_count();
  if (!wrapped_count) return false;
  if (!fit.missing.empty() || just_passed_over_ < *wrapped_count) return true;
  unused_.passed_over -= *wrapped_count;
  return false;
}

void RecordFile::check_fields(const Fit& fit) const {
  if (!fit.missing.empty() && file_.kind == FormatKind::server_log) {
    lines_.fail(record_.line(), what_is_missing(record_, fit));
  }
  for (const size_t meaning : *fit.layout) {
    if (!columns_.is_repeated(meaning) || file_.kind != FormatKind::json) continue;
    lines_.fail_row(record_.line(),
                    fmt::format("the entry has several values for {}; if that is in the list of entries, "
                                "give that list alone, as jq can",
                                in_quotes(masked_if_url(columns_.column_of(meaning)))));
  }
}

FileTime RecordFile::read_time(size_t meaning, std::optional<size_t> date_meaning) {
  time_text_ = columns_[meaning];
  const bool is_time_of_day = time_text_.substr(0, 3).find(':') != time_text_.npos;
  const bool has_date = date_meaning && columns_.has(*date_meaning);
  const std::string_view date = has_date ? columns_[*date_meaning] : "";
  if (is_time_of_day && has_date) time_text_ = joined_time_.assign(date).append(" ").append(time_text_);
  FileTime time = times_.read(time_text_, record_.line());
  // Elsewhere a small number is seconds since some start. Here it would be 20250131, or a spreadsheet's count of days.
  if (time.ns() / 1'000'000 < int64_t{kEarliestDateMs} &&
      time_text_.find_first_not_of("0123456789.,") == time_text_.npos &&
      lower_case(columns_.column_of(meaning)).ends_with("date")) {
    throw std::invalid_argument("the date " + in_quotes(time_text_) + " is a bare number; write it as 2024-01-31");
  }
  day_counts_.add(time.ns(), date);
  return time;
}

bool RecordFile::next(const std::function<bool()>& take) {
  while (true) {
    try {
      if (!file_.reader->next(record_)) break;
      columns_.look_at(record_);
      const Fit fit = fit_of(columns_);
      if (is_only_wrapping(fit)) continue;
      closest_.consider(record_, fit);
      check_fields(fit);
      const size_t earlier_count = std::exchange(just_passed_over_, 0);
      const bool is_taken = take();
      has_good_row_ |= fit.missing.empty();
      if (is_taken) return true;
      ++unused_.passed_over;
      just_passed_over_ = fit.missing.empty() ? 0 : earlier_count + 1;
    } catch (const BadRow& fault) {
      skip_or_fail(fault.what());
    } catch (const std::invalid_argument& fault) {
      skip_or_fail(lines_.message(record_.line(), fault.what()));
    }
  }
  finish();
  if (day_counts_.are_likely()) unused_.files_of_day_counts.emplace_back(lines_.name());
  return false;
}

void RecordFile::skip_or_fail(const std::string& message) {
  if (!options_.skips_bad_rows) throw std::runtime_error(message + " (--skip-bad-rows leaves such rows out)");
  if (unused_.skipped++ == 0) unused_.first_skipped = message;
  if (first_skipped_.empty()) first_skipped_ = message;
}

void RecordFile::finish() const {
  if (!has_good_row_ && !first_skipped_.empty()) throw UselessFile(first_skipped_ + " (and no row is good)");
  if (!closest_.fit.missing.empty())
    throw UselessFile(lines_.message(0, what_is_missing(closest_.record, closest_.fit)));
  if (has_good_row_) require_named_columns();
  times_.require_settled(lines_);
}

}  // namespace sluice
