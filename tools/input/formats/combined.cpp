// The common and combined formats of nginx and Apache:
//
//   192.0.2.1 - ada [14/Sep/2023:13:48:37 +0000] "GET /path HTTP/1.1" 200 5 "referer" "user agent"
#include <algorithm>
#include <charconv>

#include "io/base/text.h"
#include "tables/routes/ip_address.h"
#include "tools/input/formats/formats.h"
#include "tools/input/formats/log_lines.h"

namespace sluice {
namespace {

struct AccessLine {
  std::string_view before_time;
  std::string_view time;
  std::string_view request;
  std::string_view after_request;
};

// Removes all up to the end of the next text in quotes, and returns that text.
std::optional<std::string_view> take_quoted(std::string_view& rest) {
  const size_t open = rest.find('"');
  if (open == rest.npos) return {};
  for (size_t at = open + 1; at < rest.size(); at += rest[at] == '\\' ? 2 : 1) {
    if (rest[at] != '"') continue;
    const std::string_view text = rest.substr(open + 1, at - open - 1);
    rest.remove_prefix(at + 1);
    return text;
  }
  return {};
}

// The client chooses the user name, which may contain brackets. A quote in it is always escaped, though, so the first
// `] "` in the line marks the end of the time.
std::optional<AccessLine> split_access_line(std::string_view line) {
  const size_t close = line.find("] \"");
  const size_t open = line.rfind('[', close);
  if (close == line.npos || open == line.npos || line.substr(open, close - open).find(':') == line.npos) return {};
  std::string_view rest = line.substr(close);
  const std::optional<std::string_view> request = take_quoted(rest);
  if (!request) return {};
  return AccessLine{trimmed(line.substr(0, open)), line.substr(open + 1, close - open - 1), *request, rest};
}

// The address in "192.0.2.1", in "192.0.2.1," and in "access.log:192.0.2.1", as grep prints it; or empty.
std::string_view address_in(std::string_view word) {
  if (word.ends_with(',')) word.remove_suffix(1);
  for (int prefixes = 0; prefixes <= 2 && !word.empty(); ++prefixes) {
    if (parse_ip_address(word)) return word;
    word.remove_prefix(std::min(word.find(':'), word.size() - 1) + 1);
  }
  return {};
}

// A line starts with the client, or with the list of X-Forwarded-For. Before that may come the host, in Apache's
// vhost_combined format, or what a container's log puts before each line. A dash ends all this.
void add_origin(std::string_view fields, std::vector<Word>& words, Record& record) {
  split_words(fields.substr(0, fields.find(" - ")), words);
  const auto is_address = [](const Word& word) { return !address_in(word.text).empty(); };
  auto client = std::ranges::find_if(words, is_address);
  if (client == words.end()) return record.add("client", words.empty() ? "" : words[0].text);
  if (client->text.ends_with(',')) {
    const std::string_view last = words.back().text;
    record.add("X-Forwarded-For", {address_in(client->text).data(), last.data() + last.size()});
  } else {
    if (client + 1 != words.end() && is_address(client[1])) ++client;  // the host was an address too
    record.add("client", address_in(client->text));
  }
  const bool has_host =
      client == words.begin() + 1 && std::ranges::count(words[0].text, ':') <= 1 && !words[0].text.starts_with('[');
  record.add("host", has_host ? words[0].text : "");
}

// The combined format ends with two headers, and the format in nginx's stock configuration adds X-Forwarded-For. They
// keep the log's escapes.
void add_headers(std::string_view fields, Record& record) {
  record.add_logged("Referer", take_quoted(fields).value_or(""));
  record.add_logged("User-Agent", take_quoted(fields).value_or(""));
  const std::string_view hops = take_quoted(fields).value_or("");
  const bool is_other_field = !parse_ip_address(trimmed(hops.substr(hops.rfind(',') + 1)));
  if (!is_other_field && record.value_of("X-Forwarded-For").empty()) record.add("X-Forwarded-For", hops);
}

// Undoes nginx's \xHH, and Apache's \" and \\ too.
std::string_view unescape(std::string_view text, std::string& buffer) {
  if (text.find('\\') == text.npos) return text;
  buffer.clear();
  while (!text.empty()) {
    uint8_t byte = text[0];
    size_t length = 1;
    if (text.starts_with("\\\"") || text.starts_with("\\\\")) {
      byte = text[1];
      length = 2;
    } else if (uint8_t coded = 0; text.starts_with("\\x") && text.size() >= 4 &&
                                  std::from_chars(text.data() + 2, text.data() + 4, coded, 16).ptr == text.data() + 4) {
      byte = coded;
      length = 4;
    }
    buffer += static_cast<char>(byte);
    text.remove_prefix(length);
  }
  return buffer;
}

class CombinedReader : public LogLineReader {
 public:
  using LogLineReader::LogLineReader;

 private:
  bool read(std::string_view line, Record& record) override {
    const std::optional<AccessLine> parts = split_access_line(line);
    if (!parts) refuse(R"(the line is not in the combined log format: it has no [time] "request")");
    const RequestLine request = split_request_line(parts->request);
    record.add("time", parts->time);
    record.add("method", request.method);
    record.add("url", unescape(request.url, unescaped_url_));
    add_origin(parts->before_time, words_, record);
    add_headers(parts->after_request, record);
    return true;
  }

  std::string unescaped_url_;
  std::vector<Word> words_;
};

}  // namespace

std::unique_ptr<RecordReader> open_combined_log(std::string_view sample, LineReader& lines) {
  return split_access_line(sample) ? std::make_unique<CombinedReader>(lines) : nullptr;
}

}  // namespace sluice
