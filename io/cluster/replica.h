// A node's tables as a copy of the cluster's, and the messages by which a leader keeps them so.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "io/cluster/backlog.h"
#include "io/cluster/context.h"
#include "io/cluster/gaps.h"
#include "tables/hash.h"

namespace sluice::cluster {

// What a follower says when it asks for the stream, and again after each step that the leader has asked of it.
struct Join {
  Position position;
  uint64_t seed;
  uint64_t copy_ns;
  uint64_t rules_digest;
  Copy copy;
  uint8_t has_own_decisions;
  uint8_t has_offered;
  std::array<uint8_t, 5> unused = {};
};

// A round of changes is all that happened on every shard between two instants, so it has a group's changes whole.
// This is followed by that many EntryChange, and then the receipts.
struct ChangesHead {
  Position position;
  Gaps gaps;
  uint64_t now_ns;
  uint64_t swept_ms;
  uint64_t live_count;
  uint64_t change_count;
};

struct Replica {
  Copy copy = Copy::empty;
  uint64_t copy_ns = 0;
  Gaps gaps;
  Backlog backlog;                 // its end is the copy's position
  SharedBytes rules;               // the latest that a leader has published; null before the first
  uint64_t rules_digest = 0;       // of those that are in force
  bool has_own_decisions = false;  // it has led, and no other leader is known to have what it decided
  std::string receipts;            // as the last round of changes brought them

  static uint64_t digest_of(std::string_view rules) { return hash_bytes(rules, 0) | 1; }
};

}  // namespace sluice::cluster
