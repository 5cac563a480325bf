// The access logs of AWS's Application and Classic Load Balancers. The latter's lack the first field, and end sooner.
//
//   https 2025-01-01T12:00:00.2Z app/a/1 192.0.2.1:5001 10.0.0.1:80 0.0 0.1 0.0 200 200 34 366 "GET url HTTP/1.1" ...
#include <span>

#include "tools/input/formats/formats.h"
#include "tools/input/formats/log_lines.h"

namespace sluice {
namespace {

// The places of the fields, counted from the time of the response.
constexpr size_t kClient = 2;
constexpr size_t kRequest = 11;
constexpr size_t kUserAgent = 12;
constexpr size_t kRequestTime = 20;

bool is_time(const Word& word) { return word.text.size() >= 20 && word.text[4] == '-' && word.text[10] == 'T'; }

// The words from the time on, or none if they are no entry.
std::span<const Word> fields_in(std::span<const Word> words) {
  if (!words.empty() && !is_time(words[0])) words = words.subspan(1);
  return words.size() > kRequest && is_time(words[0]) && words[kRequest].is_quoted ? words : std::span<const Word>();
}

class LoadBalancerReader : public LogLineReader {
 public:
  using LogLineReader::LogLineReader;

 private:
  bool read(std::string_view line, Record& record) override {
    split_words(line, words_);
    const std::span<const Word> fields = fields_in(words_);
    if (fields.empty()) refuse(R"(the line is not in a load balancer's format: its time or its "request" is missing)");
    const RequestLine request = split_request_line(fields[kRequest].text);
    const bool has_request_time = fields.size() > kRequestTime && is_time(fields[kRequestTime]);
    const std::string_view client = fields[kClient].text;
    record.add("time", fields[has_request_time ? kRequestTime : 0].text);
    record.add("method", request.method);
    record.add("url", request.url);
    // An IPv6 address may have no brackets before its port, which would then pass for a part of it.
    record.add("client", client.substr(0, client.rfind(':')));
    if (fields.size() > kUserAgent) record.add_logged("User-Agent", fields[kUserAgent].text);
    return true;
  }

  std::vector<Word> words_;
};

}  // namespace

std::unique_ptr<RecordReader> open_load_balancer_log(std::string_view sample, LineReader& lines) {
  std::vector<Word> words;
  split_words(sample, words);
  return fields_in(words).empty() ? nullptr : std::make_unique<LoadBalancerReader>(lines);
}

}  // namespace sluice
