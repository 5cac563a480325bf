#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace sluice {

// A map from a name's hash to a small value, filled once and then only read: linear probing, at most half full.
template <class Value>
class HashIndex {
 public:
  explicit HashIndex(size_t most = 0) : cells_(std::bit_ceil(2 * most + 1)), mask_(cells_.size() - 1) {}

  // Adds the hash with `initial` if it is absent.
  Value& at(uint64_t hash, const Value& initial) {
    Cell& cell = cells_[position_of(hash)];
    if (cell.tag == 0) cell = {tag_of(hash), initial};
    return cell.value;
  }

  [[nodiscard]] const Value* find(uint64_t hash) const {
    const Cell& cell = cells_[position_of(hash)];
    return cell.tag == 0 ? nullptr : &cell.value;
  }

  [[gnu::always_inline]] void prefetch(uint64_t hash) const { __builtin_prefetch(&cells_[home_of(hash)]); }
  [[nodiscard]] bool empty() const { return mask_ == 0; }

 private:
  struct Cell {
    uint64_t tag = 0;
    Value value = {};
  };

  static uint64_t tag_of(uint64_t hash) { return hash | 1; }
  [[nodiscard]] size_t home_of(uint64_t hash) const { return (hash >> 1) & mask_; }

  [[nodiscard]] size_t position_of(uint64_t hash) const {
    size_t at = home_of(hash);
    while (cells_[at].tag != tag_of(hash) && cells_[at].tag != 0) at = (at + 1) & mask_;
    return at;
  }

  std::vector<Cell> cells_;
  size_t mask_;
};

}  // namespace sluice
