#include "io/cluster/copy_service.h"

#include <algorithm>

#include "engine/admission/merge.h"
#include "io/state/history_file.h"

namespace sluice::cluster {

CopyService::CopyService(Context& context, Replica& replica, Recorder& recorder, OnNewestCopy on_newest_copy)
    : context_(context), replica_(replica), recorder_(recorder), on_newest_copy_(std::move(on_newest_copy)) {
  context.links.listen(Purpose::copy, *this);
}

void CopyService::hang_up_all() {
  for (const auto& [link, follower] : followers_) context_.links.close(link);
  followers_.clear();
}

void CopyService::send_more() {
  recorder_.set_noting_moves(is_sending_tables());
  for (auto next = followers_.begin(); next != followers_.end();) {
    if (!next->second.is_streaming || send_more(next->first, next->second)) {
      ++next;
    } else {
      context_.links.close(next->first);
      next = followers_.erase(next);
    }
  }
}

// A slice goes only to a follower that has every record, so it has the rules that the slice was written under.
bool CopyService::send_more(LinkId link, Follower& follower) {
  const Backlog& backlog = replica_.backlog;
  if (!backlog.reaches_back_to(follower.sent)) return false;
  while (context_.links.unsent_bytes(link) == 0) {
    if (follower.whole_at_sequence && follower.sent.sequence >= *follower.whole_at_sequence) {
      follower.whole_at_sequence.reset();
      FrameWriter(out_, FrameType::table_end).put_bytes({});
      context_.links.send(link, out_);
    } else if (follower.sent != backlog.end()) {
      const Frame record = first_frame_of(backlog.frame(follower.sent.sequence + 1));
      follower.sent = wire::Reader(record.body).get<Position>();
      context_.links.send(link, record.bytes());
    } else {
      if (is_open_ && follower.walk && context_.now_ms >= follower.next_slice_ms)
        send_slice(link, follower, *follower.walk);
      break;
    }
  }
  return true;
}

// One slice a millisecond leaves most of both nodes' time to their callers.
void CopyService::send_slice(LinkId link, Follower& follower, TableWalk& walk) {
  follower.next_slice_ms = context_.now_ms + 1;
  {
    const FrameWriter writer(out_, FrameType::table_slice);
    walk.read_slice(context_.group, out_);
  }
  context_.links.send(link, out_);
  if (!walk.is_done(context_.group)) return;
  follower.walk.reset();
  follower.whole_at_sequence = replica_.backlog.end().sequence + 1;
}

bool CopyService::is_sending_tables() const {
  return std::any_of(followers_.begin(), followers_.end(),
                     [](const auto& each) { return each.second.walk.has_value(); });
}

uint64_t CopyService::sent_to_all() const {
  uint64_t sequence = UINT64_MAX;
  for (const auto& [link, follower] : followers_) {
    if (follower.is_streaming) sequence = std::min(sequence, follower.sent.sequence);
  }
  return sequence;
}

bool CopyService::read_join(LinkId link, Follower& follower, std::string_view body) {
  wire::Reader reader(body);
  const auto join = reader.get<Join>();
  if (reader.failed() || context_.links.unsent_bytes(link) > 0) return false;
  follower.offered_history.reset();
  if (join.copy != Copy::joining && replica_.backlog.reaches_back_to(join.position)) {
    follower.is_streaming = true;
    follower.sent = join.position;
    return true;
  }
  if (join.copy == Copy::empty && join.rules_digest == replica_.rules_digest) {
    follower.is_streaming = true;
    follower.sent = replica_.backlog.end();
    follower.walk.emplace();
    // The first record tells the follower where it stands.
    recorder_.record_round();
    return true;
  }
  const bool has_our_seed = join.seed == context_.group.reload.in_force().policies.history().seed();
  // A copy under another seed may be from any clock.
  const Gaps::Gap& gap = replica_.gaps.latest();
  const bool is_newest = gap.holds(join.copy_ns) || join.copy_ns > context_.now_ns() + Gaps::kClockErrorNs ||
                         (!has_our_seed && join.copy_ns > gap.saved_ns);
  const bool was_missed = join.copy == Copy::saved && (is_newest || replica_.gaps.hold(join.copy_ns));
  if (was_missed && is_newest && on_newest_copy_(follower.id)) return false;
  if ((was_missed || join.has_own_decisions != 0) && has_our_seed && join.has_offered == 0) {
    FrameWriter(out_, FrameType::ask_for_offer).put_bytes({});
    context_.links.send(link, out_);
    return true;
  }
  Buffer frame;
  FrameWriter(frame, FrameType::start_over).put_bytes(*replica_.rules);
  context_.links.send(link, frame);
  return true;
}

// The receipts come along because a third node may send a batch here that the offering node has charged.
bool CopyService::read_offer_start(Follower& follower, std::string_view body) {
  wire::Reader reader(body);
  try {
    follower.offered_history = history_from_bytes(get_long_text(reader));
  } catch (const DamagedState&) {
    return false;
  }
  context_.receipts.take_in(reader.rest(), context_.now_ms);
  has_merged_ = true;
  return true;
}

bool CopyService::read_offered_entries(const Follower& follower, std::string_view body) {
  wire::Reader reader(body);
  const auto their_now_ns = reader.get<uint64_t>();
  if (!follower.offered_history || their_now_ns > kLatestTimeNs) return false;
  const uint64_t now_ns = context_.now_ns();
  std::optional<Merger> merger;
  const PolicyTable* merged_under = nullptr;
  return for_each_change(context_.group, reader.rest(), [&](Shard& shard, EntryChange entry) {
    if (std::exchange(merged_under, &shard.policies()) != &shard.policies()) {
      merger.emplace(*follower.offered_history, their_now_ns, shard.policies().history());
    }
    shard.advance_clock(now_ns);
    if (merger && !entry.is_erasure()) merger->merge(shard, entry.key(), entry.state());
    return true;
  });
}

bool CopyService::on_called(LinkId link, const Identity& caller) {
  return is_open_ && followers_.try_emplace(link, Follower{caller.id}).second;
}

bool CopyService::on_frame(LinkId link, Frame frame) {
  Follower& follower = followers_.at(link);
  if (!is_open_ || follower.is_streaming) return false;
  if (frame.type == FrameType::join) return read_join(link, follower, frame.body);
  if (frame.type == FrameType::offer_start) return read_offer_start(follower, frame.body);
  return frame.type == FrameType::offer_entries && read_offered_entries(follower, frame.body);
}

void CopyService::on_closed(LinkId link) { followers_.erase(link); }

}  // namespace sluice::cluster
