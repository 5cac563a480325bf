#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tables/buckets/entry.h"
#include "tables/word_search.h"

namespace sluice {

inline constexpr unsigned kSlotsPerLine = 4;
inline constexpr uint64_t kMaxBuckets = 1'000'000'000'000;

// One cache line, with slots for four entries. The keys lie together so that they can be searched with vector compares.
struct alignas(64) Line {
  std::array<uint64_t, kSlotsPerLine> keys;
  std::array<uint64_t, kSlotsPerLine> states;
};

// The first 64 bytes of a table's memory; the lines follow.
struct alignas(64) TableHeader {
  static constexpr uint64_t kLayoutVersion = 1;

  uint64_t layout_version;
  uint64_t line_count;
  uint64_t promised_count;  // how many entries the table is sized to hold
  uint64_t live_count;      // how many it holds now
  uint64_t clock_ns;        // the latest time that the shard has seen; anchors are read relative to it
  uint64_t swept_ms;        // when the last complete refill pass began
  uint64_t moving_key;      // the key that is being moved, and so may be in two slots; otherwise 0
  uint64_t top_borrower;    // who took most of the entries past the promised count (see TableShares); 0 if nobody
};
static_assert(sizeof(Line) == 64 && sizeof(TableHeader) == 64);

// Where an entry lies. It is valid until the next insert, which may move the entry.
struct Slot {
  Line* line = nullptr;
  unsigned index = 0;

  explicit operator bool() const { return line != nullptr; }
  [[nodiscard]] uint64_t& key() const { return line->keys[index]; }
  [[nodiscard]] uint64_t& state() const { return line->states[index]; }
};

// The key of the entry that has this state, which must lie in a table.
inline const uint64_t& key_beside(const uint64_t& state) { return *(&state - kSlotsPerLine); }

// One of many keys that are looked up together, and the state that is the key's if the key has an entry.
struct Probe {
  uint64_t key;
  uint64_t* state;

  // False if the key is absent, or if an insert has moved its entry since the look-up.
  [[nodiscard]] bool is_hit() const { return key_beside(*state) == key; }
};

// A map of fixed size from key to state. It uses two-choice cuckoo hashing: a key can lie in either of two lines, and
// if both are full, an insert makes room by moving other entries to their other line.
//
// One thread at a time may use a table, and the caller owns its memory. Writes are ordered so that a process killed at
// any instant leaves a table that recover() can repair.
class BucketTable {
 public:
  static constexpr size_t kDeepSearchLines = 512;
  static constexpr size_t kMaxProbes = 160;

  // The size of a table that is 80% full at the promised count. Inserts that search kDeepSearchLines first fail at
  // about 96%. Throws std::invalid_argument if the count is over kMaxBuckets.
  static size_t bytes_for(uint64_t promised_count);
  // Makes an empty table. `memory` must be bytes_for(promised_count) zero bytes, aligned to 64.
  static BucketTable create(std::span<std::byte> memory, uint64_t promised_count);
  // A view of a table that `memory` already holds.
  explicit BucketTable(std::span<std::byte> memory);

  // Repairs the table after a kill: drops the second copy of an entry that was being moved, and counts the entries
  // again.
  void recover();

  // Looks up as many as kMaxProbes keys, with their fetches from memory overlapped. Locator does it in steps.
  void locate(std::span<Probe> probes) const;

  // Without always_inline, g++ finds that the function has no effect and drops the call.
  [[gnu::always_inline]] void prefetch(uint64_t key) const {
    __builtin_prefetch(first_line(key));
    __builtin_prefetch(second_line(key));
  }

  // Searches both lines at once, which is quicker than a branch on where the key is.
  [[nodiscard]] Slot find(uint64_t key) const { return find_in(first_line(key), second_line(key), key); }

  [[nodiscard]] bool may_hold(const Line& line, uint64_t key) const {
    return (unsigned{&line == first_line(key)} | unsigned{&line == second_line(key)}) != 0;
  }

  // Adds a key that is absent. It returns an empty Slot if it finds no room within `search_lines` lines, which is from
  // 2 to kDeepSearchLines.
  //
  // If both of the key's lines are full, `keep(slot)` is called for each entry that the search meets, which includes
  // every entry that is moved. It may rewrite the entry's state. If it returns false, the entry is erased to make room.
  template <class Keep>
  Slot insert(uint64_t key, uint64_t state, size_t search_lines, Keep keep) {
    Slot slot = find_in(first_line(key), second_line(key), 0);
    if (!slot) slot = make_room(key, search_lines, keep);
    if (!slot) return slot;
    fill(slot, key, state);
    ++header_->live_count;
    return slot;
  }

