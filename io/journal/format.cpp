#include "io/journal/format.h"

#include <fmt/format.h>

#include "tables/hash.h"

namespace sluice::journal {
namespace {

constexpr std::string_view kMagic = "SlJn";

std::string sealed(const std::string& body, uint64_t version) {
  std::string bytes(kMagic);
  put_number(bytes, version);
  put_number(bytes, hash_bytes(body, 0));
  return bytes + body;
}

FieldReader unsealed(std::string_view bytes, uint64_t newest_version) {
  if (!bytes.starts_with(kMagic)) throw_damaged("a record is not Sluice's");
  FieldReader reader(bytes.substr(kMagic.size()));
  const uint64_t version = reader.number();
  if (version > newest_version) {
    throw Unreadable(fmt::format("their format is version {}, and this Sluice reads up to {}; run a newer Sluice",
                                 version, newest_version));
  }
  const uint64_t hash = reader.number();
  if (version == 0 || hash != hash_bytes(reader.rest(), 0)) throw_damaged("a record does not match its checksum");
  return reader;
}

void put_position(std::string& bytes, const Position& at) {
  for (const uint64_t number : {at.era, at.sequence, at.parent_era, at.parent_sequence, at.written_ms, at.checksum})
    put_number(bytes, number);
}

Position read_position(FieldReader& reader) {
  Position at;
  for (uint64_t* number : {&at.era, &at.sequence, &at.parent_era, &at.parent_sequence, &at.written_ms, &at.checksum})
    *number = reader.number();
  return at;
}

void put_payload(std::string& bytes, const Payload& payload) {
  for (const uint64_t number : {payload.id, payload.byte_count, payload.hash}) put_number(bytes, number);
  put_text(bytes, payload.inline_bytes);
}

Payload read_payload(FieldReader& reader) {
  return {reader.number(), reader.number(), reader.number(), std::string(reader.text())};
}

void put_row(std::string& bytes, std::string_view key, std::string_view value) {
  put_text(bytes, key);
  put_text(bytes, value);
}

}  // namespace

std::string encode(const Entry& entry, uint64_t version) {
  std::string body;
  put_position(body, entry.position);
  put_payload(body, entry.payload);
  return sealed(body, version);
}

Entry decode_entry(std::string_view bytes, uint64_t newest_version) {
  FieldReader reader = unsealed(bytes, newest_version);
  Entry entry{read_position(reader), read_payload(reader)};
  reader.require_end();
  return entry;
}

std::string encode(const Head& head, uint64_t version) {
  std::string body;
  put_position(body, head.position);
  put_number(body, head.seeded_ms);
  put_number(body, head.snapshot_sequence);
  put_payload(body, head.snapshot);
  put_number(body, head.weight_bytes);
  return sealed(body, version);
}

Head decode_head(std::string_view bytes, uint64_t newest_version) {
  FieldReader reader = unsealed(bytes, newest_version);
  Head head{read_position(reader), reader.number(), reader.number(), read_payload(reader), reader.number()};
  reader.require_end();
  if (head.snapshot_sequence > head.position.sequence) throw_damaged("the snapshot is newer than the head");
  return head;
}

std::string encode(const Stamp& stamp) {
  std::string body;
  put_text(body, stamp.cluster);
  put_position(body, stamp.before);
  put_position(body, stamp.after);
  return sealed(body, kFirstVersion);
}

Stamp decode_stamp(std::string_view bytes) {
  FieldReader reader = unsealed(bytes, kFirstVersion);
  Stamp stamp{std::string(reader.text()), read_position(reader), read_position(reader)};
  reader.require_end();
  return stamp;
}

std::string encode(const Changes& changes) {
  std::string bytes;
  for (const Change& change : changes) put_row(bytes, change.key, change.after);
  return bytes;
}

std::string encode(const Rows& rows) {
  std::string bytes;
  for (const auto& [key, value] : rows) put_row(bytes, key, value);
  return bytes;
}

Changes decode_changes(std::string_view bytes) {
  Changes changes;
  for (FieldReader reader(bytes); !reader.rest().empty();) {
    const std::string_view key = reader.text();
    if (!changes.empty() && key <= changes.back().key) throw_damaged("rows are out of order");
    changes.push_back({std::string(key), std::string(reader.text())});
  }
  return changes;
}

}  // namespace sluice::journal
