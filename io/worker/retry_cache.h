#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace sluice {

// The replies to one worker's latest datagrams, so that a resent one is not charged again. Records and replies are each
// kept in a ring, so the oldest are overwritten first. A ticket is a datagram's serial number, and says where its
// record is. Records with like fingerprints are linked in a chain, newest first. Memory is touched only as it is used.
class RetryCache {
 public:
  static constexpr uint64_t kRecordCount = 65'536;
  static constexpr uint64_t kReplyBytes = 4 << 20;
  static constexpr uint32_t kKeptMs = 60'000;

  using Ticket = uint64_t;

  // The ticket of an earlier datagram with this fingerprint, whether or not it has been answered yet.
  [[nodiscard]] std::optional<Ticket> find(uint64_t fingerprint, uint64_t now_ms) const;
  Ticket add(uint64_t fingerprint, uint64_t now_ms);

  // Replies are saved in the order of their tickets.
  void save_reply(Ticket ticket, std::string_view reply);
  // Empty if it is gone.
  [[nodiscard]] std::string_view reply(Ticket ticket) const;

 private:
  struct Record {
    uint64_t fingerprint;
    uint64_t added_ms;
    uint64_t reply_start;  // an offset among all the bytes ever saved, not within the ring
    uint32_t reply_size;   // 0 until it is saved
    uint32_t next;         // the previous ticket in this chain, cut to 32 bits
  };

  // `marks` is a small Bloom filter of the chain's fingerprints. Most new datagrams fail it, and need not walk the
  // chain.
  struct Chain {
    uint32_t latest;  // ticket, cut to 32 bits
    uint32_t marks;
  };

  static uint32_t mark_of(uint64_t fingerprint) { return uint32_t{1} << (fingerprint >> 59); }
  [[nodiscard]] bool holds(Ticket ticket) const { return ticket >= oldest_ticket_ && ticket < next_ticket_; }

  std::unique_ptr<Chain[]> chains_ = std::make_unique<Chain[]>(kRecordCount);
  std::unique_ptr<Record[]> records_ = std::make_unique_for_overwrite<Record[]>(kRecordCount);
  std::unique_ptr<char[]> replies_ = std::make_unique_for_overwrite<char[]>(kReplyBytes);
  Ticket oldest_ticket_ = 1;  // of those whose record and reply are still there
  Ticket next_ticket_ = 1;
  uint64_t saved_bytes_ = 0;
};

}  // namespace sluice
