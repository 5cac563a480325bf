#include "tools/input/column_finder.h"

#include <algorithm>

#include "tables/ascii_case.h"

namespace sluice {
namespace {

constexpr size_t kMostColumnsRemembered = 10'000;  // JSON may have new keys in every record
constexpr uint32_t kRankOfHeaders = 1'000;

// "Start time", "start_time" and "startTime" are all "starttime".
std::string bare_name(std::string_view name) {
  std::string bare = lower_case(name);
  std::erase_if(bare, [](unsigned char byte) { return byte < 0x80 && std::isalnum(byte) == 0; });
  return bare;
}

// A path may also be spelled as for jq or JSONPath: .request.headers.Accept[0] or $.request["headers"].
bool is_same_column(std::string_view named, std::string_view name) {
  if (named.ends_with("[0]")) named.remove_suffix(3);
  return equal_folded(named, name) || (!bare_name(name).empty() && bare_name(named) == bare_name(name));
}

HeaderSpelling header_spelling(std::string_view field) {
  using enum HeaderSpelling::Source;
  const std::string name = lower_case(field);
  if (name.starts_with("cs(") && name.ends_with(')')) return {listed, name.substr(3, name.size() - 4)};
  for (const std::string_view list : {"request.headers.", "req.headers.", "request_headers.", "headers."}) {
    if (name.starts_with(list)) return {listed, name.substr(list.size())};
  }
  if (name.ends_with("useragent")) return {guessed, name, "user-agent"};
  if (name.find('.') != name.npos) return {};  // some other part of a JSON record
  std::string respelled = name;
  for (const std::string_view prefix : {"http_", "request_"}) {  // nginx's and Traefik's
    if (name.starts_with(prefix)) respelled.erase(0, prefix.size());
  }
  std::ranges::replace_if(
      respelled, [](char byte) { return byte == ' ' || byte == '_'; }, '-');
  return {guessed, name, respelled == name ? "" : respelled};
}

}  // namespace

ColumnFinder::ColumnFinder(std::span<const Meaning> meanings, std::span<const NamedColumn> named)
    : meanings_(meanings), named_(named), was_seen_(named.size()), found_(meanings.size()) {
  for (uint32_t at = 0; at < meanings.size(); ++at) {
    const auto is_for_it = [&](const NamedColumn& each) { return equal_folded(each.meaning, meanings[at].name); };
    std::string_view names = std::ranges::any_of(named, is_for_it) ? "" : meanings[at].usual_names;
    for (uint32_t rank = 1; !names.empty(); ++rank) {
      const std::string_view name = names.substr(0, names.find(' '));
      by_usual_name_.emplace(name, Candidacy{at, rank});
      names.remove_prefix(std::min(name.size() + 1, names.size()));
    }
  }
}

void ColumnFinder::add_usual(std::string_view name, bool is_header, Column& column) const {
  std::string bare = bare_name(name);
  if (bare.ends_with("utc") && !by_usual_name_.contains(bare)) bare.resize(bare.size() - 3);  // "Time (UTC)"
  const auto [first, last] = by_usual_name_.equal_range(bare);
  for (auto each = first; each != last; ++each) {
    const auto [meaning, rank] = each->second;
    if (is_header) {
      if (meanings_[meaning].prefers_filled) column.candidacies.push_back({meaning, kRankOfHeaders + rank});
    } else {
      const bool is_own = prefers_own_names_ && equal_folded(name, meanings_[meaning].name);
      column.candidacies.push_back({meaning, is_own ? 0 : rank});
    }
  }
}

ColumnFinder::Column ColumnFinder::column_called(std::string_view name) {
  Column column{{}, header_spelling(name)};
  add_usual(name, false, column);
  add_usual(column.header.respelled.empty() ? column.header.name : column.header.respelled, true, column);
  for (size_t at = 0; at < named_.size(); ++at) {
    if (!is_same_column(named_[at].column, name)) continue;
    was_seen_[at] = true;
    const auto meaning = std::ranges::find(meanings_, lower_case(named_[at].meaning), &Meaning::name);
    if (meaning == meanings_.end()) {
      column.header = {HeaderSpelling::Source::named, named_[at].meaning};
    } else {
      column.candidacies.push_back({static_cast<uint32_t>(meaning - meanings_.begin()), named_[at].column != name});
    }
  }
  return column;
}

void ColumnFinder::look_at(const Record& record) {
  if (columns_.size() > kMostColumnsRemembered) {
    columns_ = {};
    by_position_.clear();
  }
  if (by_position_.size() < record.size()) by_position_.resize(record.size());
  std::ranges::fill(found_, Found{});
  for (size_t at = 0; at < record.size(); ++at) {
    const Record::Field field = record[at];
    if (by_position_[at] == nullptr || by_position_[at]->first != field.name) {
      const auto [column, is_new] = columns_.try_emplace(key_.assign(field.name));
      if (is_new) column->second = column_called(field.name);
      by_position_[at] = &*column;
    }
    for (const auto [meaning, rank] : by_position_[at]->second.candidacies) {
      const bool is_blank = meanings_[meaning].prefers_filled && (field.value.empty() || field.value == "-");
      Found& found = found_[meaning];
      found.is_repeated |= rank == found.rank && field.name == found.field.name && field.value != found.field.value;
      const uint32_t its_rank = is_blank ? kNotFound - 1 : rank;
      if (its_rank < found.rank) found = {its_rank, {field.name, is_blank ? "" : field.value}};
    }
  }
}

const NamedColumn* ColumnFinder::first_unseen() const {
  const auto unseen = std::find(was_seen_.begin(), was_seen_.end(), false);
  return unseen == was_seen_.end() ? nullptr : &named_[unseen - was_seen_.begin()];
}

}  // namespace sluice
