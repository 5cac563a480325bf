// A request log or a demand file, in any format: it finds the columns, and deals with the rows that are bad.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/input/column_finder.h"
#include "tools/input/day_counts.h"
#include "tools/input/file_times.h"
#include "tools/input/formats/any_format.h"

namespace sluice {

// What a kind of file must hold.
struct FileContents {
  std::span<const Meaning> meanings;
  std::vector<std::vector<size_t>> layouts;  // a file has all the meanings of one of these
  std::string_view described;                // those columns, for an error
};

// The file is empty, or has no entry that is good and of the right kind. Among several files, that need be no fault.
struct UselessFile : std::runtime_error {
  using runtime_error::runtime_error;
};

// Two sentences, which list the record's fields and say how to name the one that has the `missing` meaning.
std::string advice_on_columns(const Record& record, std::string_view missing);

// Every failure is a std::runtime_error that names the file, and the line if there is one.
class RecordFile {
 public:
  // The arguments must outlive the file.
  RecordFile(LineReader& lines, const FileContents& contents, const ReadOptions& options, UnusedRows& unused);

  // Gives records to `take` until it returns true, and returns false at the end of the file. A record for which it
  // returns false is counted as passed over, and one for which it throws std::invalid_argument is a bad row.
  [[nodiscard]] bool next(const std::function<bool()>& take);

  // Deals with a bad row, which is how next() does it.
  void skip_or_fail(const std::string& message);

  [[nodiscard]] FormatKind kind() const { return file_.kind; }
  [[nodiscard]] bool has_good_row() const { return has_good_row_; }

  // These are of the current record.
  [[nodiscard]] const Record& record() const { return record_; }
  [[nodiscard]] const ColumnFinder& columns() const { return columns_; }
  // A time of day is joined to the date, if there is a column for that. Throws std::invalid_argument.
  [[nodiscard]] FileTime read_time(size_t meaning, std::optional<size_t> date_meaning = {});
  [[nodiscard]] std::string_view time_text() const { return time_text_; }  // of the time that was last read

 private:
  // How close a record comes to having a layout.
  struct Fit {
    const std::vector<size_t>* layout = nullptr;
    size_t found = 0;
    std::string_view missing = {};  // the name of a meaning; empty if it has them all
  };
  // The best record so far, whose fields an error lists.
  struct Closest {
    void consider(const Record& other, const Fit& its_fit);

    Record record;
    Fit fit;
  };

  [[nodiscard]] Fit fit_of(const ColumnFinder& columns) const;
  [[nodiscard]] std::string what_is_missing(const Record& record, const Fit& fit) const;
  bool is_only_wrapping(const Fit& fit);
  void check_header();
  void check_fields(const Fit& fit) const;
  void require_named_columns() const;
  void finish() const;

  LineReader& lines_;
  const FileContents& contents_;
  const ReadOptions& options_;
  UnusedRows& unused_;
  OpenFile file_;
  Record record_;
  ColumnFinder columns_;
  FileTimes times_;
  DayCounts day_counts_;
  std::string_view time_text_;
  std::string joined_time_;
  size_t just_passed_over_ = 0;  // the last records that lacked a layout
  Closest closest_;
  bool has_good_row_ = false;
  std::string first_skipped_;
};

}  // namespace sluice
