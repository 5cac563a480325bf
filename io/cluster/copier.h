#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "io/cluster/leader_link.h"
#include "io/cluster/replica.h"
#include "io/cluster/table_walk.h"

namespace sluice::cluster {

// A follower's end of copying: it asks for the leader's stream, and applies it to this node's tables.
class Copier final : private LinkUser {
 public:
  Copier(Context& context, Replica& replica)
      : context_(context), replica_(replica), link_(context, Purpose::copy, *this) {}

  // Call it in each turn, with null if this node follows nobody.
  void follow(const Peer* leader);
  // `error` is empty unless the host had to put other rules in force, under the same seed.
  void on_rules_adopted(const std::string& error);

  [[nodiscard]] bool is_adopting_rules() const { return adoption_.has_value(); }
  [[nodiscard]] bool has_ever_adopted_rules() const { return has_ever_adopted_rules_; }
  [[nodiscard]] bool is_offering() const { return offer_.has_value(); }
  // Why this node cannot hold a copy, and so must not lead; empty if it can.
  [[nodiscard]] const std::string& unfitness() const { return unfitness_; }
  [[nodiscard]] uint64_t copy_count() const { return copy_count_; }

 private:
  struct Adoption {
    uint64_t rules_digest;
    bool starts_over;
    LinkId link;
  };

  void send_join();
  void start_offer();
  void offer_more(TableWalk& walk);
  void adopt(std::string_view rules, bool starts_over);
  // Each returns false if the link is to be closed.
  bool read(Frame frame);
  bool read_record(Frame frame);
  bool read_changes(wire::Reader& reader, const ChangesHead& head);
  bool read_table_end();
  void apply(std::string_view changes);
  void set_clocks();
  void become_unfit(Copy copy, std::string cause);
  [[nodiscard]] bool takes_entries() const { return replica_.copy == Copy::joining || replica_.copy == Copy::whole; }

  bool on_frame(LinkId link, Frame frame) override;
  void on_closed(LinkId link) override;

  Context& context_;
  Replica& replica_;
  LeaderLink link_;
  std::optional<TableWalk> offer_;
  uint64_t next_slice_ms_ = 0;
  bool has_offered_ = false;  // on this link
  std::optional<Adoption> adoption_;
  std::deque<std::string> held_frames_;  // that came while rules were being adopted
  ChangesHead latest_ = {};
  bool has_ever_adopted_rules_ = false;
  bool has_usable_rules_ = true;
  std::string unfitness_;
  uint64_t retry_below_count_ = 0;  // of the leader's entries, for a node that is too small
  uint64_t copy_count_ = 0;
  Buffer out_;
};

}  // namespace sluice::cluster
