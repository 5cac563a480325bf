// The limit history as a file, in 64-bit words:
//
//   magic, format version, revision, seed, count of steps, count of assignments
//   each step:        capacity, refill, period_ms, mode, first_code, since_ms, 1 if it begins a timeline, overdraft
//   each assignment:  level_hash, subscription_hash, timeline, 1 if the level is dropped, stands_in_for
//   checksum of all the above
//
// Format 2 lacks the last word of each step and of each assignment.
// Format 1 has the same first line and checksum around other records; see history_format_1.h.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/state/file_format.h"
#include "tables/limits/limit_history.h"

namespace sluice {

struct SavedHistory {
  LimitHistory history;
  uint64_t revision = 0;  // goes up by one each time the folder's history is replaced
  uint64_t format_version = kFormatVersion;
};

std::vector<uint64_t> encode_history(const LimitHistory& history, uint64_t revision);

// Reads any format up to kFormatVersion. `bytes` must be aligned to 8. Throws DamagedState.
SavedHistory decode_history(std::span<const std::byte> bytes);

// The same as plain bytes, for sending to another node.
std::string history_as_bytes(const LimitHistory& history);
LimitHistory history_from_bytes(std::string_view bytes);

}  // namespace sluice
