#include "io/base/duration_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/base/time_scanner.h"

namespace sluice {
namespace {

struct Unit {
  std::string_view symbol;
  std::string_view name;
  uint64_t ms;
};
constexpr Unit kUnits[] = {{"d", "days", 86'400'000},
                           {"h", "hours", 3'600'000},
                           {"m", "minutes", 60'000},
                           {"s", "seconds", 1'000},
                           {"ms", "milliseconds", 1}};

}  // namespace

uint64_t parse_duration_ms(std::string_view text) {
  TimeScanner in(text, "duration", R"(write it as "30s", "1m" or "1h30m")");
  uint64_t total_ms = 0;
  const Unit* unit = std::begin(kUnits);
  do {
    const uint64_t count = in.number(1, 9);
    if (in.peek() == ',') in.refuse("has a comma that can mark thousands or decimals");
    const uint64_t billionths = in.billionths();
    in.skip_all_of(" ");
    const std::string word = in.word();
    unit = std::find_if(unit, std::end(kUnits), [&](const Unit& known) {
      return word == known.symbol || (word.size() >= 3 && known.name.starts_with(word));
    });
    if (unit == std::end(kUnits))
      in.refuse(word.empty() ? "has no unit" : "has a unit that is unknown or out of order");
    if (billionths * unit->ms % TimeScanner::kBillion != 0) in.refuse("is finer than a millisecond");
    total_ms += count * unit->ms + billionths * unit->ms / TimeScanner::kBillion;
    ++unit;
    in.skip_all_of(" ");
  } while (!in.at_end());
  return total_ms;
}

std::string format_duration(uint64_t duration_ms) {
  std::string text;
  for (const Unit& unit : kUnits) {
    if (duration_ms >= unit.ms) text += fmt::format("{}{}", duration_ms / unit.ms, unit.symbol);
    duration_ms %= unit.ms;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace sluice
