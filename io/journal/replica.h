#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "io/journal/copy.h"
#include "io/journal/reader.h"
#include "io/journal/upload.h"

namespace sluice::journal {

// Keeps a copy in step with etcd, and writes to etcd. Only the journal's thread uses it. Its methods block, and throw
// etcd::Error or Unreadable. A `lease` is the create revision that the leader key must have.
class Replica {
 public:
  struct Listener {
    std::function<void(Changes)> on_news;    // the copy has changed, other than by write()
    std::function<void()> between_requests;  // may throw to end a long task
  };
  // How far a write has come: its next request cannot make the change, or it can, or the change has been made.
  enum class Stage : uint8_t { preparing, committing, committed };

  Replica(const Options& options, const Subject& subject, etcd::Client& client, Copy& copy, Listener listener);

  // What the node's folder held at the start. It seeds etcd if that has nothing, or only an older state. `base` is the
  // state of this cluster from which a lone node made it, if one did.
  void offer(State state, std::optional<Position> base) {
    offer_ = std::move(state);
    offer_base_ = base;
  }
  // Brings the copy up to date. If etcd lacks what this node has, that is put there instead.
  void catch_up();
  // Makes sure that no write which failed can still take effect, and that etcd takes writes again. Call it after
  // catch_up(), and if it returns true, call that again.
  bool settle();

  // Makes the changes in etcd and in the copy, and fills in their `before`. Returns false, having changed nothing, if
  // the lease or the head is not as expected. It stops when `may_go_on` returns false, unless the change has been made.
  bool write(Changes& changes, uint64_t lease, const std::function<bool(Stage)>& may_go_on);

  // A snapshot is written a part at a time, between changes.
  [[nodiscard]] bool has_snapshot_work() const { return snapshot_ || is_snapshot_due_; }
  void work_on_snapshot(uint64_t lease);

  [[nodiscard]] const Keys& keys() const { return keys_; }
  [[nodiscard]] const StoredHead& stored() const { return stored_; }

 private:
  using Clock = std::chrono::steady_clock;
  struct Snapshot {
    Upload upload;
    uint64_t sequence;
    uint64_t weight_bytes;  // the head's, when it was taken
  };

  [[nodiscard]] bool is_missing_from(const Head& head, const Position& own) const;
  [[nodiscard]] bool is_continued_by_offer(const Head& head) const;
  bool seed(const State& state, const StoredHead& replaced);
  void follow(const StoredHead& latest);
  [[nodiscard]] std::vector<etcd::Condition> conditions_for(uint64_t lease) const;
  std::optional<uint64_t> commit(const etcd::Transaction& transaction, std::chrono::milliseconds timeout);
  std::optional<uint64_t> commit_entry(const etcd::Transaction& transaction,
                                       const std::function<bool(Stage)>& may_go_on);
  void compact_old_history();

  const Tuning tuning_;
  const std::string name_;
  const Keys keys_;
  const uint64_t format_version_;
  etcd::Client& client_;
  Copy& copy_;
  Listener listener_;
  Reader reader_;

  std::optional<State> offer_;
  std::optional<Position> offer_base_;
  bool has_caught_up_ = false;
  StoredHead stored_;                       // what the copy agrees with
  std::vector<etcd::Condition> unsettled_;  // those of a write that failed
  bool is_snapshot_due_ = false;
  std::optional<Snapshot> snapshot_;
  Clock::time_point next_snapshot_time_;
  uint64_t old_revision_ = 0;  // etcd had reached it at old_revision_time_
  Clock::time_point old_revision_time_;
};

}  // namespace sluice::journal
