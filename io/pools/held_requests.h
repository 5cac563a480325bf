#pragma once

#include <list>

#include "io/base/contain.h"
#include "io/pools/routes.h"

namespace sluice::pools {

// Responds with what `make` returns. If that or `respond` throws, the admin port answers 500 for the dropped request.
void send(const Respond& respond, const auto& make) noexcept {
  run_contained("answering a pool request", [&] { respond(make()); });
}

// The requests whose answers wait, for a write to the ledger or as long polls. Only `add` and `poll` throw.
class HeldRequests {
 public:
  static constexpr size_t kMaxLongPolls = 1000;
  // What may wait for the ledger. A client that hangs up leaves its request here, so the admin port's limits do not
  // bound it.
  static constexpr size_t kMaxUnsaved = 2000;
  static constexpr size_t kMaxUnsavedBytes = 32 << 20;

  // Takes `respond` over, and leaves it empty, unless this throws.
  void add(RouteResult reply, Respond& respond, uint64_t deadline_ms);
  [[nodiscard]] bool has_unsaved() const { return !unsaved_.empty(); }
  [[nodiscard]] bool has_any() const { return has_unsaved() || !being_saved_.empty() || !long_polls_.empty(); }
  [[nodiscard]] bool is_full() const;

  // Asks each long poll for its answer, which then waits for the next write.
  void poll(const RouteContext& context, bool all_time_is_up = false);

  void on_nothing_to_write() { release(unsaved_); }
  void on_write_started() { being_saved_.splice(being_saved_.end(), unsaved_); }
  void on_write_succeeded() { release(being_saved_); }
  void on_write_failed() { unsaved_.splice(unsaved_.begin(), being_saved_); }

  // Answers with the error whatever waits for the next write. The exception is a claim that is already in the ledger:
  // it remains valid, and waits for `answer_standing_claims`.
  void refuse_unsaved(const AdminResponse& error);
  // Gives each of those claims its instance, in its current state.
  void answer_standing_claims(const RouteContext& context);
  void refuse_all(const AdminResponse& error);

 private:
  struct Exchange {
    RouteResult reply;
    Respond respond;
    uint64_t deadline_ms = 0;
    bool saved = false;  // the request's own change is in the ledger, and it is now a long poll
  };

  void release(std::list<Exchange>& exchanges);

  std::list<Exchange> unsaved_;
  std::list<Exchange> being_saved_;
  std::list<Exchange> long_polls_;  // newest first
  std::list<Exchange> standing_claims_;
};

}  // namespace sluice::pools
