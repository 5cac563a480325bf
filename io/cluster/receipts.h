#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string_view>

#include "io/cluster/frames.h"
#include "sluice/check.h"

namespace sluice::cluster {

// The answers that the leader has given to forwarded batches, for as long as their sender may not have them. They go to
// the followers with each round of changes. So whoever has a batch's charges has its answers too, and when the batch is
// sent again after a failover, it is answered and not charged.
class Receipts {
 public:
  static constexpr size_t kMaxSenders = 256;
  static constexpr size_t kMaxBytesPerSender = 64 << 20;  // more than a node's workers can have under way
  static constexpr uint64_t kKeepMs = 60'000;             // for a sender that has gone

  // One sender's. It numbers its batches from 1, and gets their answers in that order.
  class Sender {
   public:
    // The sender has the answers up to this batch.
    void confirm(uint64_t batch);
    [[nodiscard]] bool has_decided(uint64_t batch) const { return batch <= decided_batch_; }
    [[nodiscard]] bool is_full() const { return frames_.size() > kMaxBytesPerSender; }
    // Both return a frame of answers, which lasts until the next call. There is none for a confirmed batch.
    [[nodiscard]] std::string_view find(uint64_t batch) const;
    std::string_view add(uint64_t batch, std::span<const Answer> answers);

   private:
    friend class Receipts;

    uint64_t decided_batch_ = 0;
    uint64_t used_ms_ = 0;
    Buffer frames_;
  };

  // Null if there are too many.
  Sender* of_sender(uint64_t id, uint64_t now_ms);
  void confirm(uint64_t id, uint64_t batch, uint64_t now_ms);
  void forget_old(uint64_t now_ms);
  void clear() { senders_.clear(); }

  void write(FrameWriter& writer) const;
  // Takes what write() wrote, for the senders of which it knows more than this does. It stops at any fault.
  void take_in(std::string_view written, uint64_t now_ms);

 private:
  std::map<uint64_t, Sender> senders_;
};

}  // namespace sluice::cluster
