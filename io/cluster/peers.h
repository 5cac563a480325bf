#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>

#include "io/cluster/links.h"
#include "io/cluster/status.h"
#include "io/etcd/membership.h"

namespace sluice::cluster {

// Another node, as this one knows it.
struct Peer {
  enum class Reach : uint8_t {
    untried,  // the first attempt is under way
    reached,
    lost,
  };

  std::string address;
  Reach reach = Reach::untried;
  Status status = {};  // the latest; its id is 0 if there has been none
  uint64_t heard_ms = 0;
  std::string refusal = {};  // why it turns this node away, if it does

  [[nodiscard]] bool is_reached() const { return reach == Reach::reached; }
};

// Keeps a link open to every other node, on which that node sends its status. So a node counts as reached only if this
// one can call it, which is what following it takes.
//
// The nodes are those that etcd lists, and those that call here. So they find each other again after a split, even
// while etcd is down.
class Peers final : private LinkUser {
 public:
  static constexpr size_t kMaxPeers = 63;
  static constexpr uint64_t kRedialEveryMs = 100;
  static constexpr uint64_t kRememberMs = 10'000;  // a node that etcd does not list, and that is silent

  using OnStatus = std::function<void(const Status&)>;

  Peers(Links& links, const Identity& self, const uint64_t& now_ms, OnStatus on_status);

  void set_members(std::span<const etcd::Member> members);
  // Dials, and gives up on those that are silent.
  void keep_in_touch();
  // This node was itself stopped for so long, which says nothing of the others.
  void excuse(uint64_t stopped_ms);
  // Gives up on a node that sends its status, and yet does not do its part.
  void give_up_on(const std::string& address);
  // Sends the status to every node that has called, if one is due or it says something new.
  void announce(const Status& status);

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [address, contact] : contacts_) visit(static_cast<const Peer&>(contact));
  }
  // A node that is called calls back at once. So it is true if one has been reached for a while, and none has ever
  // called.
  [[nodiscard]] bool seems_unreachable() const;
  // Null unless it is reached.
  [[nodiscard]] const Peer* reached_with_id(uint64_t id) const;

 private:
  struct Contact : Peer {
    LinkId link = 0;
    uint64_t dialled_ms = 0;
    uint64_t wanted_ms = 0;  // when it was last listed, heard or heard from
    bool is_listed = false;
    bool has_heard_on_link = false;
  };

  Contact* add(const std::string& address);
  Contact* on_link(LinkId link);
  void dial(Contact& contact);
  void lose(Contact& contact);
  bool on_called(LinkId link, const Identity& caller) override;
  bool on_frame(LinkId link, Frame frame) override;
  void on_closed(LinkId link) override;

  Links& links_;
  const Identity& self_;
  const uint64_t& now_ms_;
  const OnStatus on_status_;
  std::map<std::string, Contact> contacts_;
  std::set<LinkId> callers_;
  bool was_called_ = false;
  Status announced_;
  uint64_t next_announcement_ms_ = 0;
  Buffer out_;
};

}  // namespace sluice::cluster
