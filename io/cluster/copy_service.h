#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "io/cluster/recorder.h"
#include "io/cluster/table_walk.h"

namespace sluice::cluster {

// The leader's end of copying. It sends each follower the backlog from where that one stands, and the whole of the
// tables if need be. Before a follower's own entries are replaced, it merges those that the cluster lacks.
class CopyService final : private LinkUser {
 public:
  // Told of a node that has saved a newer copy than the cluster started from. Returns true if it is to lead instead.
  using OnNewestCopy = std::function<bool(uint64_t node_id)>;

  CopyService(Context& context, Replica& replica, Recorder& recorder, OnNewestCopy on_newest_copy);

  // While it is closed it takes no new follower, and no entries.
  void set_open(bool is_open) { is_open_ = is_open; }
  void hang_up_all();
  // Call it in each turn.
  void send_more();
  [[nodiscard]] bool is_sending_tables() const;
  [[nodiscard]] bool has_merged() const { return has_merged_; }
  // The last record that no follower needs.
  [[nodiscard]] uint64_t sent_to_all() const;

 private:
  struct Follower {
    uint64_t id;
    bool is_streaming = false;
    Position sent = {};
    std::optional<TableWalk> walk = {};
    uint64_t next_slice_ms = 0;
    std::optional<uint64_t> whole_at_sequence = {};  // the first record that was made after the walk
    std::optional<LimitHistory> offered_history = {};
  };

  // Each returns false if the link is to be closed.
  bool send_more(LinkId link, Follower& follower);
  bool read_join(LinkId link, Follower& follower, std::string_view body);
  bool read_offer_start(Follower& follower, std::string_view body);
  bool read_offered_entries(const Follower& follower, std::string_view body);
  void send_slice(LinkId link, Follower& follower, TableWalk& walk);

  bool on_called(LinkId link, const Identity& caller) override;
  bool on_frame(LinkId link, Frame frame) override;
  void on_closed(LinkId link) override;

  Context& context_;
  Replica& replica_;
  Recorder& recorder_;
  const OnNewestCopy on_newest_copy_;
  bool is_open_ = false;
  bool has_merged_ = false;
  std::map<LinkId, Follower> followers_;
  Buffer out_;
};

}  // namespace sluice::cluster
