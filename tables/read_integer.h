#pragma once

#include <charconv>
#include <concepts>
#include <string_view>

namespace sluice {

// Returns true if the whole text is an integer that fits the type. Spaces and a plus sign are refused.
template <std::integral Integer>
[[nodiscard]] bool read_integer(std::string_view text, Integer& value, int base = 10) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  return error == std::errc{} && stop == end;
}

}  // namespace sluice
