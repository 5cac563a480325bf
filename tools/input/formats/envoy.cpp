// Envoy's default access log, and Istio's, which has more fields before and after the five in quotes:
//
//   [2025-01-01T12:00:00.250Z] "GET /path HTTP/1.1" 200 - 0 5 2 1 "forwarded for" "user agent" "id" "host" "upstream"
#include <algorithm>

#include "tools/input/formats/formats.h"
#include "tools/input/formats/log_lines.h"

namespace sluice {
namespace {

constexpr std::string_view kQuotedFields[] = {"X-Forwarded-For", "User-Agent", "X-Request-Id", "host", "upstream_host"};

constexpr int kIstiosPeer = 3;  // counted from the word after those

bool is_entry(const std::vector<Word>& words) {
  return words.size() >= 2 && words[0].text.starts_with('[') && words[0].text.ends_with(']') && words[1].is_quoted;
}

class EnvoyReader : public LogLineReader {
 public:
  using LogLineReader::LogLineReader;

 private:
  bool read(std::string_view line, Record& record) override {
    split_words(line, words_);
    if (!is_entry(words_)) refuse(R"(the line is not in Envoy's format: it does not start with [time] "request")");
    const RequestLine request = split_request_line(words_[1].text);
    record.add("time", words_[0].text.substr(1, words_[0].text.size() - 2));
    record.add("method", request.method);
    record.add("url", request.url);
    const auto is_quoted = [](const Word& word, bool) { return word.is_quoted; };
    auto quoted = std::search_n(words_.begin() + 2, words_.end(), std::size(kQuotedFields), true, is_quoted);
    if (quoted == words_.end()) return true;
    for (const std::string_view name : kQuotedFields) record.add_logged(name, (quoted++)->text);
    if (words_.end() - quoted > kIstiosPeer) record.add_logged("downstream_remote_address", quoted[kIstiosPeer].text);
    return true;
  }

  std::vector<Word> words_;
};

}  // namespace

std::unique_ptr<RecordReader> open_envoy_log(std::string_view sample, LineReader& lines) {
  std::vector<Word> words;
  split_words(sample, words);
  return is_entry(words) ? std::make_unique<EnvoyReader>(lines) : nullptr;
}

}  // namespace sluice
