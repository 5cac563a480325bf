#include "io/azure/emulator/operation_table.h"

#include <cassert>

#include "tables/ascii_case.h"

namespace sluice::emulator {

const AsyncOperation* OperationTable::find(const std::string& id) const {
  const auto found = by_id_.find(lower_case(id));
  return found != by_id_.end() ? &found->second : nullptr;
}

const AsyncOperation& OperationTable::add(AsyncOperation operation) {
  const auto [place, is_new] = by_id_.try_emplace(operation.id);
  assert(is_new);
  AsyncOperation& added = place->second = std::move(operation);
  changed_ids_.insert(added.id);
  if (added.has_ended) {
    retire(added);
  } else {
    by_end_and_serial_[{added.end_ms, added.serial}] = &added;
  }
  return added;
}

void OperationTable::finish_due(uint64_t now_ms) {
  while (!by_end_and_serial_.empty() && by_end_and_serial_.begin()->first.first <= now_ms) {
    AsyncOperation& operation = *by_end_and_serial_.begin()->second;
    by_end_and_serial_.erase(by_end_and_serial_.begin());
    if (!try_to_finish(operation, operation.end_ms)) overdue_by_serial_[operation.serial] = &operation;
  }
}

void OperationTable::retry_overdue(uint64_t now_ms) {
  for (auto at = overdue_by_serial_.begin(); at != overdue_by_serial_.end();) {
    at = try_to_finish(*at->second, now_ms) ? overdue_by_serial_.erase(at) : std::next(at);
  }
}

void OperationTable::retry_if_overdue(const std::string& id, uint64_t now_ms) {
  const AsyncOperation* operation = find(id);
  const auto at = operation != nullptr ? overdue_by_serial_.find(operation->serial) : overdue_by_serial_.end();
  if (at != overdue_by_serial_.end() && try_to_finish(*at->second, now_ms)) overdue_by_serial_.erase(at);
}

bool OperationTable::try_to_finish(AsyncOperation& operation, uint64_t end_ms) {
  std::optional<Outcome> outcome;
  try {
    outcome = finishers_.at(operation.kind)(operation);
  } catch (const std::exception& error) {
    outcome = Outcome{.error_code = "InternalOperationError", .error_message = error.what()};
  }
  if (!outcome) return false;
  operation.outcome = std::move(*outcome);
  operation.end_ms = end_ms;
  operation.has_ended = true;
  changed_ids_.insert(operation.id);
  retire(operation);
  return true;
}

void OperationTable::retire(const AsyncOperation& operation) {
  ended_.push_back(&operation);
  if (ended_.size() <= most_) return;
  const std::string oldest = ended_.front()->id;
  ended_.pop_front();
  by_id_.erase(oldest);
  changed_ids_.insert(oldest);
}

}  // namespace sluice::emulator
