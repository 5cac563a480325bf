#include "io/state/kept_copies.h"

#include <algorithm>

#include "io/state/file_store.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

// 0 unless `name` is that of a kept copy of `original`.
uint16_t number_of(std::string_view name, const char* original) {
  const std::string stem = std::string(original) + kKeptCopyStem;
  uint16_t number = 0;
  return name.starts_with(stem) && read_integer(name.substr(stem.size()), number) ? number : 0;
}

}  // namespace

int highest_kept_copy_number(const StateFolder& folder) {
  uint16_t highest = 0;
  for (const std::string& name : folder.names()) {
    highest = std::max({highest, number_of(name, kTableFileName), number_of(name, kHistoryFileName)});
  }
  return highest;
}

// A copy's history is written after its table, so it marks the copy as whole.
void move_kept_copies(const StateFolder& live, const StateFolder& state) {
  for (const std::string& name : live.names()) {
    const int number = number_of(name, kHistoryFileName);
    if (number == 0) continue;
    const std::string from = kKeptCopyStem + std::to_string(number);
    const std::string to = state.free_suffix({kTableFileName, kHistoryFileName}, kKeptCopyStem, number);
    for (const char* original : {kTableFileName, kHistoryFileName}) {
      if (const auto file = live.open(original + from)) state.replace_plain(original + to, file->bytes());
    }
    live.remove(kHistoryFileName + from);
    live.remove(kTableFileName + from);
  }
}

}  // namespace sluice
