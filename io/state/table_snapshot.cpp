#include "io/state/table_snapshot.h"

#include <atomic>
#include <cassert>

#include "tables/buckets/bucket_table.h"

namespace sluice {
namespace {

using Words = std::array<uint64_t, kSlotsPerLine>;

// The workers write with plain stores, so this is a race, and a deliberate one. The loads are volatile and not atomic,
// because ThreadSanitizer watches atomics even here.
__attribute__((no_sanitize("thread"))) void read_words(const Words& from, Words& to) {
  const auto* const words = reinterpret_cast<const volatile uint64_t*>(&from);
  for (unsigned at = 0; at < kSlotsPerLine; ++at) to[at] = words[at];
  std::atomic_thread_fence(std::memory_order_acquire);
}

}  // namespace

// A slot's key is erased before its state is replaced, and the new key is written last. So a state that was read
// between two readings of the same key belongs to that key. A shard's header passes for a line.
void snapshot_lines(std::span<const std::byte> from, std::span<std::byte> to) {
  assert(from.size() == to.size() && from.size() % sizeof(Line) == 0);
  const auto* const lines = reinterpret_cast<const Line*>(from.data());
  auto* const copies = reinterpret_cast<Line*>(to.data());
  for (size_t at = 0; at < from.size() / sizeof(Line); ++at) {
    Words keys_after;
    do {
      read_words(lines[at].keys, copies[at].keys);
      read_words(lines[at].states, copies[at].states);
      read_words(lines[at].keys, keys_after);
    } while (keys_after != copies[at].keys);
  }
}

}  // namespace sluice
