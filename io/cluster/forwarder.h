#pragma once

#include <cstdint>
#include <vector>

#include "io/cluster/check_service.h"
#include "io/cluster/leader_link.h"

namespace sluice::cluster {

// A follower's end of forwarding. It keeps each of the workers' batches until it has the answers, and sends it again
// to whoever leads next. Each turn calls one of its first three methods.
class Forwarder final : private LinkUser {
 public:
  explicit Forwarder(Context& context);

  // With null, the batches wait.
  void send_to(const Peer* leader);
  // For a node that leads, whose workers may not have noticed that yet.
  void decide_with(CheckService& service);
  // For a node that has been without a leader for too long: every check is `overloaded`.
  void refuse_all();

  // How long batches have been with the leader without a word from it.
  [[nodiscard]] uint64_t unanswered_ms() const { return sent_count_ > 0 ? context_.now_ms - progress_ms_ : 0; }
  void restart_wait() { progress_ms_ = context_.now_ms; }
  [[nodiscard]] uint64_t answered_batch() const { return answered_batch_; }
  [[nodiscard]] uint64_t forwarded_count() const { return forwarded_count_; }

 private:
  void collect_batches();
  void write_checks(size_t rank);
  [[nodiscard]] bool take_answers(std::string_view body);
  void finish_oldest();
  void wake_workers();
  bool on_frame(LinkId link, Frame frame) override;
  void on_closed(LinkId link) override;

  Context& context_;
  LeaderLink link_;
  std::vector<ForwardedBatch> pending_;  // the oldest is batch number `answered_batch_` + 1
  size_t sent_count_ = 0;                // on the present link
  uint64_t answered_batch_ = 0;
  uint64_t progress_ms_ = 0;
  uint64_t workers_to_wake_ = 0;  // a bit for each
  uint64_t forwarded_count_ = 0;
  Buffer out_;
};

}  // namespace sluice::cluster
