#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/admission/task.h"
#include "io/loop/loop.h"

namespace sluice {

// Batches that a worker may have waiting for other shards. It bounds every queue between workers.
inline constexpr size_t kMaxFlights = 8;

// The checks of one batch that belong to one other shard. It goes there, gets its answers, and comes back.
struct alignas(64) Parcel {
  std::span<const Task> tasks;
  std::span<Answer> answers;
  uint64_t sent_ns = 0;
  uint32_t sender = 0;
  uint32_t* awaited_count = nullptr;  // the sender's own
};

// How other threads reach a worker: a queue from each other worker, and a bell that wakes it only if it sleeps.
class Mailbox {
 public:
  explicit Mailbox(uint32_t worker_count);
  ~Mailbox();

  // By worker `from`. Never fails and never allocates.
  void post(uint32_t from, Parcel& parcel);
  // By any thread, after changing something that the worker watches.
  void ring();

  // The rest is for the owner. What was posted or changed before a ring is visible once answer_bell() returns true.
  bool answer_bell() {
    return bell_.load(std::memory_order_relaxed) == Bell::rung && bell_.exchange(Bell::quiet) == Bell::rung;
  }
  [[nodiscard]] Parcel* take(uint32_t from);

  // Each waits until the bell rings at the latest, and not at all if it has rung.
  std::span<Event> wait_in(Loop& loop, int timeout_ms);
  void wait_for_bell();

 private:
  enum class Bell : uint32_t { quiet, rung, waiting_in_loop, waiting_for_bell };
  struct Lane;

  bool change_bell(Bell from, Bell to) { return bell_.compare_exchange_strong(from, to); }

  std::vector<std::unique_ptr<Lane>> lanes_;  // by sender
  alignas(64) std::atomic<Bell> bell_ = Bell::quiet;
  std::atomic<Loop*> loop_ = nullptr;
};

}  // namespace sluice
