#include "tables/routes/route_pattern.h"

#include <algorithm>
#include <stdexcept>

#include "sluice/check.h"
#include "tables/ascii_case.h"
#include "tables/routes/url_path.h"

namespace sluice {
namespace {

using Kind = PatternSegment::Kind;

[[noreturn]] void refuse(const std::string& cause) { throw std::invalid_argument(cause); }

bool is_word(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char byte) {
    byte = fold_case(byte);
    return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_' || byte == '.';
  });
}

std::string percent_decoded(std::string_view text) {
  std::string decoded(text.size(), '\0');
  decoded.resize(decode_percents(text, decoded.data()));
  return decoded;
}

PatternSegment parse_segment(std::string_view raw) {
  if (raw == "**") return {Kind::any_segments, {}};
  if (raw.front() == '{' && raw.back() == '}' && is_word(raw.substr(1, raw.size() - 2))) {
    return {Kind::capture, std::string(raw.substr(1, raw.size() - 2))};
  }
  if (raw.find_first_of("{}*") != raw.npos) {
    refuse("the path segment " + std::string(raw) + " must be plain text, {name} for one segment, or ** for many");
  }
  const std::string text = percent_decoded(raw);
  if (text == "." || text == "..") refuse("a route's path cannot hold . or ..");
  if (text.size() > kMaxNameBytes) refuse("a path segment is longer than 512 bytes");
  return {Kind::literal, lower_case(text)};
}

TemplatePiece parse_placeholder(std::string_view name, const PathPattern& pattern) {
  constexpr std::string_view kHeader = "header:";
  if (equal_folded(name.substr(0, kHeader.size()), kHeader)) {
    name.remove_prefix(kHeader.size());
    name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
    if (!is_word(name)) refuse("{header:...} needs a header's name, as in {header:X-Tenant}");
    return {.kind = TemplatePiece::Kind::header, .text = std::string(name)};
  }
  bool from_end = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    from_end |= pattern[at].kind == Kind::any_segments;
    if (pattern[at].kind != Kind::capture || pattern[at].text != name) continue;
    if (from_end) return {TemplatePiece::Kind::segment_from_end, pattern.size() - at};
    return {TemplatePiece::Kind::segment, at};
  }
  refuse("the route's path has no {" + std::string(name) + "}; " + template_contents(pattern));
}

}  // namespace

std::vector<std::string> segments_of(std::string_view path, bool decode) {
  std::vector<std::string> segments;
  for (size_t at = path.find_first_not_of('/'); at != path.npos; at = path.find_first_not_of('/', at)) {
    const std::string_view raw = path.substr(at, path.find('/', at) - at);
    segments.push_back(decode ? percent_decoded(raw) : std::string(raw));
    at += raw.size();
  }
  return segments;
}

PathPattern parse_path(std::string_view path) {
  if (!path.starts_with('/')) refuse("a route's path must start with /");
  if (path.find_first_of("?#") != path.npos) refuse("a route's path cannot hold a query or a fragment");
  PathPattern pattern;
  for (const std::string& raw : segments_of(path, false)) {
    const PatternSegment segment = parse_segment(raw);
    const auto is_twin = [&](const PatternSegment& old) {
      return old.kind == segment.kind && old.text == segment.text;
    };
    if (segment.kind != Kind::literal && std::any_of(pattern.begin(), pattern.end(), is_twin)) {
      refuse("a route's path can hold " + raw + " only once");
    }
    if (pattern.size() == kMaxPatternSegments) refuse("a route's path has more than 64 segments");
    pattern.push_back(segment);
  }
  return pattern;
}

bool same_shape(const PathPattern& left, const PathPattern& right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(), [](const auto& one, const auto& other) {
    return one.kind == other.kind && (one.kind != Kind::literal || one.text == other.text);
  });
}

std::string parse_method(std::string_view method) {
  if (!is_word(method)) refuse("\"" + std::string(method) + "\" is not one HTTP method; leave methods out to fit all");
  std::string name(method);
  for (char& byte : name) byte = byte >= 'a' && byte <= 'z' ? static_cast<char>(byte - 32) : byte;
  return name;
}

NameTemplate parse_template(std::string_view text, const PathPattern& pattern) {
  if (text.size() > kMaxNameBytes) refuse("a subscription or resource template is longer than 512 bytes");
  NameTemplate pieces;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t brace = std::min(rest.find_first_of("{}"), rest.size());
    if (brace > 0) {
      pieces.push_back({.kind = TemplatePiece::Kind::text, .text = std::string(rest.substr(0, brace))});
      rest.remove_prefix(brace);
      continue;
    }
    const size_t close = rest.find('}');
    if (close == 0 || close == rest.npos) refuse("the braces in " + std::string(text) + " do not pair up");
    pieces.push_back(parse_placeholder(rest.substr(1, close - 1), pattern));
    rest.remove_prefix(close + 1);
  }
  return pieces;
}

std::string template_contents(const PathPattern& pattern) {
  std::string captures;
  for (const PatternSegment& segment : pattern) {
    if (segment.kind == Kind::capture) captures += (captures.empty() ? "{" : ", {") + segment.text + "}";
  }
  return "a template may hold plain text, {header:NAME}, and what the path captures" +
         (captures.empty() ? ", as in /tenants/{tenant}; this path captures nothing" : ": " + captures);
}

}  // namespace sluice
