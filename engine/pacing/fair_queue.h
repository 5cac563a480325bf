// The callers of one bucket: whose turn it is, and how many tokens are kept for those who have not had their share.
#pragma once

#include <cstdint>
#include <list>
#include <set>

#include "engine/pacing/bucket_estimate.h"

namespace sluice::pacing {

using CallId = uint64_t;  // a later call has a higher one

struct Caller {
  uint32_t id = 0;
  uint8_t priority = 0;         // a higher one goes first
  uint8_t reserve_percent = 0;  // of a subscription's capacity, which it leaves to the others
};

class FairQueue {
 public:
  struct CallerQueue {
    Caller caller;
    std::set<CallId> waiting = {};  // the calls that wait for this bucket
    uint32_t unsent_calls = 0;      // those, and the ones that need it but wait for another
    uint32_t sent_calls = 0;
    int64_t spent_tokens = 0;  // since the last refill
    int64_t usual_tokens = 0;  // the most that it has lately spent between two refills
    uint64_t last_answer_us = 0;
  };

  // In the order of their turns: by priority, and then the one that was served longest ago.
  [[nodiscard]] const std::list<CallerQueue>& by_caller() const { return queues_; }
  [[nodiscard]] bool has_waiting_calls() const { return waiting_count_ > 0; }

  // A call is added, may wait here any number of times, and is then removed or sent. A sent one is answered.
  void add(const Caller& caller, int64_t refill);
  void start_waiting(const Caller& caller, CallId call);
  void stop_waiting(const Caller& caller, CallId call);
  void remove(const Caller& caller);
  void send(const Caller& caller, int64_t cost);
  void answer(const Caller& caller, uint64_t now_us);

  // Starts the callers' shares anew after a refill, and forgets the callers that have been quiet for two periods.
  void advance(const BucketEstimate& estimate, uint64_t now_us);

  // A stepped bucket can be emptied in an instant, and a caller that sends one call at a time would then get next to
  // nothing. So part of the bucket is kept for the others that have lately used it: twice the usual need of each of a
  // higher priority, and an equal share for each of the same. It is at most a refill, and shrinks to nothing as the
  // next refill comes near.
  [[nodiscard]] int64_t tokens_kept_from(const Caller& caller, const BucketEstimate& estimate) const;

  // How many calls go before a new one of this caller, at the least. `counts_all_unsent` takes in those that wait for
  // another bucket.
  [[nodiscard]] uint64_t calls_ahead_of(const Caller& caller, bool counts_all_unsent) const;

 private:
  [[nodiscard]] std::list<CallerQueue>::iterator end_of_priority(uint8_t priority);

  std::list<CallerQueue> queues_;
  size_t waiting_count_ = 0;
  uint64_t refill_count_ = 0;
};

}  // namespace sluice::pacing
