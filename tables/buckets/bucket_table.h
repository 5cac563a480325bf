#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tables/entry.h"
#include "tables/word_search.h"

namespace sluice {

inline constexpr unsigned kSlotsPerLine = 4;
inline constexpr uint64_t kMaxBuckets = 1'000'000'000'000;

// The keys lie together so that one vector compare searches a line.
struct alignas(64) Line {
  std::array<uint64_t, kSlotsPerLine> keys;
  std::array<uint64_t, kSlotsPerLine> states;
};

// The first 64 bytes of a table's memory; the lines follow.
struct alignas(64) TableHeader {
  static constexpr uint64_t kVersion = 1;

  uint64_t version;
  uint64_t line_count;
  uint64_t promised_count;
  uint64_t live_count;
  uint64_t clock_ns;    // the latest time that the shard has seen; anchors are read against it
  uint64_t swept_ms;    // when the last complete refill pass began
  uint64_t moving_key;  // not 0 while this key may be in two slots
  uint64_t unused;
};
static_assert(sizeof(Line) == 64 && sizeof(TableHeader) == 64);

// Where an entry lies, until the next insert.
struct Slot {
  Line* line = nullptr;
  unsigned index = 0;

  explicit operator bool() const { return line != nullptr; }
  [[nodiscard]] uint64_t& key() const { return line->keys[index]; }
  [[nodiscard]] uint64_t& state() const { return line->states[index]; }
};

// One of many keys that are looked up together.
struct Probe {
  uint64_t key;
  Line* line;
};

// A fixed map from key to state: two-choice cuckoo hashing over 64-byte lines. One thread uses it, in memory that it
// does not own. Its writes are ordered so that a process killed at any instant leaves a table that recover() can use.
class BucketTable {
 public:
  static constexpr size_t kDeepSearchLines = 512;
  static constexpr size_t kMaxProbes = 128;

  // The table is 80% full at the promised count; a deep search first fails at about 96%.
  // Throws std::invalid_argument past kMaxBuckets.
  static size_t bytes_for(uint64_t promised_count);
  // `memory` is bytes_for(promised_count) zeroes, aligned to 64.
  static BucketTable create(std::span<std::byte> memory, uint64_t promised_count);
  // `memory` holds a table already.
  explicit BucketTable(std::span<std::byte> memory);

  // After a kill: drops the spare copy of an entry that was moving, and counts the entries again.
  void recover();

  // Sets each probe's line to the one that holds its key, if any does, and starts fetching it.
  void locate(std::span<Probe> probes) const;

  // Without always_inline, g++ finds that the function has no effect and drops the call.
  [[gnu::always_inline]] void prefetch(uint64_t key) const {
    __builtin_prefetch(first_line(key));
    __builtin_prefetch(second_line(key));
  }

  // Searches both lines at once, which is quicker than a branch on where the key is.
  [[nodiscard]] Slot find(uint64_t key) const { return find_in(first_line(key), second_line(key), key); }

  // Null if the key is not in the probe's line, as when an insert has moved it since.
  static uint64_t* state_of(const Probe& probe) {
    const unsigned bits = matches(*probe.line, probe.key);
    return bits != 0 ? &probe.line->states[std::countr_zero(bits)] : nullptr;
  }

  [[nodiscard]] bool may_hold(const Line& line, uint64_t key) const {
    return (unsigned{&line == first_line(key)} | unsigned{&line == second_line(key)}) != 0;
  }

  // Adds a key that is absent, or returns no slot if `search_lines` lines give no room. `keep(slot)` is asked about the
  // entries in the way, and every entry that moves; it may rewrite their state, and false lets one be dropped.
  template <class Keep>
  Slot insert(uint64_t key, uint64_t state, size_t search_lines, Keep keep) {
    Slot slot = find_in(first_line(key), second_line(key), 0);
    if (!slot) slot = make_room(key, search_lines, keep);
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
  // One line of the breadth-first search, reached by moving the entry `from_index` out of step `from`'s line.
  struct Step {
    Line* line;
    int16_t from;
    uint8_t from_index;
  };

  [[nodiscard]] Line* line_at(uint64_t hash) const {
    return lines_ + static_cast<uint64_t>((static_cast<__uint128_t>(hash) * line_count_) >> 64);
  }
  [[nodiscard]] Line* first_line(uint64_t key) const { return line_at(key << kPlacementBits); }
  [[nodiscard]] Line* second_line(uint64_t key) const { return line_at(key * 0x9E37'79B9'7F4A'7C15); }

  // A bit for each slot of the line that holds the key.
  static unsigned matches(const Line& line, uint64_t key) { return match_four(line.keys.data(), key); }

  static Slot find_in(Line* first, Line* second, uint64_t key) {
    const unsigned bits = matches(*first, key) | matches(*second, key) << kSlotsPerLine;
    if (bits == 0) return {};
    const unsigned index = std::countr_zero(bits);
    Line* const both[] = {first, second};
    return {both[index / kSlotsPerLine], index % kSlotsPerLine};
  }

  // A kill stops the thread between instructions, so only the compiler could reorder the writes.
  static void keep_order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

  // The key goes in last: until then the slot reads as empty.
  static void fill(Slot empty, uint64_t key, uint64_t state) {
    keep_order();
    empty.state() = state;
    keep_order();
    empty.key() = key;
    keep_order();
  }

  template <class Keep>
  Slot make_room(uint64_t key, size_t search_lines, Keep keep) {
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
        Line* const other = first_line(slot.key()) == line ? second_line(slot.key()) : first_line(slot.key());
        __builtin_prefetch(other);
        steps[step_count++] = {other, static_cast<int16_t>(at), index};
      }
    }
    return {};
  }

  // Moves each entry on the path to step `at` one line along, and returns the slot that this empties at its start.
  Slot shift_along(const Step* steps, size_t at, Slot empty);

  TableHeader* header_;
  Line* lines_;
  size_t line_count_;
};

}  // namespace sluice
