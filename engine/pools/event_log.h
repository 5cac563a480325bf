#pragma once

#include <deque>
#include <map>
#include <set>
#include <string_view>

#include "engine/pools/records.h"

namespace sluice::pools {

// The latest events of every pool. Each kind of event has room of its own, so a burst of one pushes out no other.
class EventLog {
 public:
  static constexpr size_t kMaxOfOneKind = 50;  // in one pool
  static constexpr size_t kMaxEvents = 200'000;
  static constexpr size_t kMaxTextBytes = 400;
  static constexpr uint64_t kMergeMs = 60'000;

  // Throws std::runtime_error if two events have one serial.
  EventLog(std::vector<Event> saved, bool note_changes);

  // With `merges`, an event is counted into the previous one of its kind, if that began less than kMergeMs ago.
  void add(Event event, bool merges);
  void forget(uint64_t scale_set);
  [[nodiscard]] std::vector<const Event*> of(uint64_t scale_set) const;  // oldest first
  void take_changes(Records& changes);

 private:
  using Shelves = std::map<std::pair<uint64_t, std::string>, std::deque<uint64_t>>;

  void drop_oldest(Shelves::iterator shelf);
  void note_change(uint64_t serial);

  std::map<uint64_t, Event> events_;
  Shelves shelves_;  // the serials of each scale set and kind, oldest first; none is empty
  uint64_t last_serial_ = 0;
  bool note_changes_;
  std::set<uint64_t> changed_;
};

}  // namespace sluice::pools
