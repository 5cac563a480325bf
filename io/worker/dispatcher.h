#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/admission/shard.h"
#include "io/protocol/batch.h"
#include "io/server/clock.h"
#include "io/server/crew.h"
#include "io/server/offender_sketch.h"

namespace sluice {

// Someone who waits for answers: a connection, or the datagram port.
class Recipient {
 public:
  // `note` is what it gave to Dispatcher::address.
  virtual void deliver(std::span<const Reply> replies, const Batch& batch, uint64_t note) = 0;

 protected:
  ~Recipient() = default;
};

// Gets one worker's batches decided, by its own shard and by the others, and delivers them in the order they were
// filled.
class Dispatcher {
 public:
  Dispatcher(Crew& crew, uint32_t index, BucketTable table);

  // Starts a turn: decides what other workers have sent, and delivers the batches that have come back.
  void begin_turn(const Moment& now, bool bell_rang);

  // A batch that is not full, or null if all are away or the rules are about to change. Then the bell will ring.
  [[nodiscard]] Batch* batch();
  // Says who gets the replies added since the last call. Returns false if there are none.
  bool address(Recipient& recipient, uint64_t note = 0);
  // Sends off the batch being filled, and delivers it at once if it needs no other shard.
  void launch();

  [[nodiscard]] const Moment& now() const { return now_; }
  [[nodiscard]] Shard& shard() { return shard_; }
  [[nodiscard]] const Rules& rules() const { return *rules_; }
  [[nodiscard]] OffenderSketch& offenders() { return offenders_; }

  struct Counts {
    uint64_t decided = 0;  // by this shard
    uint64_t forwarded = 0;
    uint64_t errors = 0;
    uint64_t unmatched = 0;
  };
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  struct Delivery {
    Recipient* recipient;
    uint64_t note;
    size_t end_reply;
  };

  // A batch, with what it needs to visit other shards.
  struct Flight {
    explicit Flight(uint32_t worker_count);

    Batch batch;
    std::vector<Delivery> deliveries;
    std::vector<Task> tasks;          // sorted by shard
    std::vector<Answer> answers;      // in the same order
    std::vector<uint16_t> positions;  // of each check among those
    std::vector<Parcel> parcels;      // by shard
    uint32_t awaited_count = 0;
  };

  [[nodiscard]] Flight& flight(size_t age_rank) { return flights_[(oldest_ + age_rank) % flights_.size()]; }
  void read_mail();
  void follow_rules();
  void scatter(Flight& flight);
  void land_finished();
  void review_answers(Batch& batch);

  Crew& crew_;
  const uint32_t index_;
  const Rules* rules_;
  bool has_reported_drained_ = false;
  Shard shard_;
  Moment now_;
  std::vector<Flight> flights_;  // a ring: those under way, then the one being filled
  size_t oldest_ = 0;
  size_t launched_count_ = 0;
  Flight* filling_ = nullptr;
  std::vector<Task> unsorted_;
  std::vector<uint32_t> ends_;  // by shard
  OffenderSketch offenders_;
  Counts counts_;
};

}  // namespace sluice
