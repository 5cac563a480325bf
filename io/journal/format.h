// A journal's records as bytes; docs/journal.md describes them. To change them, or the rows of pools or tenants, raise
// that journal's Subject::format_version, go on reading the older ones, and add a sample to tests/journal/samples.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/journal/fields.h"
#include "io/journal/rows.h"

namespace sluice::journal {

inline constexpr uint64_t kFirstVersion = 1;  // also that of every stamp

// Encoded rows. They are either in the record that has this, or in parts under keys of their own.
struct Payload {
  uint64_t id = 0;  // drawn for each write, so that the parts of two writes never mix
  uint64_t byte_count = 0;
  uint64_t hash = 0;
  std::string inline_bytes = {};
};

// One change. Its record is the marker that commits the parts.
struct Entry {
  Position position;  // after it
  Payload payload;
};

// Every write replaces the head, and compares its revision.
struct Head {
  Position position = {};
  uint64_t seeded_ms = 0;  // Unix time at which a copy became the journal; 0 once it has been changed
  uint64_t snapshot_sequence = 0;
  Payload snapshot = {};
  uint64_t weight_bytes = 0;  // of the entries that were written since the snapshot
};

// Says which state of which cluster a mirror's files hold. It is written before they are, so it allows for two.
struct Stamp {
  std::string cluster;
  Position before;
  Position after;
};

std::string encode(const Entry& entry, uint64_t version);
std::string encode(const Head& head, uint64_t version);
std::string encode(const Stamp& stamp);
std::string encode(const Changes& changes);
std::string encode(const Rows& rows);

// These throw Unreadable.
Entry decode_entry(std::string_view bytes, uint64_t newest_version);
Head decode_head(std::string_view bytes, uint64_t newest_version = kFirstVersion);
Stamp decode_stamp(std::string_view bytes);
Changes decode_changes(std::string_view bytes);

}  // namespace sluice::journal
