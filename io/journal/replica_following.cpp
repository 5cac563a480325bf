// Bringing the copy and etcd into agreement.
#include <fmt/format.h>

#include <utility>

#include "io/base/log.h"
#include "io/journal/replica.h"

namespace sluice::journal {

Replica::Replica(const Options& options, const Subject& subject, etcd::Client& client, Copy& copy, Listener listener)
    : tuning_(options.tuning),
      name_(subject.name),
      keys_(options.cluster, subject.name),
      format_version_(subject.format_version),
      client_(client),
      copy_(copy),
      listener_(std::move(listener)),
      reader_(client, keys_, subject, listener_.between_requests) {}

void Replica::catch_up() {
  StoredHead latest = reader_.head();
  const State& own = offer_ ? *offer_ : copy_.state();
  for (; is_missing_from(latest.head, own.position); latest = reader_.head()) {
    if (!seed(own, latest)) continue;
    const uint64_t had = latest.head.position.sequence;
    if (has_caught_up_) {
      log_warning(
          fmt::format("etcd has lost {} of the {} changes to the {}, as when it is wiped or restored from a "
                      "backup; this node has put its copy there",
                      own.position.sequence - had, own.position.sequence, name_));
    } else {
      log_info(fmt::format("etcd had {} {}, so it was seeded with those of the state folder", had == 0 ? "no" : "older",
                           name_));
    }
  }
  if (offer_ && offer_->position == latest.head.position)
    listener_.on_news(copy_.replace(*std::exchange(offer_, std::nullopt)));
  follow(latest);
  offer_.reset();  // only now, since a journal that cannot be read may be deleted to make way for it
  if (old_revision_ == 0 || latest.store_revision < old_revision_) {
    old_revision_ = latest.store_revision;
    old_revision_time_ = Clock::now();
  }
  stored_ = std::move(latest);
  has_caught_up_ = true;
}

// Whether a lone node went on from this cluster's state, and the cluster has not.
bool Replica::is_continued_by_offer(const Head& head) const {
  return offer_ && offer_base_ && head.position.sequence != 0 && head.seeded_ms == 0 &&
         offer_base_->includes(head.position);
}

// Any other folder of a later era may be one that another cluster has changed, so it replaces only a seed.
bool Replica::is_missing_from(const Head& head, const Position& own) const {
  if (own.sequence <= head.position.sequence || !own.includes(head.position)) return false;
  return head.position.sequence == 0 || own.era == head.position.era || head.seeded_ms != 0 || has_caught_up_ ||
         is_continued_by_offer(head);
}

// Any node may do this, since it only adds what etcd lacks. Comparing the head keeps it apart from the leader's writes.
bool Replica::seed(const State& state, const StoredHead& replaced) {
  snapshot_.reset();
  const std::vector<etcd::Condition> conditions = {
      {keys_.head(), etcd::Condition::Of::mod_revision, replaced.mod_revision}};
  Upload upload(encode(state.rows), keys_.snapshots());
  while (upload.has_next_part()) {
    listener_.between_requests();
    if (!client_.commit({conditions, {upload.take_part()}}, kLongTimeout)) return false;
  }
  // A lone node's era was drawn by this process, so it can go on. Were the next change to begin another, the mirrors of
  // nodes that start later would be two eras behind, and be taken for foreign.
  const uint64_t seeded_ms = is_continued_by_offer(replaced.head) ? 0 : unix_time_ms();
  const Head head{state.position, seeded_ms, state.position.sequence, upload.payload()};
  etcd::Transaction marker{conditions, {{keys_.head(), encode(head, format_version_)}}, upload.leftovers()};
  for (etcd::KeyRange& range : keys_.entries_before(UINT64_MAX)) marker.deletes.push_back(std::move(range));
  return client_.commit(marker, kLongTimeout).has_value();
}

void Replica::follow(const StoredHead& latest) {
  const Position& own = copy_.state().position;
  const Position& wanted = latest.head.position;
  if (own == wanted) return;
  snapshot_.reset();
  // The first read takes the snapshot, if there is one, and shows nothing until it has checked everything.
  if (has_caught_up_ && wanted.includes(own)) {
    reader_.visit_entries(latest, own.sequence, [&](Changes& changes, const Position& position) {
      if (!position.includes(own) || checksum_after(copy_.state(), changes) != position.checksum) return false;
      copy_.advance(changes, position);
      listener_.on_news(std::move(changes));
      return true;
    });
    if (own == wanted) return;
  }
  State state = reader_.whole_state(latest);
  if (own.sequence != 0 && !wanted.includes(own)) {
    log_warning(
        fmt::format("the {} in etcd do not follow from those that this node had, as when etcd is wiped or "
                    "restored and then changed; the node now goes by etcd's",
                    name_));
  }
  listener_.on_news(copy_.replace(std::move(state)));
}

}  // namespace sluice::journal
