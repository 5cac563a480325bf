// The limit book as a file, in words:
//
//   magic, version, revision, seed, tariff count, assignment count
//   each tariff:      capacity, refill, period_ms, mode, first_code, parent_code, since_ms, dropped_ms
//   each assignment:  level_hash, subscription_hash, tariff_code
//   checksum of all the above
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tables/limit_book.h"

namespace sluice {

struct SavedBook {
  LimitBook book;
  uint64_t revision = 0;  // counts the books that the folder has had
};

std::vector<uint64_t> encode_book(const LimitBook& book, uint64_t revision);

// `bytes` is aligned to 8. Throws DamagedState.
SavedBook decode_book(std::span<const std::byte> bytes);

}  // namespace sluice
