#pragma once

#include <cstdint>
#include <map>

#include "io/cluster/context.h"
#include "io/cluster/peers.h"

namespace sluice::cluster {

// Carries the admin requests that only the leader can answer, and their responses, at both ends. The node that the
// client called has checked its token.
class AdminRelay final : private LinkUser {
 public:
  static constexpr uint64_t kWaitForLeaderMs = 5'000;
  static constexpr size_t kMaxRequests = 2'000;
  static constexpr size_t kMaxRequestBytes = 32 << 20;
  // A reply to a read can be large, so only a few are asked for at a time.
  static constexpr size_t kMaxReadsUnderWay = 4;

  explicit AdminRelay(Context& context);
  // Refuses the requests that still wait.
  ~AdminRelay();

  void add(AdminRequest request, Respond respond);
  // Call it in each turn. `leader` is null if this node leads, or has no leader.
  void send_more(const Peers& peers, const Peer* leader, bool leads);

 private:
  struct Relayed {
    AdminRequest request;
    Respond respond;
    uint64_t deadline_ms;
    uint64_t not_before_ms = 0;
    bool is_under_way = false;
    LinkId link = 0;  // 0 if this node's own host has it
  };

  void send(uint64_t number, Relayed& relayed, const Peer* leader);
  void finish(uint64_t number, AdminResponse response);
  bool read_request(LinkId link, std::string_view body);
  bool on_called(LinkId link, const Identity& caller) override;
  bool on_frame(LinkId link, Frame frame) override;
  void on_closed(LinkId link) override;

  Context& context_;
  std::map<uint64_t, Relayed> requests_;
  uint64_t last_number_ = 0;
  size_t request_bytes_ = 0;
  // By the node's id. A link outlasts its node's lead, since that still answers the requests that it has taken.
  std::map<uint64_t, LinkId> outward_;
  std::map<LinkId, size_t> unanswered_by_caller_;
};

}  // namespace sluice::cluster
