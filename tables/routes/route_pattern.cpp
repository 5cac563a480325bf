#include "tables/routes/route_pattern.h"

#include <algorithm>
#include <stdexcept>

#include "sluice/check.h"
#include "tables/ascii_case.h"
#include "tables/routes/route_request.h"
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

// The placeholders that take a name, as {header:X-Tenant} does.
struct NamedSource {
  std::string_view prefix;
  TemplatePiece::Kind kind;
  std::string_view usage;
};
constexpr NamedSource kNamedSources[] = {
    {"header:", TemplatePiece::Kind::header, "{header:...} needs a header's name, as in {header:X-Tenant}"},
    {"query:", TemplatePiece::Kind::query, "{query:...} needs a parameter's name, as in {query:api_key}"},
    {"cookie:", TemplatePiece::Kind::cookie, "{cookie:...} needs a cookie's name, as in {cookie:session}"}};

constexpr std::pair<std::string_view, TemplatePiece::Kind> kBuiltIns[] = {{"client", TemplatePiece::Kind::client},
                                                                          {"bearer", TemplatePiece::Kind::bearer},
                                                                          {"host", TemplatePiece::Kind::host},
                                                                          {"method", TemplatePiece::Kind::method}};

// The names of parameters and cookies are freer than those of headers: "filter[org]", "$key".
bool is_parameter_name(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](char byte) {
    return byte > ' ' && byte < 0x7f && std::string_view("&=;,\"\\{").find(byte) == std::string_view::npos;
  });
}

TemplatePiece parse_placeholder(std::string_view name, const PathPattern& pattern) {
  for (const auto& [prefix, kind, usage] : kNamedSources) {
    if (!equal_folded(name.substr(0, prefix.size()), prefix)) continue;
    name.remove_prefix(prefix.size());
    name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
    if (!(kind == TemplatePiece::Kind::header ? is_word(name) : is_parameter_name(name))) refuse(std::string(usage));
    const bool is_authorization = kind == TemplatePiece::Kind::header && equal_folded(name, "Authorization");
    return {.kind = is_authorization ? TemplatePiece::Kind::authorization : kind, .text = std::string(name)};
  }
  bool from_end = false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    from_end |= pattern[at].kind == Kind::any_segments;
    if (pattern[at].kind != Kind::capture || pattern[at].text != name) continue;
    if (from_end) return {TemplatePiece::Kind::segment_from_end, pattern.size() - at};
    return {TemplatePiece::Kind::segment, at};
  }
  for (const auto& [built_in, kind] : kBuiltIns) {
    if (name == built_in) return {kind};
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
  for (char& byte : name) byte = raise_case(byte);
  return name;
}

std::string parse_host(std::string_view host) {
  std::string_view name = host.substr(host.starts_with("*.") ? 2 : 0);
  const bool is_wildcard = name.size() < host.size();
  if (name.ends_with('.')) name.remove_suffix(1);
  const bool is_ipv6 = !is_wildcard && name.starts_with('[') && name.ends_with(']') && parse_ip_address(name);
  if (!is_ipv6 && (!is_word(name) || name.starts_with('.') || name.ends_with('.') || name.size() > kMaxHostBytes)) {
    refuse("\"" + std::string(host) +
           R"(" is no host; write it with no scheme, port or path, as in "api.example.com" or "*.example.com")");
  }
  return (is_wildcard ? "." : "") + lower_case(name);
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

TemplatePiece parse_region(std::string_view text, const PathPattern& pattern) {
  for (const PatternSegment& segment : pattern) {
    if (segment.kind != Kind::capture || text != "{" + segment.text + "}") continue;
    return parse_placeholder(segment.text, pattern);
  }
  refuse(R"(a route's region must be one segment that its path captures, as "{location}" is in /locations/{location})");
}

bool has_piece(const NameTemplate& pieces, std::initializer_list<TemplatePiece::Kind> kinds) {
  const auto is_of_kind = [](TemplatePiece::Kind kind, TemplatePiece::Kind wanted) {
    return kind == wanted || (kind == TemplatePiece::Kind::authorization && wanted == TemplatePiece::Kind::header);
  };
  return std::ranges::find_first_of(pieces, kinds, is_of_kind, &TemplatePiece::kind) != pieces.end();
}

bool is_credential_name(std::string_view spelling) {
  const std::string name = lower_case(spelling);
  const auto holds = [&](std::string_view part) { return name.find(part) != name.npos; };
  const auto ends_with = [&](std::string_view part) { return name.ends_with(part); };
  constexpr std::string_view kAnywhere[] = {"authorization", "authentication", "cookie",  "token",     "secret",
                                            "passw",         "credential",     "session", "signature", "jwt",
                                            "bearer",        "assertion",      "apikey",  "api-key",   "api_key"};
  constexpr std::string_view kAtTheEnd[] = {"key", "auth", "sig"};
  return std::ranges::any_of(kAnywhere, holds) || std::ranges::any_of(kAtTheEnd, ends_with);
}

bool holds_credential(const NameTemplate& pieces) {
  return std::any_of(pieces.begin(), pieces.end(), [](const TemplatePiece& piece) {
    using enum TemplatePiece::Kind;
    if (piece.kind == header || piece.kind == query) return is_credential_name(piece.text);
    return piece.kind == authorization || piece.kind == bearer || piece.kind == cookie;
  });
}

std::string template_contents(const PathPattern& pattern) {
  std::string captures;
  for (const PatternSegment& segment : pattern) {
    if (segment.kind == Kind::capture) captures += (captures.empty() ? "{" : ", {") + segment.text + "}";
  }
  return "a template may hold plain text, {header:NAME}, and what the path captures, which beats the built-in "
         "{client}, {bearer}, {host}, {method}, {query:NAME} and {cookie:NAME}" +
         (captures.empty() ? "; unlike /tenants/{tenant}, this path captures nothing" : "; this path has: " + captures);
}

}  // namespace sluice
