#include "io/journal/reader.h"

#include "tables/hash.h"

namespace sluice::journal {
namespace {

constexpr uint64_t kEntriesPerRequest = 100;

}  // namespace

StoredHead Reader::head() {
  const etcd::Listing listing = client_.get({keys_.head()}, kShortTimeout);
  for (const etcd::Entry& found : listing.entries)
    return {decode_head(found.value, format_version_), found.mod_revision, listing.revision};
  if (!client_.get({keys_.entry(0), keys_.entry(UINT64_MAX)}, kShortTimeout, 1, listing.revision).entries.empty())
    throw_damaged("the head is missing");
  return {.store_revision = listing.revision};
}

void Reader::visit_entries(const StoredHead& stored, uint64_t sequence, const Visit& visit) {
  const uint64_t last = stored.head.position.sequence;
  while (sequence < last) {
    between_requests_();
    const uint64_t end = sequence + std::min(last - sequence, kEntriesPerRequest) + 1;
    const etcd::Listing listing =
        client_.get({keys_.entry(sequence + 1), keys_.entry(end)}, kLongTimeout, 0, stored.store_revision);
    if (listing.entries.empty()) return;
    for (const etcd::Entry& found : listing.entries) {
      const Entry entry = decode_entry(found.value, format_version_);
      if (entry.position.sequence != ++sequence) return;
      Changes changes = changes_in(entry.payload, keys_.entry_parts(sequence), stored.store_revision);
      if (!visit(changes, entry.position)) return;
    }
  }
}

State Reader::whole_state(const StoredHead& stored) {
  const Head& head = stored.head;
  State state{.position = head.position};
  uint64_t sequence = head.snapshot_sequence;
  if (sequence != 0) apply_changes(changes_in(head.snapshot, keys_.snapshots(), stored.store_revision), state.rows);
  visit_entries(stored, sequence, [&](const Changes& changes, const Position& position) {
    apply_changes(changes, state.rows);
    sequence = position.sequence;
    return true;
  });
  if (sequence != head.position.sequence) throw_damaged(fmt::format("change {} is missing", sequence + 1));
  if (checksum_of(state.rows) != head.position.checksum) throw_damaged("the rows do not match their checksum");
  return state;
}

Changes Reader::changes_in(const Payload& payload, const std::string& folder, uint64_t revision) {
  std::string bytes = payload.inline_bytes;
  for (uint64_t index = 0; bytes.size() < payload.byte_count; ++index) {
    between_requests_();
    const std::string key = Keys::part(folder, payload.id, index);
    const etcd::Listing listing = client_.get({key}, kLongTimeout, 0, revision);
    if (listing.entries.empty()) throw_damaged(key + " is missing");
    bytes += listing.entries.front().value;
  }
  if (hash_bytes(bytes, 0) != payload.hash) throw_damaged("the parts in " + folder + " do not match their checksum");
  Changes changes = decode_changes(bytes);
  for (const Change& change : changes) {
    if (!change.after.empty()) check_row_(change.key, change.after);
  }
  return changes;
}

}  // namespace sluice::journal
