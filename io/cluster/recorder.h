#pragma once

#include <cstdint>
#include <deque>

#include "engine/admission/change_log.h"
#include "io/cluster/replica.h"

namespace sluice::cluster {

// Turns what happens on the leader's shards into records at the end of its backlog.
class Recorder {
 public:
  static constexpr uint64_t kRoundEveryMs = 10;

  Recorder(Context& context, Replica& replica);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Makes the shards the originals, under a new term.
  void start();
  // Records the last round, and makes the shards copies. Nobody may be deciding.
  void stop();

  void record_round();
  void record_round_if_due();
  // Call it before any shard uses the rules.
  void record_rules(SharedBytes rules);
  // For as long as a follower is being sent the tables.
  void set_noting_moves(bool notes_moves);
  [[nodiscard]] uint64_t next_round_ms() const { return next_round_ms_; }

 private:
  [[nodiscard]] Position next_position() const { return {term_, replica_.backlog.end().sequence + 1}; }
  void begin_term() { term_ = context_.host.random_number() | 1; }

  Context& context_;
  Replica& replica_;
  std::deque<ChangeLog> logs_;  // by shard
  uint64_t term_ = 0;
  uint64_t next_round_ms_ = 0;
  bool notes_moves_ = false;
  Buffer frame_;
};

}  // namespace sluice::cluster
