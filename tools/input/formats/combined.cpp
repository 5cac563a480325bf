// The common and combined formats of nginx and Apache:
//
//   192.0.2.1 - ada [14/Sep/2023:13:48:37 +0000] "GET /path HTTP/1.1" 200 5 "referer" "user agent"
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

// A line starts with the client. In Apache's vhost_combined format, the host comes before that.
void add_origin(std::string_view fields, Record& record) {
  const std::string_view first = fields.substr(0, fields.find(' '));
  const std::string_view rest = trimmed(fields.substr(first.size()));
  const std::string_view second = rest.substr(0, rest.find(' '));
  const bool has_host = second != "-" && parse_ip_address(second);
  record.add("client", has_host ? second : first);
  record.add("host", has_host ? first : "");
}

// The combined format ends with two headers, and the format in nginx's stock configuration adds X-Forwarded-For. They
// keep the log's escapes.
void add_headers(std::string_view fields, Record& record) {
  record.add_logged("Referer", take_quoted(fields).value_or(""));
  record.add_logged("User-Agent", take_quoted(fields).value_or(""));
  const std::string_view hops = take_quoted(fields).value_or("");
  const bool is_other_field = !parse_ip_address(trimmed(hops.substr(hops.rfind(',') + 1)));
  record.add("X-Forwarded-For", is_other_field ? "" : hops);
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
    add_origin(parts->before_time, record);
    add_headers(parts->after_request, record);
    return true;
  }

  std::string unescaped_url_;
};

}  // namespace

std::unique_ptr<RecordReader> open_combined_log(std::string_view sample, LineReader& lines) {
  return split_access_line(sample) ? std::make_unique<CombinedReader>(lines) : nullptr;
}

}  // namespace sluice
