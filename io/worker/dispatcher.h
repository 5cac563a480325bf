#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "io/protocol/batch.h"
#include "io/protocol/rls/hit_counts.h"
#include "io/stats/offender_sketch.h"
#include "io/worker/clock.h"
#include "io/worker/request_timer.h"
#include "io/worker/shard_borrower.h"

namespace sluice {

// Someone who waits for answers: a connection, or the datagram port.
class Recipient {
 public:
  // `note` is the value that it gave to Dispatcher::address.
  virtual void deliver(std::span<const ReplySlot> replies, const Batch& batch, uint64_t note) = 0;

 protected:
  ~Recipient() = default;
};

// Hands out one worker's batches, has them decided, and delivers them in the order in which they were filled.
class Dispatcher {
 public:
  Dispatcher(WorkerGroup& group, uint32_t worker);

  // Starts a turn. If the worker was woken, it does the shards' waiting work, tries its parked batches again,
  // delivers the batches that are finished, and takes its next step in a reload.
  void begin_turn(const ClockReading& now, bool was_woken);
  // The batches that are handed out from now on are for requests that arrived at this ClockReading::elapsed_ns.
  void set_arrival(uint64_t arrival_ns) { arrival_ns_ = arrival_ns; }
  [[nodiscard]] uint64_t arrival_ns() const { return arrival_ns_; }

  // A batch that is not full. It is null while all are pending, the rules or the decider are about to change, or there
  // is no decider yet. The worker is woken when that may have ended.
  [[nodiscard]] Batch* batch();
  // Says who gets the replies that were added since the last call. Returns false if there are none.
  bool address(Recipient& recipient, uint64_t note = 0);
  // Has the batch that is being filled decided. Unless a shard is busy or an earlier batch is parked, it is delivered
  // before this returns.
  void launch();

  [[nodiscard]] const ClockReading& now() const { return now_; }
  [[nodiscard]] ShardBorrower& shards() { return shards_; }
  [[nodiscard]] OffenderSketch& offenders() { return offenders_; }
  [[nodiscard]] RequestTimer& timer() { return timer_; }
  [[nodiscard]] const RlsHitCounts* rls_hits() const { return rls_hits_.get(); }

  struct Counts {
    uint64_t forwarded = 0;  // checks that this worker read for shards other than its own
    uint64_t errors = 0;
    uint64_t unmatched = 0;
  };
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  struct Delivery {
    Recipient* recipient;
    uint64_t note;
    size_t end_reply;  // its replies begin where those of the previous delivery end
  };

  // A batch from when it is handed out until it is delivered, with what the shards need to decide it.
  struct PendingBatch {
    Batch batch;
    std::vector<Delivery> deliveries;
    std::vector<Task> tasks;             // one for each check
    std::vector<uint16_t> indexes;       // of the tasks, sorted by shard
    std::vector<ShardRequest> requests;  // by shard
    std::atomic<uint32_t> queued_count = 0;
    uint64_t arrival_ns = 0;
    uint64_t shard_bits = 0;  // a bit for each shard on which a task lies
    bool has_groups = false;  // if so, it has no indexes and no requests
  };

  // 0 is the oldest.
  [[nodiscard]] PendingBatch& pending_at(size_t rank) { return pending_[(oldest_ + rank) % pending_.size()]; }
  void follow_rules();
  void follow_decider();
  [[nodiscard]] bool may_start_batch() const;
  void forward(PendingBatch& pending);
  void split_by_shard(PendingBatch& pending);
  void start_batches();
  bool try_start(PendingBatch& pending);
  void note_calendar(Batch& batch) const;
  void deliver_finished();
  void count_errors_and_refusals(const Batch& batch);
  void convert_to_real_time(Batch& batch) const;

  WorkerGroup& group_;
  const uint32_t worker_;
  Forwarding* const forwarding_;
  const bool is_alone_;  // no other thread ever uses the shard
  Decider decider_;      // of all the pending batches
  const Rules* rules_;
  bool has_reported_drained_ = false;
  ShardBorrower shards_;
  ClockReading now_;
  uint64_t arrival_ns_ = 0;
  std::vector<PendingBatch> pending_;  // a ring: the launched batches, then the one being filled
  size_t oldest_ = 0;
  size_t launched_count_ = 0;
  size_t started_count_ = 0;  // the oldest of those, which are decided or queued; the others are parked
  PendingBatch* filling_ = nullptr;
  RequestTimer timer_;
  OffenderSketch offenders_;
  std::unique_ptr<RlsHitCounts> rls_hits_;  // null without --rls-config
  Counts counts_;
};

}  // namespace sluice
