#include "io/protocol/batch.h"

namespace sluice {

Batch::Batch()
    : checks_(std::make_unique<Check[]>(kMaxChecks)),
      answers_(std::make_unique<Answer[]>(kMaxChecks)),
      replies_(std::make_unique<ReplySlot[]>(kMaxReplies)),
      kept_(std::make_unique_for_overwrite<char[]>(kFullAtBytes + kMaxRequestBytes)) {}

void Batch::reset(const Rules& new_rules) {
  rules = &new_rules;
  unmatched_count = malformed_count = extra_reply_count = 0;
  check_count_ = reply_count_ = 0;
  kept_bytes_ = 0;
}

}  // namespace sluice
