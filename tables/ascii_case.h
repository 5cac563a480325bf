// Letter case, for ASCII only. Every other byte stays as it is, whatever the locale.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

namespace sluice {

constexpr char fold_case(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + 32) : byte; }

constexpr char raise_case(char byte) { return byte >= 'a' && byte <= 'z' ? static_cast<char>(byte - 32) : byte; }

constexpr bool equal_folded(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  for (size_t i = 0; i < left.size(); ++i) {
    if (fold_case(left[i]) != fold_case(right[i])) return false;
  }
  return true;
}

constexpr bool equals_any_folded(std::string_view text, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (equal_folded(text, word)) return true;
  }
  return false;
}

inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& byte : lower) byte = fold_case(byte);
  return lower;
}

}  // namespace sluice
