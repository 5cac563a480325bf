#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "io/journal/rows.h"

namespace sluice::journal {

// A node's copy of a journal's rows. The journal's thread changes it, and any thread may read it.
class Copy {
 public:
  // What takes a mirror from where it is to `position`.
  struct Step {
    Changes changes;
    Position position;
  };

  auto read(const auto& reader) const {
    const std::shared_lock lock(mutex_);
    return reader(state_);
  }

  // These three are for the journal's thread.

  [[nodiscard]] const State& state() const { return state_; }
  // Each change's `before` must be filled in.
  void advance(const Changes& changes, const Position& position);
  // Returns what differs.
  Changes replace(State state);

  // And these two are for the mirror's.

  // From now on the copy notes which rows change.
  Step step_from(const Rows& mirrored);
  // What has changed since the last step. Empty if the copy has been replaced meanwhile.
  std::optional<Step> next_step();

 private:
  mutable std::shared_mutex mutex_;
  State state_;
  // The values that changed rows had at the last step. No reader but the mirror uses it, so that needs only a shared
  // lock.
  std::optional<std::map<std::string, std::string>> mirrored_values_;
};

}  // namespace sluice::journal
