#include "tools/input/tenant_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>
#include <tuple>

#include "io/base/percent_encoding.h"
#include "io/base/text.h"
#include "io/base/utf8.h"
#include "sluice/check.h"
#include "tools/input/table_reader.h"

namespace sluice {
namespace {

// If a file has several, the first is taken, since a "name" beside a "tenant" is likely a name for display.
constexpr std::string_view kNameColumns[] = {"tenant", "subscription", "name"};
constexpr std::string_view kSettingColumns[] = {"plan", "blocked", "exempt"};
// What a message has for a cell that may be a credential, which can be in any column of a row that has slipped.
constexpr std::string_view kWithheld = "...";

struct Row {
  TenantEdit edit;
  size_t line = 0;
};

// What is sorted in place of a row. Most comparisons need only the start of the name, and so stay in the cache.
struct SortKey {
  explicit SortKey(Row& its_row) : row(&its_row) {
    const std::string& name = row->edit.name;
    for (size_t at = 0; at < sizeof start; ++at)
      start = start << 8 | static_cast<uint8_t>(at < name.size() ? fold_case(name[at]) : 0);
  }

  bool operator<(const SortKey& other) const {
    if (start != other.start) return start < other.start;
    const std::string &name = row->edit.name, &other_name = other.row->edit.name;
    if (!equal_folded(name, other_name)) return is_less_folded(name, other_name);
    return std::tie(name, row->line) < std::tie(other_name, other.row->line);
  }

  __uint128_t start = 0;
  Row* row;
};

// Such as 1.23457E+11, which is what a spreadsheet makes of a long number.
bool is_rounded_number(std::string_view name) {
  const size_t mark = name.find("E+");
  return mark != std::string_view::npos && mark > 0 && name.find_first_not_of("0123456789.,") == mark &&
         name.find_first_not_of("0123456789", mark + 2) == std::string_view::npos;
}

// Empty if the cell can be taken as it is.
std::string_view doubt_about(std::string_view cell) {
  if (!is_utf8(cell)) return "is not UTF-8; save the file as UTF-8";
  if (is_rounded_number(cell)) return "looks like a number that a spreadsheet has rounded; keep the column as text";
  const bool has_control = std::ranges::any_of(cell, [](unsigned char byte) { return byte < ' '; });
  return has_control ? "holds a line break or a control character; look for a stray quote" : "";
}

std::string parse_name(std::string_view cell) {
  if (const std::string_view doubt = doubt_about(cell); !doubt.empty()) {
    throw std::invalid_argument(fmt::format("the name {}", doubt));
  }
  return std::string(cell);
}

bool parse_flag(std::string_view cell, bool may_be_secret) {
  if (equals_any_folded(cell, {"", "no", "false", "0", "n", "f", "off"})) return false;
  if (equals_any_folded(cell, {"yes", "true", "1", "y", "t", "on"})) return true;
  throw std::invalid_argument(
      fmt::format("blocked and exempt are yes or no, and not {}", in_quotes(may_be_secret ? kWithheld : cell)));
}

TableReader table_with_header(LineReader& lines) {
  std::vector<TableReader::Layout> layouts;
  for (const std::string_view name : kNameColumns) {
    for (const std::string_view setting : kSettingColumns) layouts.push_back({name, setting});
  }
  return {lines, layouts, "tenant and any of plan, blocked and exempt"};
}

// Puts the edits in order, and leaves out the rows that repeat an earlier one.
std::vector<TenantEdit> sorted_edits(std::deque<Row>& rows, const LineReader& lines) {
  std::vector<SortKey> keys(rows.begin(), rows.end());
  std::sort(keys.begin(), keys.end());
  std::vector<TenantEdit> sorted;
  sorted.reserve(keys.size());
  size_t last_line = 0;  // of the last edit in `sorted`
  for (const SortKey& key : keys) {
    auto& [edit, line] = *key.row;
    if (sorted.empty() || sorted.back().name != edit.name) {
      sorted.push_back(std::move(edit));
      last_line = line;
    } else if (sorted.back() != edit) {
      lines.fail(line, fmt::format("line {} has other settings for the same tenant; keep one of the two", last_line));
    }
  }
  return sorted;
}

// One kind of warning, which a million rows may earn.
struct RowWarning {
  void note(size_t line, std::string_view cause) {
    if (count++ == 0) first = fmt::format("line {}: {}", line, cause);
  }
  void add_to(std::vector<std::string>& warnings) const {
    if (count == 1) warnings.push_back(first);
    if (count > 1) warnings.push_back(fmt::format("{} (the first of {} such lines)", first, with_commas(count)));
  }

