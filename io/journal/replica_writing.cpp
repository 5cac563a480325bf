// What the holder of the lease writes: changes, snapshots, and the compaction of history.
#include <thread>
#include <utility>

#include "io/base/contain.h"
#include "io/journal/replica.h"

namespace sluice::journal {
namespace {

using namespace std::chrono_literals;
using Of = etcd::Condition::Of;

constexpr size_t kMostInlineBytes = 64 << 10;
// What an entry costs besides its rows: its key, a version of the head, and the time to read it.
constexpr uint64_t kEntryOverheadBytes = 1 << 10;
constexpr auto kResendPause = 50ms;
constexpr auto kSnapshotRetryPause = 10s;

}  // namespace

std::vector<etcd::Condition> Replica::conditions_for(uint64_t lease) const {
  return {{keys_.leader(), Of::create_revision, lease}, {keys_.head(), Of::mod_revision, stored_.mod_revision}};
}

std::optional<uint64_t> Replica::commit(const etcd::Transaction& transaction, std::chrono::milliseconds timeout) {
  unsettled_ = transaction.conditions;
  const std::optional<uint64_t> revision = client_.commit(transaction, timeout);
  unsettled_.clear();
  return revision;
}

// Rewriting the head under the same conditions either fails, as the earlier write now must, or makes that one fail.
bool Replica::settle() {
  if (unsettled_.empty()) return false;
  const etcd::Listing leader = client_.get({keys_.leader()}, kShortTimeout);
  const bool could_apply = !leader.entries.empty() &&
                           leader.entries.front().create_revision == unsettled_.front().revision &&
                           stored_.mod_revision == unsettled_.back().revision;
  if (could_apply) commit({unsettled_, {{keys_.head(), encode(stored_.head, format_version_)}}}, kShortTimeout);
  unsettled_.clear();
  return true;
}

bool Replica::write(Changes& changes, uint64_t lease, const std::function<bool(Stage)>& may_go_on) {
  const std::vector<etcd::Condition> conditions = conditions_for(lease);
  if (changes.empty()) return commit({conditions}, kShortTimeout).has_value();

  Head head = stored_.head;
  head.position = head.position.next(head.position.sequence == 0 || head.seeded_ms != 0);
  head.position.checksum = checksum_after(copy_.state(), changes);
  head.seeded_ms = 0;
  Upload upload(encode(changes), keys_.entry_parts(head.position.sequence), kMostInlineBytes);
  head.weight_bytes += upload.payload().byte_count + kEntryOverheadBytes;
  etcd::Transaction marker{
      conditions,
      {{keys_.entry(head.position.sequence), encode(Entry{head.position, upload.payload()}, format_version_)},
       {keys_.head(), encode(head, format_version_)}}};
  if (upload.has_next_part()) marker.deletes = upload.leftovers();
  while (upload.has_next_part()) {
    if (!may_go_on(Stage::preparing) || !commit({conditions, {upload.take_part()}}, kLongTimeout)) return false;
  }
  if (!may_go_on(Stage::committing)) return false;
  const std::optional<uint64_t> revision = commit_entry(marker, may_go_on);
  if (!revision) return false;

  may_go_on(Stage::committed);
  copy_.advance(changes, head.position);
  stored_ = {head, *revision, *revision};
  is_snapshot_due_ = head.weight_bytes > std::max(tuning_.least_snapshot_interval_bytes, head.snapshot.byte_count) &&
                     Clock::now() >= next_snapshot_time_;
  return true;
}

// A transaction whose answer was lost is sent again. It can apply only once, since it changes the head that it
// compares.
std::optional<uint64_t> Replica::commit_entry(const etcd::Transaction& transaction,
                                              const std::function<bool(Stage)>& may_go_on) {
  const etcd::Put& entry = transaction.puts.front();
  for (bool is_in_doubt = false;; std::this_thread::sleep_for(kResendPause)) {
    try {
      const std::optional<uint64_t> revision = commit(transaction, kShortTimeout);
      if (revision || !is_in_doubt) return revision;
      const etcd::Listing found = client_.get({entry.key}, kShortTimeout);
      if (found.entries.empty() || found.entries.front().value != entry.value) return std::nullopt;
      return found.entries.front().mod_revision;
    } catch (const etcd::Error& error) {
      is_in_doubt = is_in_doubt || error.may_have_applied;
      if (!is_in_doubt || !may_go_on(Stage::committing)) throw etcd::Error(error.what(), is_in_doubt);
    }
  }
}

void Replica::work_on_snapshot(uint64_t lease) {
  // It is kept only if this step succeeds.
  std::optional<Snapshot> snapshot = std::exchange(snapshot_, std::nullopt);
  is_snapshot_due_ = false;
  next_snapshot_time_ = Clock::now() + kSnapshotRetryPause;
  Head head = stored_.head;
  if (!snapshot) {
    snapshot_ = {{encode(copy_.state().rows), keys_.snapshots()}, head.position.sequence, head.weight_bytes};
    return;
  }
  etcd::Transaction transaction{conditions_for(lease)};
  if (snapshot->upload.has_next_part()) {
    transaction.puts = {snapshot->upload.take_part()};
    if (commit(transaction, kLongTimeout)) snapshot_ = std::move(snapshot);
    return;
  }
  // The entries since the snapshot before stay, so that a node that is a little behind need not read everything.
  transaction.deletes = keys_.entries_before(head.snapshot_sequence + 1);
  for (etcd::KeyRange& range : snapshot->upload.leftovers()) transaction.deletes.push_back(std::move(range));
  head.snapshot_sequence = snapshot->sequence;
  head.snapshot = snapshot->upload.payload();
  head.weight_bytes -= snapshot->weight_bytes;
  transaction.puts = {{keys_.head(), encode(head, format_version_)}};
  const std::optional<uint64_t> revision = commit(transaction, kLongTimeout);
  if (!revision) return;
  stored_ = {head, *revision, *revision};
  next_snapshot_time_ = {};
  compact_old_history();
}

// It may be forbidden on an etcd that others own, which is no reason to refuse changes.
void Replica::compact_old_history() {
  if (Clock::now() - old_revision_time_ < tuning_.kept_history) return;
  run_contained("compacting etcd's history", [&] { client_.compact(old_revision_, kShortTimeout); });
  old_revision_ = stored_.store_revision;
  old_revision_time_ = Clock::now();
}

}  // namespace sluice::journal
