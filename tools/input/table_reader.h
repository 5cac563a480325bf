#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tools/input/line_reader.h"

struct csv_parser;

namespace sluice {

inline constexpr size_t kMaxTitleLines = 100;

// Reads CSV as people save it: commas, semicolons, tabs or bars, quotes, padding, blank rows, titles above the header,
// and columns in any order and letter case. Every failure is a std::runtime_error that names the file and the line.
//
//   LineReader lines(path);
//   TableReader table(lines, {{"time", "instances"}, {"start", "end"}});
//   if (const auto time = table.column("time")) while (table.next()) use(table.parse(*time, parse_time_ns));
class TableReader {
 public:
  using Layout = std::vector<std::string_view>;

  // The header is the first row that has every column of one of the layouts. `lines` must outlive the reader.
  // `described` names the columns in an error, if listing every layout would be too long.
  TableReader(LineReader& lines, const std::vector<Layout>& layouts, std::string_view described = {});
  // The header is the first row that `is_header` accepts. It is asked about each row once for each separator, and can
  // read the row through column_names() and operator[].
  TableReader(LineReader& lines, const std::function<bool(const TableReader&)>& is_header);
  [[nodiscard]] bool has_header() const { return !names_.empty(); }

  // `name` is in lower case. A name that two columns share is an error.
  [[nodiscard]] std::optional<size_t> column(std::string_view name) const;
  [[nodiscard]] const std::vector<std::string>& column_names() const { return names_; }  // in lower case

  // Moves to the next row, skipping blank rows and repeats of the header. Returns false at the end of the file.
  [[nodiscard]] bool next();

  // A cell of the current row, or empty if the row is too short. The view is valid until next() is called.
  [[nodiscard]] std::string_view operator[](size_t column) const;

  // Applies `parser` to a cell, and adds the file and line to any std::invalid_argument that it throws.
  template <class Parser>
  auto parse(size_t column, Parser parser) const {
    try {
      return parser((*this)[column]);
    } catch (const std::invalid_argument& fault) {
      fail(fault.what());
    }
  }

  [[nodiscard]] size_t line_number() const { return row_line_; }
  [[noreturn]] void fail(std::string_view cause) const { lines_.fail_row(row_line_, cause); }

 private:
  bool split(std::string_view line);
  void try_as_header(std::string_view line, char separator);
  bool read_row();
  void clear_row();
  [[nodiscard]] bool is_header_again() const;

  LineReader& lines_;
  std::unique_ptr<csv_parser, void (*)(csv_parser*)> parser_;
  std::vector<std::string> names_;
  std::string cell_text_;
  std::vector<size_t> cell_ends_;
  bool row_ended_ = false;
  size_t row_line_ = 0;
};

}  // namespace sluice
