#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "io/cluster/frames.h"
#include "io/cluster/network.h"

namespace sluice::cluster {

// Who a node is, and what another must agree on.
struct Identity {
  uint64_t id = 0;  // drawn when the process starts
  std::string address;
  std::string cluster;
  std::string token;
  uint64_t time_scale = 1;
};

// Each has links of its own, so that a table on its way to a follower does not hold up the answers to its checks.
enum class Purpose : uint8_t { status, checks, copy, admin };

// The part of a node that talks on some links.
class LinkUser {
 public:
  // A link that another node has opened, for this user's purpose. Returning false closes it.
  virtual bool on_called(LinkId /*link*/, const Identity& /*caller*/) { return false; }
  // Returning false closes the link, and then on_closed() follows.
  virtual bool on_frame(LinkId link, Frame frame) = 0;
  // Not called for a link that the user itself gave to Links::close().
  virtual void on_closed(LinkId link) = 0;

 protected:
  ~LinkUser() = default;
};

// Cuts the network's bytes into frames for their users, and lets in only callers of the same cluster with its token.
class Links final : public NetworkEvents {
 public:
  static constexpr size_t kMaxStrangers = 64;  // links that have not said hello yet
  static constexpr size_t kMaxLinks = 1024;
  static constexpr uint64_t kHelloLimitMs = 2'000;

  Links(Network& network, const Identity& self, const uint64_t& now_ms)
      : network_(network), self_(self), now_ms_(now_ms) {}

  void listen(Purpose purpose, LinkUser& user) { listeners_[static_cast<size_t>(purpose)] = &user; }
  LinkId open(const std::string& address, Purpose purpose, LinkUser& user);
  // Sends the buffer's frames, and empties it.
  void send(LinkId link, Buffer& frames);
  void send(LinkId link, std::string_view frames) { network_.send(link, frames); }
  [[nodiscard]] size_t unsent_bytes(LinkId link) const { return network_.unsent_bytes(link); }
  void set_reading(LinkId link, bool reads) { network_.set_reading(link, reads); }
  // It may be called for a link that is closed, or for 0.
  void close(LinkId link);
  void close_late_strangers();

  void on_accepted(LinkId link) override;
  void on_bytes(LinkId link, std::string_view bytes) override;
  void on_closed(LinkId link) override;

 private:
  struct Link {
    LinkUser* user = nullptr;  // null for a stranger
    uint64_t accepted_ms = 0;
    Buffer unread = {};
  };

  // Returns the bytes that it used.
  size_t read_frames(LinkId id, Link& link, std::string_view input);
  bool read_hello(LinkId id, Link& link, Frame frame);
  [[nodiscard]] std::string objection_to(const Identity& caller) const;

  Network& network_;
  const Identity& self_;
  const uint64_t& now_ms_;
  std::array<LinkUser*, 4> listeners_ = {};
  std::map<LinkId, std::shared_ptr<Link>> links_;  // shared, since a user may close the one that is being read
};

}  // namespace sluice::cluster
