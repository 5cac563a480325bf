#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "tables/word_search.h"

namespace sluice {

// A map from a name's hash to an index, which is filled once and then only read. Each hash has a home line, and lies
// there or in the next line that had room. A line is searched whole and is seldom full, so a lookup usually costs one
// fetch from memory and no mispredicted branch.
class HashIndex {
 public:
  explicit HashIndex(size_t most = 0) : lines_((most + kMeanPerLine - 1) / kMeanPerLine) {}

  // The hash's value, which is first set to `initial` if the hash is absent. The caller must add no more hashes than
  // the constructor's `most`.
  uint32_t& at(uint64_t hash, uint32_t initial) {
    for (size_t at = home_of(hash);; at = after(at)) {
      Line& line = lines_[at];
      if (const unsigned bits = line.matches(tag_of(hash))) return line.values[std::countr_zero(bits)];
      if (line.is_full()) continue;
      const unsigned slot = std::countr_zero(line.matches(0));
      line.tags[slot] = tag_of(hash);
      return line.values[slot] = initial;
    }
  }

  [[nodiscard]] const uint32_t* find(uint64_t hash) const {
    if (empty()) return nullptr;
    for (size_t at = home_of(hash);; at = after(at)) {
      const Line& line = lines_[at];
      if (const unsigned bits = line.matches(tag_of(hash))) return &line.values[std::countr_zero(bits)];
      if (!line.is_full()) return nullptr;
    }
  }

  [[gnu::always_inline]] void prefetch(uint64_t hash) const { __builtin_prefetch(lines_.data() + home_of(hash)); }
  [[nodiscard]] bool empty() const { return lines_.empty(); }

 private:
  static constexpr unsigned kSlots = 5;
  static constexpr unsigned kMeanPerLine = 2;

  struct alignas(64) Line {
    std::array<uint64_t, kSlots> tags = {};
    std::array<uint32_t, kSlots> values = {};

    [[nodiscard]] bool is_full() const { return tags.back() != 0; }
    [[nodiscard]] unsigned matches(uint64_t tag) const {
      return match_four(tags.data(), tag) | unsigned{tags[4] == tag} << 4;
    }
  };

  // What is stored for a hash. It is never 0, which marks an empty slot.
  static uint64_t tag_of(uint64_t hash) { return hash | 1; }
  [[nodiscard]] size_t home_of(uint64_t hash) const {
    return static_cast<size_t>((__uint128_t{tag_of(hash)} * lines_.size()) >> 64);
  }
  [[nodiscard]] size_t after(size_t at) const { return at + 1 == lines_.size() ? 0 : at + 1; }

  std::vector<Line> lines_;
};

}  // namespace sluice
