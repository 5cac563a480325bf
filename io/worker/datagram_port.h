#pragma once

#include <cstdint>
#include <vector>

#include "io/loop/loop.h"
#include "io/worker/dispatcher.h"
#include "io/worker/retry_cache.h"

namespace sluice {

// One worker's end of the native protocol over UDP. The kernel sends all of a peer's datagrams to the same worker.
class DatagramPort final : private Recipient {
 public:
  DatagramPort(Loop& loop, Dispatcher& dispatcher, const AllowedNetworks& allowed);

  // False if it must be offered again, once the dispatcher has a batch.
  bool receive(const Peer& peer, std::string_view datagram);

  [[nodiscard]] bool owes_replies() const { return answered_count_ < received_count_; }
  [[nodiscard]] uint64_t heard_ms() const { return heard_ms_; }
  [[nodiscard]] uint64_t resent_count() const { return resent_count_; }
  [[nodiscard]] uint64_t shed_count() const { return shed_count_; }

 private:
  static constexpr size_t kMaxWaiting = kMaxPendingBatches * Batch::kMaxReplies;

  struct Waiting {
    Peer peer;
    bool is_resent;
  };

  void deliver(std::span<const ReplySlot> replies, const Batch& batch, uint64_t ticket) override;

  Loop& loop_;
  Dispatcher& dispatcher_;
  const AllowedNetworks& allowed_;
  RetryCache cache_;
  std::vector<Waiting> waiting_;  // a ring, in the order of delivery
  size_t received_count_ = 0;
  size_t answered_count_ = 0;
  Buffer reply_;
  uint64_t heard_ms_ = 0;
  uint64_t resent_count_ = 0;
  uint64_t shed_count_ = 0;
};

}  // namespace sluice
