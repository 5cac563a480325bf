// What each node tells the others about itself.
#pragma once

#include <cstdint>

#include "sluice/check.h"

namespace sluice::cluster {

inline constexpr uint64_t kStatusEveryMs = 50;
// A node that has been silent for this long is taken to be hung or cut off.
inline constexpr uint64_t kSilenceLimitMs = 700;
// Bounds on another node's clock and calendar, which leave room to add to them.
inline constexpr uint64_t kLatestTimeNs = UINT64_MAX - 2 * kMaxThrottleSpanNs;
inline constexpr int64_t kMaxCalendarOffsetMs = UINT64_MAX / 1'000'000;

// Where a record stands in the stream of changes. Sequence numbers run on from one leader to the next. A term is a
// random number that a node draws when it begins to lead, so equal positions mean equal pasts.
struct Position {
  uint64_t term = 0;
  uint64_t sequence = 0;

  bool operator==(const Position&) const = default;
};

enum class Role : uint8_t {
  seeking,  // it has no leader
  following,
  leading,
  stepping_down,  // it decides no more, and still streams what it has decided
};

// What a node's tables hold. Of those that may lead, a later one is the better choice.
enum class Copy : uint8_t {
  too_small,  // the leader's entries did not fit
  unusable,   // it could not take the leader's rules
  empty,
  joining,  // a part of the leader's entries
  saved,    // what it found in its state folder
  whole,
};

struct Status {
  uint64_t id = 0;
  uint64_t joined_revision = 0;  // its place in etcd's order
  uint64_t lease_revision = 0;   // of the leader key, if it holds that
  uint64_t leader_id = 0;        // whom it follows; or, once it has stepped down, who is to take over
  Position position;
  uint64_t copy_ns = 0;  // the instant as of which its tables stand
  uint64_t now_ns = 0;
  int64_t calendar_offset_ms = 0;
  uint64_t lag_ms = 0;
  uint64_t rules_digest = 0;    // of the leader's rules as this node has put them in force; 0 if it has none
  uint64_t answered_batch = 0;  // it has the answers to its batches up to this one
  Role role = Role::seeking;
  Copy copy = Copy::empty;
  // Each is 0 or 1.
  uint8_t may_lead = 0;
  uint8_t is_leaving = 0;
  uint8_t reaches_etcd = 0;
  uint8_t files_differ = 0;
  uint16_t unused = 0;

  [[nodiscard]] bool is_sound() const {
    return id != 0 && role <= Role::stepping_down && copy <= Copy::whole && now_ns <= kLatestTimeNs &&
           calendar_offset_ms >= -kMaxCalendarOffsetMs && calendar_offset_ms <= kMaxCalendarOffsetMs;
  }
};

}  // namespace sluice::cluster
