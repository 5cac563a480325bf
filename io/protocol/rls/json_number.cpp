#include "io/protocol/rls/json_number.h"

#include <algorithm>

#include "tables/read_integer.h"

namespace sluice {
namespace {

bool take(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

std::string_view take_digits(std::string_view& text) {
  const auto* const end = std::ranges::find_if(text, [](char byte) { return byte < '0' || byte > '9'; });
  const std::string_view digits(text.begin(), end);
  text.remove_prefix(digits.size());
  return digits;
}

struct NumberParts {
  bool is_negative = false;
  std::string_view before_point = {};
  std::string_view after_point = {};
  int32_t exponent = 0;
};

// Follows the grammar of RFC 8259, section 6.
std::optional<NumberParts> parts_of(std::string_view text) {
  NumberParts parts{.is_negative = take(text, '-'), .before_point = take_digits(text)};
  if (parts.before_point.empty() || (parts.before_point.size() > 1 && parts.before_point[0] == '0')) return {};
  if (take(text, '.')) {
    parts.after_point = take_digits(text);
    if (parts.after_point.empty()) return {};
  }
  if (take(text, 'e') || take(text, 'E')) {
    const bool is_negative = !take(text, '+') && take(text, '-');
    if (!read_integer(take_digits(text), parts.exponent)) return {};
    if (is_negative) parts.exponent = -parts.exponent;
  }
  return text.empty() ? std::optional(parts) : std::nullopt;
}

// Returns false if the number no longer fits.
bool append_digit(uint64_t& number, char digit) {
  return !__builtin_mul_overflow(number, 10, &number) && !__builtin_add_overflow(number, digit - '0', &number);
}

}  // namespace

std::optional<uint64_t> read_whole_json_number(std::string_view text) {
  const std::optional<NumberParts> parts = parts_of(text);
  if (!parts) return {};
  // The exponent moves the point. The digits before it make the number, and those after it must all be 0.
  int64_t places_to_point = std::ssize(parts->before_point) + parts->exponent;
  uint64_t number = 0;
  for (const std::string_view digits : {parts->before_point, parts->after_point}) {
    for (const char digit : digits) {
      if (places_to_point-- > 0 ? !append_digit(number, digit) : digit != '0') return {};
    }
  }
  for (; places_to_point > 0 && number != 0; --places_to_point) {
    if (!append_digit(number, '0')) return {};
  }
  return parts->is_negative && number != 0 ? std::nullopt : std::optional(number);
}

}  // namespace sluice
