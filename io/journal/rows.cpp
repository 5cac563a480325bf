#include "io/journal/rows.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "tables/hash.h"

namespace sluice::journal {
namespace {

uint64_t checksum_of_row(std::string_view key, std::string_view value) {
  return value.empty() ? 0 : hash_bytes(value, hash_bytes(key, 0));
}

}  // namespace

bool Position::includes(const Position& other) const {
  if (other.sequence == 0) return true;
  if (era != other.era) return parent_era == other.era && parent_sequence >= other.sequence;
  return sequence == other.sequence ? *this == other : sequence > other.sequence && written_ms >= other.written_ms;
}

Position Position::next(bool begins_era) const {
  Position next = *this;
  if (begins_era) {
    next.era = random_id();
    next.parent_era = era;
    next.parent_sequence = sequence;
  }
  ++next.sequence;
  next.written_ms = std::max(written_ms, unix_time_ms());
  return next;
}

uint64_t unix_time_ms() { return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1); }

uint64_t random_id() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
}

uint64_t checksum_of(const Rows& rows) {
  uint64_t checksum = 0;
  for (const auto& [key, value] : rows) checksum ^= checksum_of_row(key, value);
  return checksum;
}

uint64_t checksum_after(const State& state, Changes& changes) {
  uint64_t checksum = state.position.checksum;
  for (Change& change : changes) {
    change.before = value_in(state.rows, change.key);
    checksum ^= checksum_of_row(change.key, change.before) ^ checksum_of_row(change.key, change.after);
  }
  return checksum;
}

void apply_changes(const Changes& changes, Rows& rows) {
  for (const Change& change : changes) {
    if (change.after.empty()) {
      rows.erase(change.key);
    } else {
      rows.insert_or_assign(rows.end(), change.key, change.after);
    }
  }
}

Changes difference(const Rows& before, const Rows& after) {
  Changes changes;
  if (before.empty()) changes.reserve(after.size());
  auto old = before.begin();
  for (const auto& [key, value] : after) {
    for (; old != before.end() && old->first < key; ++old) changes.push_back({old->first, "", old->second});
    if (old == before.end() || old->first != key) {
      changes.push_back({key, value});
      continue;
    }
    if (old->second != value) changes.push_back({key, value, old->second});
    ++old;
  }
  for (; old != before.end(); ++old) changes.push_back({old->first, "", old->second});
  return changes;
}

std::string_view value_in(const Rows& rows, std::string_view key) {
  const auto found = rows.find(key);
  return found == rows.end() ? std::string_view() : found->second;
}

}  // namespace sluice::journal
