#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "io/cluster/context.h"
#include "io/cluster/peers.h"

namespace sluice::cluster {

// A follower's link to its leader, for one purpose. It is opened again if it breaks, but not in a tight loop.
class LeaderLink {
 public:
  static constexpr uint64_t kRedialEveryMs = 20;

  LeaderLink(Context& context, Purpose purpose, LinkUser& user) : context_(context), purpose_(purpose), user_(user) {}

  // Call it in each turn, with null if there is no leader. Returns true if the link is a new one.
  bool keep_open_to(const Peer* leader) {
    const uint64_t leader_id = leader != nullptr ? leader->status.id : 0;
    if (std::exchange(leader_id_, leader_id) != leader_id) {
      close();
      next_dial_ms_ = 0;
    }
    if (leader == nullptr || id_ != 0 || context_.now_ms < next_dial_ms_) return false;
    next_dial_ms_ = context_.now_ms + kRedialEveryMs;
    id_ = context_.links.open(leader->address, purpose_, user_);
    return true;
  }
  // Also for LinkUser::on_closed().
  void close() { context_.links.close(std::exchange(id_, 0)); }

  // 0 while it is closed.
  [[nodiscard]] LinkId id() const { return id_; }

 private:
  Context& context_;
  const Purpose purpose_;
  LinkUser& user_;
  LinkId id_ = 0;
  uint64_t leader_id_ = 0;
  uint64_t next_dial_ms_ = 0;
};

}  // namespace sluice::cluster
