#include "tools/input/formats/log_lines.h"

#include "io/base/text.h"

namespace sluice {
namespace {

size_t find_closing_quote(std::string_view line, size_t open) {
  for (size_t at = open + 1; at < line.size(); at += line[at] == '\\' ? 2 : 1) {
    if (line[at] == '"' && (at + 1 == line.size() || line[at + 1] == ' ')) return at;
  }
  return line.npos;
}

}  // namespace

bool LogLineReader::next(Record& record) {
  while (const std::optional<std::string_view> line = lines_.next()) {
    record.start(lines_.line_number());
    if (!trimmed(*line).empty() && read(*line, record)) return true;
  }
  return false;
}

void split_words(std::string_view line, std::vector<Word>& words) {
  words.clear();
  bool may_close = true;  // once false, it spares each later quote a search to the end of the line
  for (size_t at = 0; (at = line.find_first_not_of(' ', at)) != line.npos;) {
    const size_t close = line[at] == '"' && may_close ? find_closing_quote(line, at) : line.npos;
    const bool is_quoted = close != line.npos;
    may_close &= is_quoted || line[at] != '"';
    const size_t end = is_quoted ? close + 1 : std::min(line.find(' ', at), line.size());
    words.push_back({is_quoted ? line.substr(at + 1, close - at - 1) : line.substr(at, end - at), is_quoted});
    at = end;
  }
}

RequestLine split_request_line(std::string_view text) {
  const size_t space = text.find(' ');
  if (space == text.npos || text.starts_with("- ")) return {};
  const std::string_view target = trimmed(text.substr(space));
  return {text.substr(0, space), target.substr(0, target.rfind(" HTTP/"))};
}

}  // namespace sluice
