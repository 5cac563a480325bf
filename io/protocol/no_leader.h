// A node of a cluster that cannot reach a leader answers its checks with Fault::no_answer. Every protocol reports that
// as the server being unavailable, so that callers do what they would do if it were down.
#pragma once

#include <string_view>

#include "io/protocol/batch.h"

namespace sluice {

inline constexpr std::string_view kNoLeader = "this node cannot reach a leader; ask another, and see its /readyz";

// For a reply whose checks are all of one kind, since those share that fate.
inline bool lacks_leader(const ReplySlot& reply, const Batch& batch) {
  return reply.check_count > 0 && batch.answers()[reply.first_check].fault == Fault::no_answer;
}

}  // namespace sluice
