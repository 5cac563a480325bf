#include "tools/load/replies.h"

#include <charconv>
#include <stdexcept>
#include <string>

#include "io/client/channel.h"
#include "io/formats/text.h"
#include "tables/hash.h"

namespace sluice::load {
namespace {

constexpr size_t kQuotedBytes = 300;

[[noreturn]] void refuse(std::string_view what, std::string_view reply = {}) {
  throw std::runtime_error(std::string(what) + (reply.empty() ? "" : ": ") + printable(reply.substr(0, kQuotedBytes)));
}

int64_t leading_number(std::string_view text, std::string_view complaint) {
  int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) refuse(complaint, text);
  return number;
}

bool is_consistent(const wire::PackedAnswer& answer) {
  const bool waits = answer.retry_after_ms != 0;
  if (answer.verdict == Verdict::admitted) return answer.refused_by == 0 && !waits;
  if (answer.verdict == Verdict::throttled) return answer.refused_by != 0 && waits;
  return answer.verdict < Verdict::error && !waits;
}

// Takes one RESP value that is not an aggregate, or an array's opening, from the front of the input.
struct RedisToken {
  char type;
  std::string_view text;
};
std::optional<RedisToken> take_token(std::string_view& input) {
  size_t end = 1;
  while (end < input.size() && input[end] != '\r') ++end;  // lines are too short for memchr to pay
  if (end + 2 > input.size()) return {};
  RedisToken token{input[0], input.substr(1, end - 1)};
  input.remove_prefix(end + 2);
  if (token.type == '$') {
    const int64_t size = leading_number(token.text, "the reply is not Redis's");
    if (size < 0) return token;
    if (static_cast<size_t>(size) + 2 > input.size()) return {};
    token.text = input.substr(0, size);
    input.remove_prefix(size + 2);
  } else if (token.type != '+' && token.type != ':' && token.type != '*') {
    refuse(token.type == '-' ? "the server answered" : "the reply is not Redis's", token.text);
  }
  return token;
}

Verdict verdict_in(const RedisToken& first) {
  if (first.type == ':') return first.text == "0" ? Verdict::admitted : Verdict::throttled;
  for (const Verdict verdict : {Verdict::admitted, Verdict::throttled, Verdict::too_costly, Verdict::overloaded}) {
    if (first.text == name_of(verdict)) return verdict;
  }
  refuse("the reply does not start with a verdict", first.text);
}

}  // namespace

std::optional<NativeReply> read_native(std::string_view input, std::span<Verdict> verdicts) {
  if (input.size() < wire::kHeaderBytes) return {};
  wire::Reader reader(input);
  const auto header = reader.get<wire::Header>();
  if (header.magic != wire::kMagic || header.length < wire::kHeaderBytes) refuse("the reply is not Sluice's", input);
  if (input.size() < header.length) return {};
  if (header.type == wire::Type::error) {
    refuse("the server answered", cause_of({header, input.substr(wire::kHeaderBytes)}));
  }
  if (header.type != wire::Type::answers || header.count != verdicts.size() ||
      header.length != wire::kHeaderBytes + verdicts.size() * wire::kAnswerBytes) {
    refuse("the reply does not have one answer for each check");
  }
  for (Verdict& verdict : verdicts) {
    const auto answer = reader.get<wire::PackedAnswer>();
    if (!is_consistent(answer)) {
      const bool explained = answer.fault > Fault::none && answer.fault <= Fault::no_answer;
      refuse(explained ? describe(answer.fault) : "an answer's wait or levels contradict its verdict");
    }
    verdict = answer.verdict;
  }
  return NativeReply{header.length, header.id};
}

std::optional<TextReply> read_redis(std::string_view input) {
  std::string_view rest = input;
  const auto opening = take_token(rest);
  if (!opening) return {};
  const int64_t count = opening->type == '*' ? leading_number(opening->text, "the reply is not Redis's") : 0;
  Verdict verdict = Verdict::admitted;
  for (int64_t index = 0; index < count; ++index) {
    const auto element = take_token(rest);
    if (!element) return {};
    if (element->type == '*') refuse("the reply has an array within an array");
    if (index == 0) verdict = verdict_in(*element);
  }
  return TextReply{input.size() - rest.size(), verdict};
}

std::optional<std::string_view> HttpResponse::header(std::string_view name) const {
  for (size_t end = head.find('\n'); end != std::string_view::npos; end = head.find('\n', end + 1)) {
    const std::string_view line = head.substr(end + 1);
    if (line.size() <= name.size() || line[name.size()] != ':' || !equal_folded(line.substr(0, name.size()), name))
      continue;
    const size_t begin = std::min(line.find_first_not_of(' ', name.size() + 1), line.size());
    return line.substr(begin, line.find('\r') - begin);
  }
  return {};
}

Verdict HttpResponse::verdict() const {
  if (status / 100 == 2) return Verdict::admitted;
  if (status == 429) return Verdict::throttled;
  return status == 503 ? Verdict::overloaded : Verdict::error;
}

std::optional<HttpResponse> read_http_response(std::string_view input, bool to_head_request) {
  constexpr std::string_view kVersion = "HTTP/1.";
  constexpr size_t kStatusAt = kVersion.size() + 2;
  if (input.size() < kStatusAt) return {};
  if (!input.starts_with(kVersion)) refuse("the reply is not HTTP", input);
  const size_t head_end = input.find("\r\n\r\n", kStatusAt);
  if (head_end == std::string_view::npos) return {};
  HttpResponse response{.size = head_end + 4, .head = input.substr(0, head_end)};
  response.status = leading_number(input.substr(kStatusAt, 3), "the reply is not HTTP");
  if (to_head_request || response.status == 204) return response;
  const auto length = response.header("content-length");
  if (!length) refuse("the response has no Content-Length", response.head);
  const uint64_t body_bytes = leading_number(*length, "the Content-Length is no number");
  if (body_bytes > input.size() - response.size) return {};
  response.body = input.substr(response.size, body_bytes);
  response.size += body_bytes;
  return response;
}

std::optional<TextReply> read_http(std::string_view input) {
  const auto response = read_http_response(input);
  if (!response) return {};
  const Verdict verdict = response->verdict();
  if (verdict == Verdict::error) refuse("the server answered " + std::to_string(response->status), response->body);
  return TextReply{response->size, verdict};
}

}  // namespace sluice::load
