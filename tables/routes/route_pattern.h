// The syntax of a route: its path, its methods, and the templates that name its buckets. Each parser throws
// std::invalid_argument, naming the cause.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

inline constexpr size_t kMaxPatternSegments = 64;

inline constexpr std::string_view kBearerScheme = "Bearer ";

struct PatternSegment {
  enum class Kind : uint8_t { literal, capture, any_segments };
  Kind kind;
  std::string text;  // a literal, decoded and in lower case, or a capture's name
};
using PathPattern = std::vector<PatternSegment>;

// The non-empty segments of a path, percent-decoded if `decode` is set. Unlike UrlPath, this takes a path of any
// length, and gives no special meaning to dots, "?" or "#".
std::vector<std::string> segments_of(std::string_view path, bool decode);

PathPattern parse_path(std::string_view path);

// Whether the two patterns fit exactly the same paths. The names of their captures do not matter.
bool same_shape(const PathPattern& left, const PathPattern& right);

// Returns the name of an HTTP method in upper case.
std::string parse_method(std::string_view method);

// Returns a route's host as requests are compared with it: "api.example.com", or ".example.com" for "*.example.com".
std::string parse_host(std::string_view host);

struct TemplatePiece {
  enum class Kind : uint8_t {
    text,
    header,
    segment,
    segment_from_end,
    client,
    bearer,
    query,
    cookie,
    host,
    method,
    authorization,  // that header, with a Bearer token's scheme spelt as kBearerScheme
  };
  Kind kind;
  size_t position = 0;    // the index of a `segment`; for `segment_from_end`, 1 is the last
  std::string text = {};  // the text itself, or the name of a header, a query parameter or a cookie

  auto operator<=>(const TemplatePiece&) const = default;  // NOLINT(modernize-use-nullptr)
};
using NameTemplate = std::vector<TemplatePiece>;

// Parses a template such as "{group}/{vm}" or "{header:X-Tenant}". A capture of `pattern` beats a built-in of
// the same name.
NameTemplate parse_template(std::string_view text, const PathPattern& pattern);

// Parses a route's region, which is one capture of `pattern`.
TemplatePiece parse_region(std::string_view text, const PathPattern& pattern);

// An `authorization` piece counts as a `header` too.
bool has_piece(const NameTemplate& pieces, std::initializer_list<TemplatePiece::Kind> kinds);

// Whether a header or a query parameter is called like a credential, as X-Api-Key and access_token are.
bool is_credential_name(std::string_view spelling);

// Whether the names that the template makes hold a credential: a token, a cookie, or what is called like one.
bool holds_credential(const NameTemplate& pieces);

// For messages: a sentence that lists what the templates of a route with this path may hold.
std::string template_contents(const PathPattern& pattern);

}  // namespace sluice
