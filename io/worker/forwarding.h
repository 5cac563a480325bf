#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "io/base/descriptor.h"
#include "io/protocol/batch.h"
#include "io/worker/shared_shard.h"

namespace sluice {

// Who decides the batches of a cluster node's workers.
enum class Decider : uint8_t {
  nobody,  // the node lacks the leader's rules, so its workers read nothing
  leader,  // they hand their batches to the cluster thread
  worker,  // this node leads
};

// A batch that waits for its answers. Whoever writes them then lowers the count, and wakes the worker.
struct ForwardedBatch {
  Batch* batch;
  std::atomic<uint32_t>* queued_count;
  uint32_t worker;
};

// What lies between the workers and the cluster thread. Neither side ever waits for the other, or allocates.
class Forwarding {
 public:
  explicit Forwarding(uint32_t worker_count);

  // For the workers.

  [[nodiscard]] Decider decider() const { return decider_.load(std::memory_order_relaxed); }
  // Returns the decider that the worker must now use. It must have no batch pending.
  [[nodiscard]] Decider take_up_decider(uint32_t worker);
  void push(const ForwardedBatch& batch);

  // For the cluster thread.

  // The caller must then wake every worker.
  void set_decider(Decider decider) { decider_ = decider; }
  // Once this is false under another decider than `worker`, it stays so.
  [[nodiscard]] bool is_any_worker_deciding() const;
  [[nodiscard]] std::optional<ForwardedBatch> pop(uint32_t worker);
  // The thread may sleep on the descriptor only if this returns true. It calls end_sleep() in either case.
  [[nodiscard]] bool begin_sleep();
  void end_sleep() { is_asleep_ = false; }
  [[nodiscard]] int wake_descriptor() const { return wake_.get(); }

  // Any thread may call it.
  void wake() const;

 private:
  // A worker has no more batches than the ring has places, so it is never full.
  struct alignas(64) WorkerQueue {
    std::array<ForwardedBatch, kMaxPendingBatches> ring;
    std::atomic<uint64_t> pushed_count = 0;
    uint64_t popped_count = 0;
    std::atomic<bool> is_deciding = false;
  };

  std::vector<WorkerQueue> queues_;
  Descriptor wake_;  // an eventfd
  std::atomic<Decider> decider_ = Decider::nobody;
  alignas(64) std::atomic<bool> is_asleep_ = false;
};

}  // namespace sluice
