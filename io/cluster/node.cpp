// A node's turn. Its changes of role are in node_roles.cpp, and what it says of itself in node_report.cpp.
#include "io/cluster/node.h"

#include <algorithm>

#include "io/base/log.h"

namespace sluice::cluster {
namespace {

// A longer gap between two turns means that this process was not running.
constexpr uint64_t kLongestTurnMs = 200;
constexpr uint64_t kUpkeepEveryMs = 5;
// A status takes a moment to come, so the leader's clock always seems a little behind.
constexpr uint64_t kClockSlackNs = 5'000'000;

}  // namespace

Node::Node(Identity identity, NodeHost& host, Network& network, WorkerGroup& group, SharedBytes own_rules,
           const SavedCopy& saved)
    : context_(std::move(identity), host, network, group),
      replica_{.copy = saved.saved_ns != 0 ? Copy::saved : Copy::empty, .copy_ns = saved.saved_ns, .gaps = saved.gaps},
      peers_(context_.links, context_.self, context_.now_ms,
             [this](const Status& status) {
               context_.receipts.confirm(status.id, status.answered_batch, context_.now_ms);
             }),
      recorder_(context_, replica_),
      check_service_(context_),
      copy_service_(context_, replica_, recorder_, [this](uint64_t id) { return give_way_to_saved_copy(id); }),
      forwarder_(context_),
      copier_(context_, replica_),
      relay_(context_),
      own_rules_(std::move(own_rules)),
      role_since_ms_(context_.now_ms),
      reached_etcd_ms_(context_.now_ms),
      served_ms_(context_.now_ms) {}

void Node::begin_turn() {
  const uint64_t last_turn_ms = std::exchange(context_.now_ms, context_.host.now().real_ms);
  const uint64_t gap_ms = context_.now_ms - last_turn_ms;
  if (gap_ms <= kLongestTurnMs) return;
  peers_.excuse(gap_ms);
  forwarder_.restart_wait();
  for (uint64_t* since_ms : {&role_since_ms_, &reached_etcd_ms_, &served_ms_}) *since_ms += gap_ms;
}

void Node::set_facts(NodeFacts facts) {
  facts_ = std::move(facts);
  peers_.set_members(facts_.roster.members);
  has_twin_ = false;
  for (const etcd::Member& member : facts_.roster.members) {
    if (member.id == context_.self.id) joined_revision_ = member.joined_revision;
    has_twin_ |= member.id != context_.self.id && member.address == context_.self.address;
  }
}

// A follower keeps its leader's clock and calendar, so that no time is lost or gained when it takes over. A saved copy
// stands by this node's own clock.
void Node::follow_clock(const Peer& leader) {
  const Status& status = leader.status;
  if (replica_.copy == Copy::saved || std::exchange(followed_ns_, status.now_ns) == status.now_ns) return;
  const uint64_t time_scale = context_.self.time_scale;
  const uint64_t age_ns = (context_.now_ms - leader.heard_ms) * kNsPerMs * time_scale;
  const auto behind_ns = static_cast<int64_t>(status.now_ns + age_ns - context_.now_ns());
  if (behind_ns > 0 || behind_ns < -static_cast<int64_t>(kClockSlackNs * time_scale)) {
    context_.host.shift_clock(behind_ns);
  }
  context_.group.calendar_offset_ms = status.calendar_offset_ms;
}

// A node that has had to take over meanwhile goes on with the rules that it has.
void Node::on_rules_adopted(const std::string& error) { copier_.on_rules_adopted(role_ == Role::leading ? "" : error); }

void Node::end_turn() {
  check_service_.flush();
  const bool is_upkeep_due = context_.now_ms >= next_upkeep_ms_;
  if (is_upkeep_due) {
    next_upkeep_ms_ = context_.now_ms + kUpkeepEveryMs;
    if (facts_.roster.trouble.empty()) reached_etcd_ms_ = context_.now_ms;
    context_.links.close_late_strangers();
    context_.receipts.forget_old(context_.now_ms);
    peers_.keep_in_touch();
    const std::string fault = fault_in_address();
    if (!std::exchange(has_told_of_address_, !fault.empty()) && !fault.empty()) log_warning(fault);
  }
  review_role();
  const Peer* const leader = role_ == Role::following ? peers_.reached_with_id(leader_id_) : nullptr;
  // One that is stepping down still sends its stream, and answers nothing.
  const Peer* const decider = leader != nullptr && leader->status.role == Role::leading ? leader : nullptr;
  if (leader != nullptr) follow_clock(*leader);
  copier_.follow(leader);
  serve_workers(decider);
  if (role_ == Role::leading) recorder_.record_round_if_due();
  copy_service_.send_more();
  relay_.send_more(peers_, decider, role_ == Role::leading);
  if (is_upkeep_due) trim_backlog();
  peers_.announce(status());
}

// A node's own rules have another seed, so nothing that its workers read under them may go to the leader.
void Node::serve_workers(const Peer* leader) {
  const bool has_rules = takeover_count_ > 0 || copier_.has_ever_adopted_rules();
  if (!has_rules) leader = nullptr;
  if (role_ == Role::leading || leader != nullptr) served_ms_ = context_.now_ms;
  const bool has_given_up = context_.now_ms - served_ms_ >= kPatienceMs || (facts_.is_leaving && !has_rules);
  const Decider decider = role_ == Role::leading      ? Decider::worker
                          : has_rules || has_given_up ? Decider::leader
                                                      : Decider::nobody;
  if (Forwarding& forwarding = *context_.group.forwarding; forwarding.decider() != decider) {
    forwarding.set_decider(decider);
    context_.group.wake_all();
  }
  if (role_ == Role::leading) return forwarder_.decide_with(check_service_);
  if (has_given_up) return forwarder_.refuse_all();
  forwarder_.send_to(leader);
  if (leader != nullptr && forwarder_.unanswered_ms() >= 2 * kSilenceLimitMs) peers_.give_up_on(leader->address);
}

// A node that has just been lost may be back in a moment, and is spared a new copy then.
void Node::trim_backlog() {
  uint64_t needed_by_none = copy_service_.sent_to_all();
  peers_.for_each([&](const Peer& peer) {
    if (peer.status.position.term == 0 || context_.now_ms - peer.heard_ms >= Peers::kRememberMs) return;
    needed_by_none = std::min(needed_by_none, peer.status.position.sequence);
  });
  // A follower that is joining tells its position late.
  constexpr uint64_t kAlwaysKept = 2 * kStatusEveryMs / Recorder::kRoundEveryMs;
  const uint64_t last = replica_.backlog.end().sequence;
  replica_.backlog.drop_up_to(std::min(needed_by_none, last - std::min(last, kAlwaysKept)));
}

int Node::sleep_ms() const {
  if (stepping_down_ || copier_.is_offering() || copy_service_.is_sending_tables()) return 1;
  if (role_ != Role::leading) return Recorder::kRoundEveryMs;
  return static_cast<int>(recorder_.next_round_ms() - std::min(recorder_.next_round_ms(), context_.now_ms));
}

}  // namespace sluice::cluster