  std::string first;
  size_t count = 0;
};

void check_name(const std::string& name, std::span<const Naming> namings, const TableReader& table,
                RowWarning& doubtful_names) {
  static const Naming kWithoutRoutes;
  std::string doubt;
  for (const Naming& naming : namings.empty() ? std::span(&kWithoutRoutes, 1) : namings) {
    NameMistake mistake = naming.mistake_in(name);
    if (mistake.cause.empty()) continue;
    if (mistake.is_certain) table.fail(mistake.cause);
    doubt = std::move(mistake.cause);
  }
  if (!doubt.empty()) doubtful_names.note(table.line_number(), doubt);
}

// Puts the names that the routes make of the last row's long key in its place.
void hash_long_name(std::deque<Row>& rows, std::span<const Naming> namings) {
  const Row row = std::move(rows.back());
  rows.pop_back();
  for (const Naming& naming : namings) {
    for (const std::string& name : naming.counted_names(row.edit.name)) rows.emplace_back(row).edit.name = name;
  }
}

}  // namespace

TenantFile read_tenant_file(LineReader& lines, std::span<const std::string> plans, std::span<const Naming> namings) {
  const bool may_be_secret = std::ranges::any_of(namings, &Naming::has_credentials);
  TableReader table = table_with_header(lines);
  const std::string_view name_heading =
      *std::ranges::find_if(kNameColumns, [&](auto name) { return table.column(name).has_value(); });
  const size_t name_column = table.column(name_heading).value_or(0);
  const std::optional<size_t> encoded_column = table.column("encoded_name");
  const std::optional<size_t> plan_column = table.column("plan");
  const std::optional<size_t> blocked_column = table.column("blocked");
  const std::optional<size_t> exempt_column = table.column("exempt");

  TenantFile file;
  for (const std::string& heading : table.column_names()) {
    const bool is_used =
        heading == name_heading || heading == "encoded_name" || std::ranges::count(kSettingColumns, heading) > 0;
    if (!is_used && !heading.empty()) file.ignored_columns.push_back(heading);
  }

  std::set<std::string> folded_plans;
  for (const std::string& plan : plans) folded_plans.insert(lower_case(plan));
  const auto parse_plan = [&](std::string_view cell) {
    if (cell.starts_with("'-")) cell.remove_prefix(1);  // which kept a spreadsheet from taking it for a formula
    std::string plan = lower_case(cell);
    if (!plan.empty() && !folded_plans.contains(plan))
      throw std::invalid_argument(describe_unknown_plan(may_be_secret ? kWithheld : cell, plans));
    return plan;
  };

  const auto parse_setting = [&](std::string_view cell) { return parse_flag(cell, may_be_secret); };
  // Some spreadsheets drop a row's last cells if they are empty, but so does a slip of the hand. Only a cell that is
  // there, even if empty, points into the row.
  const auto has_cell = [&](std::optional<size_t> column) { return column && table[*column].data() != nullptr; };
  const std::optional<size_t> last_setting_column = std::max({plan_column, blocked_column, exempt_column});

  RowWarning doubtful_names;
  RowWarning short_rows;
  std::deque<Row> rows;
  while (table.next()) {
    TenantEdit& edit = rows.emplace_back(Row{{}, table.line_number()}).edit;
    const std::string_view encoded = encoded_column ? table[*encoded_column] : "";
    edit.name = encoded.empty() ? table.parse(name_column, parse_name) : percent_decoded(encoded);
    check_name(edit.name, namings, table, doubtful_names);
    if (has_cell(plan_column)) edit.plan = table.parse(plan_column.value_or(0), parse_plan);
    if (has_cell(blocked_column)) edit.blocked = table.parse(blocked_column.value_or(0), parse_setting);
    if (has_cell(exempt_column)) edit.exempt = table.parse(exempt_column.value_or(0), parse_setting);
    if (!has_cell(last_setting_column)) {
      short_rows.note(table.line_number(),
                      "the row has fewer cells than the header, so the settings that it lacks stay as they are");
    }
    if (edit.name.size() > kMaxNameBytes) hash_long_name(rows, namings);
  }
  doubtful_names.add_to(file.warnings);
  short_rows.add_to(file.warnings);
  file.edits = sorted_edits(rows, lines);
  return file;
}

bool fits_in_a_cell(std::string_view name) {
  return doubt_about(name).empty() && trimmed(name) == name && !name.starts_with("\xEF\xBB\xBF") &&
         name.find_first_of("=+-@") != 0;
}

}  // namespace sluice
