#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

namespace sluice::emulator {

struct Outcome {
  std::string output = {};      // JSON, for an action that has a result
  std::string error_code = {};  // empty if it succeeded
  std::string error_message = {};
};

// Work that a client polls. It is plain data, so that it goes on after a restart.
struct AsyncOperation {
  // Whoever starts it gives these.
  std::string kind = {};         // names its Finisher; it is in saved state
  std::string resource_id = {};  // its provider and subscription say where the operation is polled
  std::string location = {};
  uint64_t resource_serial = 0;  // for the finisher
  std::string argument = {};     // for the finisher; keep it short

  std::string id = {};
  uint64_t serial = 0;
  uint64_t start_ms = 0;
  uint64_t end_ms = 0;  // until it has ended, the earliest that it may
  bool has_ended = false;
  Outcome outcome = {};
};

// Does an operation's work once its time is up. If it returns nothing, the operation goes on, and it is asked again at
// each tick and each poll. The resource may have gone meanwhile.
using Finisher = std::function<std::optional<Outcome>(const AsyncOperation&)>;

// The operations in progress, and the latest of those that have ended.
class OperationTable {
 public:
  // `most` bounds each of the two sorts.
  explicit OperationTable(size_t most) : most_(most) {}

  void define(const std::string& kind, Finisher finisher) { finishers_[kind] = std::move(finisher); }

  [[nodiscard]] bool is_full() const { return by_id_.size() - ended_.size() >= most_; }
  [[nodiscard]] const AsyncOperation* find(const std::string& id) const;
  // Those that have ended must come in the order in which they did.
  const AsyncOperation& add(AsyncOperation operation);

  // Calls the finishers of those whose time has come, in order.
  void finish_due(uint64_t now_ms);
  // Asks again for all those whose finishers have put them off, or for one.
  void retry_overdue(uint64_t now_ms);
  void retry_if_overdue(const std::string& id, uint64_t now_ms);

  // The ids that were added, ended or forgotten since the caller last cleared this.
  [[nodiscard]] std::set<std::string>& changed_ids() { return changed_ids_; }

 private:
  bool try_to_finish(AsyncOperation& operation, uint64_t end_ms);
  void retire(const AsyncOperation& operation);

  size_t most_;
  std::map<std::string, Finisher> finishers_;
  std::map<std::string, AsyncOperation> by_id_;
  // Each operation is in one of these three.
  std::map<std::pair<uint64_t, uint64_t>, AsyncOperation*> by_end_and_serial_;
  std::map<uint64_t, AsyncOperation*> overdue_by_serial_;
  std::deque<const AsyncOperation*> ended_;
  std::set<std::string> changed_ids_;
};

}  // namespace sluice::emulator
