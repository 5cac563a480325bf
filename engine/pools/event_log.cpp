#include "engine/pools/event_log.h"

#include <algorithm>
#include <cassert>
#include <stdexcept>
#include <utility>

namespace sluice::pools {

EventLog::EventLog(std::vector<Event> saved, bool note_changes) : note_changes_(note_changes) {
  for (Event& event : saved) {
    const uint64_t serial = event.serial;
    if (!events_.emplace(serial, std::move(event)).second) throw std::runtime_error("two events have one serial");
  }
  for (const auto& [serial, event] : events_) {
    shelves_[{event.scale_set, event.kind}].push_back(serial);
    last_serial_ = serial;
  }
}

void EventLog::add(Event event, bool merges) {
  if (event.text.size() > kMaxTextBytes) event.text = event.text.substr(0, kMaxTextBytes);
  const auto shelf = shelves_.try_emplace({event.scale_set, event.kind}).first;
  if (merges && !shelf->second.empty()) {
    if (Event& latest = events_.at(shelf->second.back());
        event.at_ms >= latest.at_ms && event.at_ms < latest.at_ms + kMergeMs) {
      ++latest.count;
      latest.text = std::move(event.text);
      return note_change(latest.serial);
    }
  }
  event.serial = ++last_serial_;
  events_.emplace(last_serial_, std::move(event));
  shelf->second.push_back(last_serial_);
  note_change(last_serial_);
  if (shelf->second.size() > kMaxOfOneKind) drop_oldest(shelf);
  if (events_.size() > kMaxEvents) {
    const Event& oldest = events_.begin()->second;
    drop_oldest(shelves_.find({oldest.scale_set, oldest.kind}));
  }
}

void EventLog::drop_oldest(Shelves::iterator shelf) {
  assert(shelf != shelves_.end());
  note_change(shelf->second.front());
  events_.erase(shelf->second.front());
  shelf->second.pop_front();
  if (shelf->second.empty()) shelves_.erase(shelf);
}

void EventLog::forget(uint64_t scale_set) {
  for (;;) {
    const auto shelf = shelves_.lower_bound({scale_set, ""});
    if (shelf == shelves_.end() || shelf->first.first != scale_set) return;
    drop_oldest(shelf);
  }
}

std::vector<const Event*> EventLog::of(uint64_t scale_set) const {
  std::vector<const Event*> events;
  for (auto shelf = shelves_.lower_bound({scale_set, ""}); shelf != shelves_.end() && shelf->first.first == scale_set;
       ++shelf) {
    for (const uint64_t serial : shelf->second) events.push_back(&events_.at(serial));
  }
  std::sort(events.begin(), events.end(), [](auto* a, auto* b) { return a->serial < b->serial; });
  return events;
}

void EventLog::note_change(uint64_t serial) {
  if (note_changes_) changed_.insert(serial);
}

void EventLog::take_changes(Records& changes) {
  for (const uint64_t serial : std::exchange(changed_, {})) {
    if (const auto found = events_.find(serial); found != events_.end()) {
      changes.events.push_back(found->second);
    } else {
      changes.forgotten_events.push_back(serial);
    }
  }
}

}  // namespace sluice::pools
