#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

namespace sluice {

// An entry's new state, or its erasure. No entry has the key 0, so that marks an erasure, and the key moves over.
class EntryChange {
 public:
  EntryChange() = default;
  static EntryChange write(uint64_t key, uint64_t state) { return {key, state}; }
  static EntryChange erasure(uint64_t key) { return {0, key}; }

  [[nodiscard]] bool is_erasure() const { return first_ == 0; }
  [[nodiscard]] uint64_t key() const { return is_erasure() ? second_ : first_; }
  [[nodiscard]] uint64_t state() const { return second_; }

 private:
  EntryChange(uint64_t first, uint64_t second) : first_(first), second_(second) {}

  uint64_t first_;
  uint64_t second_;
};
static_assert(sizeof(EntryChange) == 16, "it goes to other nodes as it lies in memory");

// What has happened to one shard's entries since the log was last taken. Only the shard's holder may use it. It
// allocates only when constructed, and touches its memory only as it fills.
class ChangeLog {
 public:
  explicit ChangeLog(size_t capacity);

  // `state` lies in a table.
  void note_write(const uint64_t& state);
  void note_erasure(uint64_t key) { note(EntryChange::erasure(key)); }
  [[nodiscard]] bool is_half_full() const { return count_ >= capacity_ / 2; }

  // Empties the log. The changes are in order, and last until the next call. Nothing comes back if some were lost for
  // want of room.
  std::optional<std::span<const EntryChange>> take();

  // For as long as someone walks the table: an insert can move an entry to a line that the walk has already left.
  bool notes_moves = false;

 private:
  void note(EntryChange change);

  size_t capacity_;
  size_t count_ = 0;
  bool has_overflowed_ = false;
  std::unique_ptr<EntryChange[]> filling_;
  std::unique_ptr<EntryChange[]> taken_;
  // By a few bits of the key, where its latest change may be. So a busy key mostly takes one place in the log.
  std::array<uint32_t, 4096> places_ = {};
};

}  // namespace sluice
