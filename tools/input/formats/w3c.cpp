// The W3C extended log format. IIS writes it with spaces between the values, and CloudFront with tabs.
//
//   #Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent)
//   2025-01-01 12:00:00 GET /path - 192.0.2.1 curl/8.5
#include <fmt/format.h>

#include <algorithm>

#include "io/base/percent_encoding.h"
#include "io/base/text.h"
#include "tools/input/formats/formats.h"
#include "tools/input/formats/log_lines.h"

namespace sluice {
namespace {

constexpr std::string_view kFieldsDirective = "#Fields:";

bool names_fields(std::string_view line) {
  return equal_folded(line.substr(0, kFieldsDirective.size()), kFieldsDirective);
}

void split_at_tabs(std::string_view line, std::vector<Word>& words) {
  words.clear();
  for (size_t at = 0; at <= line.size(); at += words.back().text.size() + 1) {
    words.push_back({line.substr(at, line.find('\t', at) - at), false});
  }
}

// CloudFront escapes a value with percent signs. A URL's own escapes are thus escaped twice, and only that is undone.
std::string from_cloudfront(std::string_view value, bool is_url) {
  if (!is_url) return percent_decoded(value);
  std::string url;
  for (size_t at = 0; at < value.size(); at += value.substr(at).starts_with("%25") ? 3 : 1) url += value[at];
  return url;
}

// IIS writes a plus sign for a space.
std::string from_iis(std::string_view value, bool is_url) {
  std::string text(value);
  if (!is_url) std::ranges::replace(text, '+', ' ');
  return text;
}

class W3cReader : public LogLineReader {
 public:
  using LogLineReader::LogLineReader;

 private:
  bool read(std::string_view line, Record& record) override {
    if (names_fields(line)) read_names(line.substr(kFieldsDirective.size()));  // a restart may change them
    if (line.starts_with('#')) return false;
    const bool has_tabs = line.find('\t') != line.npos;
    has_tabs ? split_at_tabs(line, words_) : split_words(line, words_);
    if (words_.size() != names_.size()) {
      refuse(fmt::format("the line has {} fields, and #Fields above it names {}", words_.size(), names_.size()));
    }
    for (size_t at = 0; at < names_.size(); ++at) {
      const std::string_view value = words_[at].text;
      const bool is_url = names_[at].starts_with("cs-uri");
      if (words_[at].is_quoted || value.find(has_tabs ? '%' : '+') == value.npos) {
        record.add_logged(names_[at], value);
      } else {
        record.add(names_[at], has_tabs ? from_cloudfront(value, is_url) : from_iis(value, is_url));
      }
    }
    return true;
  }

  void read_names(std::string_view list) {
    std::string spaced(list);
    std::ranges::replace(spaced, '\t', ' ');
    split_words(spaced, words_);
    names_.clear();
    for (const Word& word : words_) names_.emplace_back(word.text);
  }

  std::vector<std::string> names_;
  std::vector<Word> words_;
};

}  // namespace

std::unique_ptr<RecordReader> open_w3c_log(std::string_view sample, LineReader& lines) {
  return names_fields(sample) ? std::make_unique<W3cReader>(lines) : nullptr;
}

}  // namespace sluice
