#include "io/base/suggestion.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "tables/ascii_case.h"

namespace sluice {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter == to[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion_for(std::string_view word, std::span<const std::string_view> words) {
  constexpr size_t kLongestWordBytes = 32;
  const std::string folded = lower_case(word.substr(0, kLongestWordBytes));
  const auto distance = [&](std::string_view other) { return edit_distance(folded, lower_case(other)); };
  const std::string_view nearest = *std::ranges::min_element(words, {}, distance);
  const bool is_near = distance(nearest) <= std::max<size_t>(2, nearest.size() / 4) && distance(nearest) < word.size();
  return is_near ? fmt::format(R"(; did you mean "{}"?)", nearest) : "";
}

}  // namespace sluice
