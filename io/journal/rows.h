// What a journal holds: rows, each with a key and a value, and where they stand in its history.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::journal {

// No value is empty.
using Rows = std::map<std::string, std::string, std::less<>>;

// An empty value stands for no row.
struct Change {
  std::string key;
  std::string after;
  std::string before = {};

  bool operator==(const Change&) const = default;
};
using Changes = std::vector<Change>;  // in the order of their keys, with no key twice

// An era is a stretch of history that has no branches. One begins with the first change to a journal that is new, or
// that was seeded from a copy, since the same copy may have seeded another.
struct Position {
  uint64_t era = 0;       // drawn at random
  uint64_t sequence = 0;  // counts the changes of all eras; 0 if there are none
  uint64_t parent_era = 0;
  uint64_t parent_sequence = 0;  // where this era left that one
  uint64_t written_ms = 0;       // Unix time of the last change; it never goes back
  uint64_t checksum = 0;         // of the rows

  bool operator==(const Position&) const = default;

  // Whether the history that led here passes through the other. After etcd is restored from a backup an era can branch
  // after all, which the times then show.
  [[nodiscard]] bool includes(const Position& other) const;
  // One change further on, with the checksum left as it is.
  [[nodiscard]] Position next(bool begins_era) const;
};

struct State {
  Rows rows = {};
  Position position = {};
};

uint64_t unix_time_ms();
// Never 0.
uint64_t random_id();

uint64_t checksum_of(const Rows& rows);
// The checksum that these rows will have after the changes. It fills in each change's `before`.
uint64_t checksum_after(const State& state, Changes& changes);
void apply_changes(const Changes& changes, Rows& rows);
Changes difference(const Rows& before, const Rows& after);
std::string_view value_in(const Rows& rows, std::string_view key);

}  // namespace sluice::journal
