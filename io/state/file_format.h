// What the two files of a state folder have in common. Every field is a little-endian 64-bit word.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>

#include "tables/hash.h"

namespace sluice {

static_assert(std::endian::native == std::endian::little, "the files are mapped as they are");

// Raise it for any change to a layout, to the meaning of an entry, or to how names are hashed.
inline constexpr uint64_t kStateVersion = 1;

// The first 16 bytes of each file, in every version.
struct Preamble {
  uint64_t magic;
  uint64_t version;
};
inline constexpr uint64_t kTableMagic = 0x5445'4349'554C'53;  // "SLUICET"
inline constexpr uint64_t kBookMagic = 0x4C45'4349'554C'53;   // "SLUICEL"

// No saved time is later than this (the year 2262), which leaves room to add to it.
inline constexpr uint64_t kLatestNs = uint64_t{1} << 63;

struct DamagedState : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require_intact(bool holds, const char* damage) {
  if (!holds) throw DamagedState(damage);
}

inline uint64_t checksum_of(std::span<const std::byte> bytes) {
  return hash_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, 0);
}

// Of a record whose last word is its checksum.
template <class Record>
uint64_t checksum_of_record(const Record& record) {
  return checksum_of(std::as_bytes(std::span(&record, 1)).first(sizeof record - sizeof record.checksum));
}

}  // namespace sluice
