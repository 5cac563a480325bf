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

struct PatternSegment {
  enum class Kind : uint8_t { literal, capture, any_segments };
  Kind kind;
  std::string text;  // a literal, decoded and in lower case, or a capture's name
};
using PathPattern = std::vector<PatternSegment>;

PathPattern parse_path(std::string_view path);

// Whether the two fit the same paths.
bool same_shape(const PathPattern& left, const PathPattern& right);

// In upper case.
std::string parse_method(std::string_view method);

struct TemplatePiece {
  enum class Kind : uint8_t { text, header, segment, segment_from_end };
  Kind kind;
  size_t position = 0;    // of a segment; from the end, the last is 1
  std::string text = {};  // or the header's name

  auto operator<=>(const TemplatePiece&) const = default;  // NOLINT(modernize-use-nullptr)
};
using NameTemplate = std::vector<TemplatePiece>;

// "{group}/{vm}" or "{header:X-Tenant}". Its captures are those of `pattern`.
NameTemplate parse_template(std::string_view text, const PathPattern& pattern);

}  // namespace sluice
