#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/base/text.h"

namespace sluice {

// Reads the numbers and words of a time or a duration, from left to right.
class TimeScanner {
 public:
  static constexpr int64_t kBillion = 1'000'000'000;

  // `kind` ("time" or "duration") and `cure` go into error messages. All three views must outlive the scanner.
  TimeScanner(std::string_view text, std::string_view kind, std::string_view cure)
      : text_(text), rest_(trimmed(text)), kind_(kind), cure_(cure) {}

  [[noreturn]] void refuse(std::string_view cause = "cannot be read") const {
    throw std::invalid_argument(fmt::format("the {} {} {}; {}", kind_, in_quotes(text_), cause, cure_));
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  [[nodiscard]] bool sees_digit(size_t ahead = 0) const { return is_digit(peek(ahead)); }
  [[nodiscard]] bool sees_letter() const { return is_letter(peek()); }
  [[nodiscard]] size_t digits_ahead() const {
    return std::find_if_not(rest_.begin(), rest_.end(), is_digit) - rest_.begin();
  }

  bool skip_one_of(std::string_view marks) {
    if (at_end() || std::count(marks.begin(), marks.end(), rest_[0]) == 0) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void skip_all_of(std::string_view marks) {
    while (skip_one_of(marks)) continue;
  }

  uint64_t number(size_t least_digits, size_t most_digits) {
    uint64_t value = 0;
    size_t count = 0;
    for (; count < most_digits && sees_digit(count); ++count) value = value * 10 + (peek(count) - '0');
    if (count < least_digits) refuse();
    rest_.remove_prefix(count);
    return value;
  }

  // Reads a decimal point or comma and the digits after it, as billionths. Returns 0 if no fraction comes next.
  int64_t billionths() {
    if (!sees_digit(1) || !skip_one_of(".,")) return 0;
    int64_t value = 0;
    for (int64_t scale = kBillion / 10; sees_digit(); scale /= 10) value += scale * number(1, 1);
    return value;
  }

  // Reads a run of letters and returns it in lower case. It is empty if no letter comes next.
  std::string word() {
    const size_t length = std::find_if_not(rest_.begin(), rest_.end(), is_letter) - rest_.begin();
    std::string letters = lower_case(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return letters;
  }

 private:
  static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
  static bool is_letter(char byte) { return fold_case(byte) >= 'a' && fold_case(byte) <= 'z'; }

  std::string_view text_;
  std::string_view rest_;
  std::string_view kind_;
  std::string_view cure_;
};

}  // namespace sluice
