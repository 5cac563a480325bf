// Azure's Activity Log, as the portal's CSV or as JSON. It has events and not requests: one call is Started, then
// perhaps Accepted, and then Succeeded or Failed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tools/input/logged_request.h"
#include "tools/input/record.h"

namespace sluice {

struct ActivityEvent {
  std::string_view operation;  // Microsoft.Compute/virtualMachines/start/action, or "Start Virtual Machine"
  std::string_view resource;
  std::string_view correlation;
  std::string_view status;
  std::string_view category;

  // The log also tells of health, alerts and policies, which nobody called.
  [[nodiscard]] bool is_of_a_call() const;
};

// Finds the calls among the events of any number of files, in any order.
class ActivityCalls {
 public:
  // `request` has the event's time and identity, and the method if the log has it. Returns true if the event starts a
  // call, and then fills in the method and the URL, which are valid until the next use of this object.
  bool add(const ActivityEvent& event, LoggedRequest& request);

  // After the last event: the calls whose start is not in the log, one by one, each at the time of its first event.
  std::optional<LoggedRequest> next_without_start();

 private:
  struct Call {
    uint64_t number;  // in the order of reading
    FileTime time;
    Record texts;
  };

  std::string url_;
  std::unordered_set<uint64_t> started_;  // the hashes of calls, and of each with its time
  std::unordered_map<uint64_t, Call> without_start_;
  uint64_t event_count_ = 0;
  std::vector<Call> left_;
  size_t next_left_ = 0;
};

}  // namespace sluice
