#include "io/cluster/peers.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "io/base/log.h"

namespace sluice::cluster {
namespace {

// The fields that others act on at once. The rest can wait for the next regular status.
auto news_in(const Status& status) {
  return std::tie(status.role, status.copy, status.leader_id, status.may_lead, status.is_leaving, status.lease_revision,
                  status.joined_revision, status.rules_digest, status.files_differ);
}

}  // namespace

Peers::Peers(Links& links, const Identity& self, const uint64_t& now_ms, OnStatus on_status)
    : links_(links), self_(self), now_ms_(now_ms), on_status_(std::move(on_status)) {
  links.listen(Purpose::status, *this);
}

void Peers::set_members(std::span<const etcd::Member> members) {
  for (auto& [address, contact] : contacts_) contact.is_listed = false;
  for (const etcd::Member& member : members) {
    if (Contact* const contact = add(member.address)) contact->is_listed = true;
  }
}

Peers::Contact* Peers::add(const std::string& address) {
  if (address == self_.address || (contacts_.size() == kMaxPeers && !contacts_.contains(address))) return nullptr;
  const auto [place, is_new] = contacts_.try_emplace(address);
  Contact& contact = place->second;
  contact.wanted_ms = now_ms_;
  if (is_new) {
    contact.address = address;
    dial(contact);
  }
  return &contact;
}

void Peers::dial(Contact& contact) {
  contact.link = links_.open(contact.address, Purpose::status, *this);
  contact.dialled_ms = now_ms_;
  contact.has_heard_on_link = false;
}

void Peers::lose(Contact& contact) {
  links_.close(std::exchange(contact.link, 0));
  contact.reach = Peer::Reach::lost;
}

void Peers::keep_in_touch() {
  for (auto next = contacts_.begin(); next != contacts_.end();) {
    Contact& contact = next->second;
    if (contact.is_listed) contact.wanted_ms = now_ms_;
    const uint64_t waited_ms = now_ms_ - (contact.is_reached() ? contact.heard_ms : contact.dialled_ms);
    if (contact.link != 0 && waited_ms >= kSilenceLimitMs) lose(contact);
    if (contact.link == 0 && now_ms_ - contact.wanted_ms >= kRememberMs) {
      next = contacts_.erase(next);
      continue;
    }
    if (contact.link == 0 && now_ms_ - contact.dialled_ms >= kRedialEveryMs) dial(contact);
    ++next;
  }
}

void Peers::excuse(uint64_t stopped_ms) {
  for (auto& [address, contact] : contacts_) {
    for (uint64_t* ms : {&contact.heard_ms, &contact.dialled_ms, &contact.wanted_ms}) {
      *ms = std::min(now_ms_, *ms + stopped_ms);
    }
  }
}

void Peers::give_up_on(const std::string& address) {
  if (const auto found = contacts_.find(address); found != contacts_.end()) lose(found->second);
}

void Peers::announce(const Status& status) {
  if (now_ms_ < next_announcement_ms_ && news_in(status) == news_in(announced_)) return;
  announced_ = status;
  next_announcement_ms_ = now_ms_ + kStatusEveryMs;
  FrameWriter(out_, FrameType::status).put(status);
  for (const LinkId caller : callers_) {
    if (links_.unsent_bytes(caller) == 0) links_.send(caller, out_.view());
  }
  out_.clear();
}

bool Peers::seems_unreachable() const {
  return !was_called_ && std::any_of(contacts_.begin(), contacts_.end(), [](const auto& each) {
    const Contact& contact = each.second;
    return contact.is_reached() && contact.has_heard_on_link &&
           contact.heard_ms > contact.dialled_ms + 2 * kSilenceLimitMs;
  });
}

const Peer* Peers::reached_with_id(uint64_t id) const {
  for (const auto& [address, contact] : contacts_) {
    if (contact.is_reached() && contact.status.id == id) return &contact;
  }
  return nullptr;
}

Peers::Contact* Peers::on_link(LinkId link) {
  for (auto& [address, contact] : contacts_) {
    if (contact.link == link) return &contact;
  }
  return nullptr;
}

// A node that calls has just started, or can be reached again, so it is called back at once.
bool Peers::on_called(LinkId link, const Identity& caller) {
  callers_.insert(link);
  was_called_ = true;
  next_announcement_ms_ = 0;
  if (Contact* const contact = add(caller.address); contact != nullptr && contact->link == 0) dial(*contact);
  return true;
}

bool Peers::on_frame(LinkId link, Frame frame) {
  Contact* const contact = on_link(link);
  if (contact == nullptr) return false;
  wire::Reader reader(frame.body);
  if (frame.type == FrameType::refusal) {
    const std::string refusal(reader.text());
    if (refusal != contact->refusal) log_warning("the node at " + contact->address + " refuses this one: " + refusal);
    contact->refusal = refusal;
    return false;
  }
  const auto status = reader.get<Status>();  // a later release may add to it
  if (frame.type != FrameType::status || reader.failed() || !status.is_sound()) return false;
  contact->status = status;
  contact->reach = Peer::Reach::reached;
  contact->heard_ms = contact->wanted_ms = now_ms_;
  contact->has_heard_on_link = true;
  contact->refusal.clear();
  on_status_(status);
  return true;
}

// One broken connection does not make a second leader: the node is lost only if a new one fails too.
void Peers::on_closed(LinkId link) {
  callers_.erase(link);
  Contact* const contact = on_link(link);
  if (contact == nullptr) return;
  contact->has_heard_on_link ? dial(*contact) : lose(*contact);
}

}  // namespace sluice::cluster
