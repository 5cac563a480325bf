#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tables/buckets/bucket_table.h"

namespace sluice {

// Looks up as many as BucketTable::kMaxProbes keys together, in one table or in several, in three steps. Each step
// starts fetches from memory that the next one needs, so the caller should do other work in between.
//
// Seven keys in eight are in their first line, so the second line is fetched only for the others. No step branches on
// which line has a key, since that cannot be predicted.
class Locator {
 public:
  // A prefetch that misses the TLB stays in the processor's reorder window until the page is found, so only prefetches
  // that are a few instructions apart overlap. Call this for all the keys in one short loop.
  static void start(const BucketTable& table, uint64_t key, Probe& probe) {
    probe = {key, fetch_states(table.first_line(key))};
  }

  // `for_each_probe` calls its argument with each probe that was started, and `table_of` gives a probe's table.
  template <class ForEachProbe, class TableOf>
  void search_first_lines(ForEachProbe for_each_probe, TableOf table_of) {
    size_t missed_count = 0;
    for_each_probe([&](Probe& probe) {
      missed_[missed_count] = &probe;
      missed_count += !search(probe);
    });
    missed_count_ = missed_count;
    for (Probe* const probe : missed()) probe->state = fetch_states(table_of(*probe).second_line(probe->key));
  }

  template <class TableOf>
  void search_second_lines(TableOf table_of) const {
    for (Probe* const probe : missed()) {
      if (!search(*probe)) [[unlikely]]
        fetch_room_for(table_of(*probe), probe->key);
    }
  }

 private:
  [[nodiscard]] std::span<Probe* const> missed() const { return {missed_.data(), missed_count_}; }

  // Starts fetching a line, and returns where a probe points until it has searched that line.
  [[gnu::always_inline]] static uint64_t* fetch_states(Line* line) {
    BucketTable::prefetch_for_writing(line);
    return line->states.data();
  }

  // By the result of match_four(). A look-up here is shorter than counting zeros, and needs no case for no match.
  static constexpr std::array<uint8_t, 16> kFirstMatch{0, 0, 1, 0, 2, 0, 1, 0, 3, 0, 1, 0, 2, 0, 1, 0};

  // Moves the probe from the first state of a line to its key's, if the key is in that line.
  static bool search(Probe& probe) {
    const unsigned bits = match_four(&key_beside(*probe.state), probe.key);
    probe.state += kFirstMatch[bits];
    return bits != 0;
  }

  // A key that is absent is probably about to be inserted. If both its lines are full, that will move an entry.
  [[gnu::always_inline]] static void fetch_room_for(const BucketTable& table, uint64_t key) {
    const Line& first = *table.first_line(key);
    if ((BucketTable::matches(first, 0) | BucketTable::matches(*table.second_line(key), 0)) != 0) return;
    for (const uint64_t neighbour : first.keys) BucketTable::prefetch_for_writing(table.other_line(neighbour, &first));
  }

  std::array<Probe*, BucketTable::kMaxProbes> missed_;
  size_t missed_count_;
};

}  // namespace sluice
