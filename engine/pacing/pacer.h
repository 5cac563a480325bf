// Holds calls until a remote service's buckets can pay for them. It has no clock, and only one thread may use it.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

#include "engine/pacing/bucket_estimate.h"
#include "engine/pacing/fair_queue.h"

namespace sluice::pacing {

// What a call takes from one bucket.
struct Charge {
  uint64_t bucket_key = 0;
  Terms terms = {};
  uint32_t cost = 1;  // at least 1
  // 0 for one resource's bucket, and higher for a bucket that more calls share.
  uint8_t breadth = 0;
  bool keeps_reserve = false;  // whether Caller::reserve_percent applies
};

struct PacerLimits {
  uint64_t max_wait_us = 600'000'000;
  uint64_t probe_time_us = 2'000'000;  // see BucketEstimate
  size_t waiting_calls = 10'000;
  size_t calls_in_flight = 512;
  size_t idle_buckets = 100'000;  // past it the oldest is forgotten, and learned again from the next answer
};

struct Decision {
  enum class Kind : uint8_t {
    send,
    too_long,    // it would wait past the limit
    too_costly,  // it costs more than the capacity
    too_many,    // as many calls wait as may, and most are this caller's
    cancelled,
  };
  CallId call = 0;
  Kind kind = Kind::send;
  std::optional<size_t> charge = {};  // for too_long and too_costly, the one at fault, if a bucket is
  uint64_t retry_after_us = 0;
  std::vector<uint64_t> waited_us = {};  // for each charge, since the call was submitted or last answered
};

// A call waits for one of its buckets at a time, so it holds up only the calls that need that bucket too. It takes
// tokens from all of them at the instant at which it is sent.
//
// After any other method, call advance(), and call it again at next_wake_us(). Times never go back.
class Pacer {
 public:
  explicit Pacer(const PacerLimits& limits) : limits_(limits) {}
  Pacer(const Pacer&) = delete;
  Pacer& operator=(const Pacer&) = delete;

  // The charges name different buckets, the narrowest first.
  CallId submit(const Caller& caller, std::span<const Charge> charges, uint64_t now_us);
  // For a call that waits.
  void cancel(CallId id, uint64_t now_us);

  // One of these two follows each decision to send, with a reading for each charge. finish() ends the call.
  // retry() has it wait again, in its old place, for at least `retry_after_us`. Both close the buckets that refused.
  void finish(CallId id, std::span<const Reading> readings, uint64_t retry_after_us, uint64_t now_us);
  void retry(CallId id, std::span<const Reading> readings, uint64_t retry_after_us, uint64_t now_us);

  // Any decision but `send` ends its call.
  [[nodiscard]] std::vector<Decision> advance(uint64_t now_us);
  [[nodiscard]] uint64_t next_wake_us() const;

  [[nodiscard]] size_t waiting_count() const { return unsent_.size(); }
  [[nodiscard]] size_t in_flight_count() const { return calls_.size() - unsent_.size(); }
  [[nodiscard]] size_t bucket_count() const { return buckets_.size(); }

 private:
  struct Bucket {
    uint64_t key = 0;
    uint8_t breadth = 0;
    std::optional<BucketEstimate> estimate = {};  // the limit on calls in flight is a bucket without one
    FairQueue queue = {};
    size_t call_count = 0;
    uint64_t wake_us = kNever;
    std::list<Bucket*>::iterator idle_place = {};  // while `call_count` is 0
    uint64_t outdated_at_us = 0;                   // likewise
  };
  struct Need {
    Bucket* bucket;
    int64_t cost;
    bool keeps_reserve;
    uint64_t waited_us = 0;
  };
  struct Call {
    CallId id;
    Caller caller;
    uint64_t deadline_us;
    std::vector<Need> needs = {};                               // one for each charge, and last a place in flight
    std::vector<BucketEstimate::SentCharge> sent_charges = {};  // one for each charge, while it is in flight
    Need* awaited = nullptr;                                    // null while it is in flight or delayed
    uint64_t waiting_since_us = 0;
    uint64_t delayed_until_us = 0;
  };
  enum class Supply : uint8_t {
    enough,
    kept_for_others,   // other callers may be served
    only_unconfirmed,  // the tokens seem to be there, but enough are at risk in flight already
    lacking,
  };

  Bucket& acquire_bucket(const Charge& charge);
  void release_bucket(Bucket& bucket);
  void forget_idle_buckets();
  void update(Bucket& bucket) const;
  [[nodiscard]] Supply supply_for(const Call& call, const Need& need) const;
  [[nodiscard]] Decision predict_wait(const Call& call) const;

  void enqueue_or_refuse(Call& call, Decision refusal, uint64_t delay_us);
  void start_waiting(Call& call, Need& need);
  void stop_waiting(Call& call);
  void serve(Bucket& bucket);
  [[nodiscard]] Need* obstacle_to(Call& call, const Bucket& served);
  [[nodiscard]] Call& call_to_shed();
  void expire(Call& call);
  void send(Call& call);
  void withdraw(Call& call, Decision decision);
  void record(Call& call, std::span<const Reading> readings, uint64_t retry_after_us);
  void announce(Call& call, Decision decision);
  void end(Call& call);
  void mark_changed(Bucket& bucket);
  void set_wake(Bucket& bucket, uint64_t wake_us);

  PacerLimits limits_;
  uint64_t now_us_ = 0;
  CallId last_id_ = 0;
  std::unordered_map<CallId, Call> calls_;
  std::set<CallId> unsent_;  // their deadlines are in the same order
  std::set<std::pair<uint64_t, CallId>> delayed_;
  std::unordered_map<uint64_t, Bucket> buckets_;
  Bucket places_in_flight_{.breadth = UINT8_MAX, .call_count = 1};
  std::list<Bucket*> idle_buckets_;
  // The buckets to be served, the narrowest first, so that their calls reach the queues of the broader ones in time.
  std::map<std::pair<uint8_t, uint64_t>, Bucket*> changed_;
  std::map<std::pair<uint64_t, uint64_t>, Bucket*> wakes_;  // by time and key
  std::vector<Decision> decisions_;
};

}  // namespace sluice::pacing
