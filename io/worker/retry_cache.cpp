#include "io/worker/retry_cache.h"

#include <algorithm>

namespace sluice {

// Nothing is ever unlinked: a chain runs from new to old, and ends at the first record that has been overwritten.
std::optional<RetryCache::Ticket> RetryCache::find(uint64_t fingerprint, uint64_t now_ms) const {
  const Chain& chain = chains_[fingerprint % kRecordCount];
  if ((chain.marks & mark_of(fingerprint)) == 0) return std::nullopt;
  Ticket ticket = next_ticket_;
  for (uint32_t link = chain.latest;;) {
    const uint32_t step_back = static_cast<uint32_t>(ticket) - link;
    ticket -= step_back;
    if (step_back == 0 || !holds(ticket)) return std::nullopt;
    const Record& record = records_[ticket % kRecordCount];
    if (now_ms - record.added_ms > kKeptMs) return std::nullopt;
    if (record.fingerprint == fingerprint) return ticket;
    link = record.next;
  }
}

RetryCache::Ticket RetryCache::add(uint64_t fingerprint, uint64_t now_ms) {
  Chain& chain = chains_[fingerprint % kRecordCount];
  const auto ticket = static_cast<uint32_t>(next_ticket_);
  records_[ticket % kRecordCount] = {fingerprint, now_ms, 0, 0, chain.latest};
  const bool is_overwritten = ticket - chain.latest > kRecordCount;
  chain = {ticket, (is_overwritten ? 0 : chain.marks) | mark_of(fingerprint)};
  if (next_ticket_ - oldest_ticket_ == kRecordCount) ++oldest_ticket_;
  return next_ticket_++;
}

void RetryCache::save_reply(Ticket ticket, std::string_view reply) {
  const uint64_t room_to_end = kReplyBytes - saved_bytes_ % kReplyBytes;
  if (reply.size() > room_to_end) saved_bytes_ += room_to_end;
  Record& record = records_[ticket % kRecordCount];
  record.reply_start = saved_bytes_;
  record.reply_size = reply.size();
  std::copy(reply.begin(), reply.end(), &replies_[saved_bytes_ % kReplyBytes]);
  saved_bytes_ += reply.size();
  const auto is_overwritten = [&](Ticket earlier) {
    return saved_bytes_ - records_[earlier % kRecordCount].reply_start > kReplyBytes;
  };
  while (oldest_ticket_ < ticket && is_overwritten(oldest_ticket_)) ++oldest_ticket_;
}

std::string_view RetryCache::reply(Ticket ticket) const {
  if (!holds(ticket)) return {};
  const Record& record = records_[ticket % kRecordCount];
  return {&replies_[record.reply_start % kReplyBytes], record.reply_size};
}

}  // namespace sluice
