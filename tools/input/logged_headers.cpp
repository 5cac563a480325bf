#include "tools/input/logged_headers.h"

#include "tables/ascii_case.h"

namespace sluice {
namespace {

// Each header is compared with the others, so a record with very many fields needs a bound.
constexpr size_t kMostHeaders = 1'000;

}  // namespace

void LoggedHeaders::clear() {
  headers_.clear();
  are_all_logged_ = false;
}

// It gives way to the first `surer_count` headers. Among the others, one of the same name is a repeat.
void LoggedHeaders::add(std::string_view name, std::string_view value, size_t surer_count) {
  if (headers_.size() == kMostHeaders) return;
  for (Header& header : std::span(headers_).first(surer_count)) {
    if (!equal_folded(header.name, name)) continue;
    if (header.value.empty()) header.value = value;
    return;
  }
  headers_.push_back({name, value});
}

void LoggedHeaders::add_fields_of(const Record& record, const ColumnFinder& columns) {
  using enum HeaderSpelling::Source;
  for (const HeaderSpelling::Source source : {named, listed, guessed}) {
    const size_t surer_count = headers_.size();
    for (size_t at = 0; at < record.size(); ++at) {
      const HeaderSpelling& spelling = columns.header_in(at);
      if (spelling.source != source) continue;
      add(spelling.name, record[at].value, surer_count);
      are_all_logged_ |= source == listed && !record[at].name.ends_with(')');
    }
  }
  for (size_t at = 0; at < record.size(); ++at) {
    if (const std::string& name = columns.header_in(at).respelled; !name.empty()) add(name, record[at].value);
  }
}

}  // namespace sluice
