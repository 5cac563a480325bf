#include "tools/input/table_reader.h"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>

#include "io/base/text.h"

namespace sluice {
namespace {

void free_parser(csv_parser* parser) {
  csv_free(parser);
  delete parser;
}

bool has_a_layout(const TableReader& row, const std::vector<TableReader::Layout>& layouts) {
  const auto is_present = [&](std::string_view name) { return std::ranges::count(row.column_names(), name) > 0; };
  return std::ranges::any_of(layouts, [&](const auto& layout) { return std::ranges::all_of(layout, is_present); });
}

}  // namespace

TableReader::TableReader(LineReader& lines, const std::function<bool(const TableReader&)>& is_header)
    : lines_(lines), parser_(new csv_parser, free_parser) {
  csv_init(parser_.get(), CSV_REPALL_NL);
  csv_set_blk_size(parser_.get(), kMaxLineBytes / 16);
  for (size_t title_lines = 0; title_lines <= kMaxTitleLines;) {
    const std::optional<std::string_view> line = lines_.next();
    if (!line) break;
    row_line_ = lines_.line_number();
    for (const char separator : {',', ';', '\t', '|'}) {
      try_as_header(*line, separator);
      if (is_header(*this)) return;
    }
    title_lines += trimmed(*line).empty() ? 0 : 1;
  }
  names_.clear();
}

TableReader::TableReader(LineReader& lines, const std::vector<Layout>& layouts, std::string_view described)
    : TableReader(lines, [&](const TableReader& row) { return has_a_layout(row, layouts); }) {
  if (has_header()) return;
  std::vector<std::string> wanted(layouts.size());
  std::transform(layouts.begin(), layouts.end(), wanted.begin(),
                 [](const Layout& layout) { return fmt::to_string(fmt::join(layout, ", ")); });
  if (!described.empty()) wanted = {std::string(described)};
  lines_.fail(0, fmt::format("{}; it needs a header with the columns {}",
                             row_line_ == 0 ? "it is empty" : "no header found", fmt::join(wanted, " or with ")));
}

void TableReader::try_as_header(std::string_view line, char separator) {
  csv_set_delim(parser_.get(), separator);
  clear_row();
  split(line);
  csv_fini(parser_.get(), nullptr, nullptr, nullptr);  // a title may leave a quote open
  names_.clear();
  for (size_t at = 0; at < cell_ends_.size(); ++at) names_.push_back(lower_case((*this)[at]));
}

std::optional<size_t> TableReader::column(std::string_view name) const {
  const auto found = std::find(names_.begin(), names_.end(), name);
  if (found == names_.end()) return std::nullopt;
  if (std::count(found, names_.end(), name) > 1) fail(fmt::format("two columns are named {}; rename one", name));
  return found - names_.begin();
}

void TableReader::clear_row() {
  cell_text_.clear();
  cell_ends_.clear();
  row_ended_ = false;
}

// Adds a line's cells to the row. False if the line ends inside quotes.
bool TableReader::split(std::string_view line) {
  const auto on_cell = [](void* text, size_t length, void* reader) {
    auto& self = *static_cast<TableReader*>(reader);
    self.cell_text_ += trimmed({static_cast<const char*>(text), length});
    self.cell_ends_.push_back(self.cell_text_.size());
  };
  const auto on_row_end = [](int, void* reader) { static_cast<TableReader*>(reader)->row_ended_ = true; };
  for (const std::string_view bytes : {line, std::string_view("\n")}) {
    if (csv_parse(parser_.get(), bytes.data(), bytes.size(), on_cell, on_row_end, this) != bytes.size()) {
      fail(csv_strerror(csv_error(parser_.get())));
    }
  }
  return row_ended_;
}

bool TableReader::read_row() {
  clear_row();
  std::optional<std::string_view> line = lines_.next();
  if (!line) return false;
  row_line_ = lines_.line_number();
  const uint64_t start = lines_.text_bytes_read();
  while (!split(*line)) {
    line = lines_.next();
    if (line && lines_.text_bytes_read() - start <= kMaxLineBytes) continue;
    // This is no BadRow, because skipping it would lose all the rows that the quote has swallowed.
    lines_.fail(row_line_, "a quote is opened and never closed");
  }
  return true;
}

bool TableReader::is_header_again() const {
  for (size_t at = 0; at < names_.size(); ++at) {
    if ((*this)[at].size() != names_[at].size() || lower_case((*this)[at]) != names_[at]) return false;
  }
  return true;
}

bool TableReader::next() {
  while (read_row()) {
    if (cell_text_.empty() || is_header_again()) continue;
    if (cell_ends_.size() > names_.size() && cell_ends_[names_.size() - 1] != cell_text_.size()) {
      fail(fmt::format("the row has {} cells and the header {}; put quotes around a cell that holds the separator",
                       cell_ends_.size(), names_.size()));
    }
    return true;
  }
  return false;
}

std::string_view TableReader::operator[](size_t column) const {
  if (column >= cell_ends_.size()) return {};
  const size_t begin = column == 0 ? 0 : cell_ends_[column - 1];
  return std::string_view(cell_text_).substr(begin, cell_ends_[column] - begin);
}

}  // namespace sluice
