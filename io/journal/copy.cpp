#include "io/journal/copy.h"

#include <utility>

namespace sluice::journal {

void Copy::advance(const Changes& changes, const Position& position) {
  const std::lock_guard lock(mutex_);
  try {
    if (mirrored_values_) {
      for (const Change& change : changes) mirrored_values_->try_emplace(change.key, change.before);
    }
    apply_changes(changes, state_.rows);
  } catch (...) {
    // Memory ran out. The changes will be read from etcd again, so none may stay.
    for (const Change& change : changes) {
      if (change.before.empty()) {
        state_.rows.erase(change.key);
      } else {
        state_.rows[change.key] = change.before;
      }
    }
    throw;
  }
  state_.position = position;
}

Changes Copy::replace(State state) {
  Changes changes = difference(state_.rows, state.rows);
  const std::lock_guard lock(mutex_);
  std::swap(state_, state);
  mirrored_values_.reset();
  return changes;
}

Copy::Step Copy::step_from(const Rows& mirrored) {
  const std::shared_lock lock(mutex_);
  mirrored_values_.emplace();
  return {difference(mirrored, state_.rows), state_.position};
}

std::optional<Copy::Step> Copy::next_step() {
  const std::shared_lock lock(mutex_);
  if (!mirrored_values_) return std::nullopt;
  Step step{{}, state_.position};
  for (auto& [key, before] : std::exchange(*mirrored_values_, {})) {
    const std::string_view after = value_in(state_.rows, key);
    if (after != before) step.changes.push_back({key, std::string(after), std::move(before)});
  }
  return step;
}

}  // namespace sluice::journal