  // The same for a key that may be present, in which case it returns an empty Slot. It erases nothing, and at most
  // moves one entry out of the key's first line, if `may_move(slot)` agrees.
  template <class MayMove>
  Slot insert_if_easy(uint64_t key, uint64_t state, MayMove may_move) {
    Line* const first = first_line(key);
    Line* const second = second_line(key);
    if ((matches(*first, key) | matches(*second, key)) != 0) return {};
    Slot slot = find_in(first, second, 0);
    if (!slot) slot = move_one_out(first, may_move);
    if (!slot) return slot;
    fill(slot, key, state);
    ++header_->live_count;
    return slot;
  }

  void erase(Slot slot) {
    slot.key() = 0;
    --header_->live_count;
  }

  [[nodiscard]] TableHeader& header() const { return *header_; }
  [[nodiscard]] std::span<Line> lines() const { return {lines_, line_count_}; }

 private:
  friend class Locator;

  // One line that the breadth-first search for room has reached. It is the other line of the entry in slot `from_index`
  // of step `from`. The new key's own two lines have a `from` of -1.
  struct Step {
    Line* line;
    int16_t from;
    uint8_t from_index;
  };

  [[nodiscard]] Line* line_at(uint64_t hash) const {
    return lines_ + static_cast<uint64_t>((static_cast<__uint128_t>(hash) * line_count_) >> 64);
  }
  // The keys of one shard have similar placement bits, so those are left out of the choice of a line.
  [[nodiscard]] Line* first_line(uint64_t key) const { return line_at(key << kPlacementBits); }
  [[nodiscard]] Line* second_line(uint64_t key) const { return line_at(key * 0x9E37'79B9'7F4A'7C15); }
  // `line` is one of the key's two.
  [[nodiscard]] Line* other_line(uint64_t key, const Line* line) const {
    return first_line(key) + (second_line(key) - line);
  }

  // Another worker may have been the last to write this line. If it were fetched only for reading, the write would have
  // to ask that worker's core for it a second time.
  [[gnu::always_inline]] static void prefetch_for_writing(const Line* line) { __builtin_prefetch(line, 1); }

  // A bit for each slot of the line that holds the key.
  static unsigned matches(const Line& line, uint64_t key) { return match_four(line.keys.data(), key); }

  static Slot find_in(Line* first, Line* second, uint64_t key) {
    const unsigned bits = matches(*first, key) | matches(*second, key) << kSlotsPerLine;
    if (bits == 0) return {};
    const unsigned index = std::countr_zero(bits);
    Line* const both[] = {first, second};
    return {both[index / kSlotsPerLine], index % kSlotsPerLine};
  }

  // Keeps the writes before this call ahead of those after it. A kill stops the thread between two instructions, so
  // only reordering by the compiler matters, and no fence instruction is needed.
  static void keep_order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

  // The key is written last, so that the slot reads as empty until the entry is whole.
  static void fill(Slot empty, uint64_t key, uint64_t state) {
    keep_order();
    empty.state() = state;
    keep_order();
    empty.key() = key;
    keep_order();
  }

  // Returns the slot that it has freed, if any.
  template <class MayMove>
  Slot move_one_out(Line* full, MayMove may_move) {
    unsigned movable_bits = 0;
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      movable_bits |= unsigned{matches(*other_line(full->keys[index], full), 0) != 0} << index;
    }
    if (movable_bits == 0) return {};
    const Slot source{full, static_cast<unsigned>(std::countr_zero(movable_bits))};
    if (!may_move(source)) return {};
    Line* const other = other_line(source.key(), full);
    move(source, find_in(other, other, 0));
    return source;
  }

  template <class Keep>
  Slot make_room(uint64_t key, size_t search_lines, Keep keep) {
    assert(search_lines >= 2 && search_lines <= kDeepSearchLines);
    std::array<Step, kDeepSearchLines> steps;
    steps[0] = {first_line(key), -1, 0};
    steps[1] = {second_line(key), -1, 0};
    size_t step_count = 2;
    for (size_t at = 0; at < step_count; ++at) {
      Line* const line = steps[at].line;
      if (const Slot empty = find_in(line, line, 0)) return shift_along(steps.data(), at, empty);
      for (uint8_t index = 0; index < kSlotsPerLine; ++index) {
        const Slot slot{line, index};
        if (!keep(slot)) {
          erase(slot);
          return shift_along(steps.data(), at, slot);
        }
        if (step_count == search_lines) continue;
        Line* const other = other_line(slot.key(), line);
        __builtin_prefetch(other);
        steps[step_count++] = {other, static_cast<int16_t>(at), index};
      }
    }
    return {};
  }

  // `empty` is a free slot in the line of step `at`. This moves each entry on the path to that step into its other
  // line, the last entry first, and returns the slot that is then free in one of the new key's lines.
  Slot shift_along(const Step* steps, size_t at, Slot empty);
  void move(Slot source, Slot empty);

  TableHeader* header_;
  Line* lines_;
  size_t line_count_;
};

}  // namespace sluice
