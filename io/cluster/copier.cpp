#include "io/cluster/copier.h"

#include <fmt/format.h>

#include "io/base/log.h"
#include "io/base/text.h"
#include "io/state/history_file.h"
#include "io/worker/borrowed_shards.h"

namespace sluice::cluster {

void Copier::follow(const Peer* leader) {
  const LinkId before = link_.id();
  // The position is not known while rules are being adopted, so a new link waits for that.
  const bool is_new = link_.keep_open_to(is_adopting_rules() && before == 0 ? nullptr : leader);
  if (link_.id() != before) {
    offer_.reset();
    held_frames_.clear();
    has_offered_ = false;
  }
  if (is_new) is_adopting_rules() ? link_.close() : send_join();
  if (offer_) offer_more(*offer_);
}

void Copier::send_join() {
  FrameWriter(out_, FrameType::join)
      .put(Join{.position = replica_.backlog.end(),
                .seed = context_.group.reload.in_force().policies.history().seed(),
                .copy_ns = replica_.copy_ns,
                .rules_digest = replica_.rules_digest,
                .copy = replica_.copy,
                .has_own_decisions = replica_.has_own_decisions,
                .has_offered = has_offered_});
  context_.links.send(link_.id(), out_);
}

void Copier::start_offer() {
  const BorrowedShards shards(context_.group);
  shards.advance_clocks(context_.now_ns());
  FrameWriter writer(out_, FrameType::offer_start);
  writer.put_long_text(history_as_bytes(shards.rules().policies.history()));
  context_.receipts.write(writer);
  offer_.emplace();
}

void Copier::offer_more(TableWalk& walk) {
  if (context_.links.unsent_bytes(link_.id()) > 0 || context_.now_ms < next_slice_ms_) return;
  next_slice_ms_ = context_.now_ms + 1;
  {
    Buffer entries;
    const uint64_t clock_ns = walk.read_slice(context_.group, entries);
    FrameWriter(out_, FrameType::offer_entries).put(clock_ns).put_bytes(entries.view());
  }
  context_.links.send(link_.id(), out_);
  if (!walk.is_done(context_.group)) return;
  offer_.reset();
  has_offered_ = true;
  send_join();
}

// The stream waits meanwhile, since what follows in it was written under the new rules.
void Copier::adopt(std::string_view rules, bool starts_over) {
  replica_.rules = std::make_shared<const std::string>(rules);
  adoption_ = {Replica::digest_of(rules), starts_over, link_.id()};
  context_.links.set_reading(link_.id(), false);
  context_.host.adopt_rules(replica_.rules, starts_over);
}

void Copier::on_rules_adopted(const std::string& error) {
  if (!adoption_) return;
  const Adoption adoption = *adoption_;
  adoption_.reset();
  replica_.rules_digest = adoption.rules_digest;
  has_ever_adopted_rules_ = true;
  const bool is_linked = adoption.link == link_.id();
  if (!error.empty()) {
    become_unfit(Copy::unusable, "it cannot use the leader's rules: " + error);
    if (adoption.starts_over) replica_.copy = Copy::empty;  // it still needs the stream, for later rules
  } else if (replica_.copy == Copy::unusable) {
    replica_.backlog.restart_at({});
    return on_closed(link_.id());
  }
  has_usable_rules_ = error.empty();
  if (!is_linked) return;
  context_.links.set_reading(link_.id(), true);
  if (adoption.starts_over) send_join();
  while (!held_frames_.empty() && !is_adopting_rules()) {
    const std::string frame = std::move(held_frames_.front());
    held_frames_.pop_front();
    if (!read(first_frame_of(frame))) return on_closed(link_.id());
  }
}

bool Copier::on_frame(LinkId, Frame frame) {
  if (!is_adopting_rules()) return read(frame);
  held_frames_.emplace_back(frame.bytes());
  return true;
}

bool Copier::read(Frame frame) {
  if (offer_) return false;
  switch (frame.type) {
    case FrameType::ask_for_offer:
      start_offer();
      return true;
    case FrameType::start_over:
      replica_ = {};
      context_.receipts.clear();
      adopt(frame.body, true);
      return true;
    case FrameType::changes:
    case FrameType::rules:
      return read_record(frame);
    case FrameType::table_slice:
      if (replica_.copy == Copy::joining) apply(frame.body);
      return true;
    case FrameType::table_end:
      return read_table_end();
    default:
      return false;
  }
}

bool Copier::read_record(Frame frame) {
  const auto position = wire::Reader(frame.body).get<Position>();
  Backlog& backlog = replica_.backlog;
  if (replica_.rules == nullptr || position.term == 0 || position.sequence == 0) return false;
  if (replica_.copy == Copy::empty) {
    replica_.copy = has_usable_rules_ ? Copy::joining : Copy::unusable;
    backlog.restart_at({0, position.sequence - 1});
  }
  if (position.sequence != backlog.end().sequence + 1) return false;
  wire::Reader reader(frame.body);
  if (frame.type == FrameType::rules) {
    reader.get<Position>();
    adopt(reader.rest(), false);
  } else if (!read_changes(reader, reader.get<ChangesHead>())) {
    return false;
  }
  backlog.append(position, frame.bytes());
  replica_.has_own_decisions = false;
  return true;
}

bool Copier::read_changes(wire::Reader& reader, const ChangesHead& head) {
  reader.require(head.change_count <= kMaxBodyBytes && head.now_ns <= kLatestTimeNs);
  const std::string_view changes = reader.bytes(head.change_count * sizeof(EntryChange));
  if (reader.failed()) return false;
  if (replica_.copy == Copy::too_small && head.live_count < retry_below_count_) {
    replica_.backlog.restart_at({});
    return false;
  }
  latest_ = head;
  replica_.gaps = head.gaps;
  replica_.copy_ns = head.now_ns;
  replica_.receipts = reader.rest();
  // The clock goes first, so that a kill leaves no entry in a file that is later than its table.
  if (replica_.copy == Copy::whole) set_clocks();
  if (takes_entries()) apply(changes);
  return true;
}

bool Copier::read_table_end() {
  if (replica_.copy != Copy::joining) return true;
  replica_.copy = Copy::whole;
  unfitness_.clear();
  ++copy_count_;
  set_clocks();
  log_info(fmt::format("this node has a whole copy, of {} buckets", with_commas(latest_.live_count)));
  return true;
}

void Copier::set_clocks() {
  const BorrowedShards shards(context_.group);
  for (Shard* const shard : shards.all()) shard->copy_clock(latest_.now_ns, latest_.swept_ms);
}

void Copier::apply(std::string_view changes) {
  if (for_each_change(context_.group, changes, [](Shard& shard, EntryChange change) { return shard.apply(change); })) {
    return;
  }
  uint64_t promised_count = 0;
  for (const BorrowedShards shards(context_.group); const Shard* const shard : shards.all()) {
    promised_count += shard->table().header().promised_count;
  }
  // One subscription can fill a shard, so a count that the tables promise room for may fail too.
  retry_below_count_ = std::min(promised_count, latest_.live_count / 10 * 9);
  become_unfit(Copy::too_small,
               fmt::format("it is too small for a copy: the leader has {} buckets, and --buckets is {}; raise that",
                           with_commas(latest_.live_count), with_commas(promised_count)));
}

// What the tables hold from now on is no copy, which a restart can tell by their clock.
void Copier::become_unfit(Copy copy, std::string cause) {
  replica_.copy = copy;
  unfitness_ = std::move(cause);
  log_warning("this node forwards its checks and will not lead, because " + unfitness_);
  for (const BorrowedShards shards(context_.group); Shard* const shard : shards.all()) shard->copy_clock(0, 0);
}

void Copier::on_closed(LinkId) {
  link_.close();
  offer_.reset();
  held_frames_.clear();
}

}  // namespace sluice::cluster
