#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/admission/group.h"
#include "io/cluster/context.h"

namespace sluice::cluster {

// The leader's end of forwarding: it decides the followers' batches, each once.
class CheckService final : private LinkUser {
 public:
  explicit CheckService(Context& context);

  // While it is closed it hangs up on whoever sends checks, who then sends them again.
  void set_open(bool is_open) { is_open_ = is_open; }
  // Takes the body of a frame of checks, and returns the frame of its answers, which lasts until the next call. That is
  // empty if the sender has confirmed them already. Nothing comes back if the frame is at fault.
  std::optional<std::string_view> answer(uint64_t sender, std::string_view body);
  // Ends a turn.
  void flush();

 private:
  struct Caller {
    uint64_t id;
    Buffer answers = {};
  };

  void decide();
  void decide_without_removed_policies(HeldShards shards, uint64_t now_ns);
  bool on_called(LinkId link, const Identity& caller) override;
  bool on_frame(LinkId link, Frame frame) override;
  void on_closed(LinkId link) override;

  Context& context_;
  bool is_open_ = false;
  std::map<LinkId, Caller> callers_;
  std::vector<Check> checks_;  // of the batch in hand
  std::vector<Task> tasks_;
  std::vector<Answer> answers_;
};

}  // namespace sluice::cluster
