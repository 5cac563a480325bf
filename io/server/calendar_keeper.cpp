#include "io/server/calendar_keeper.h"

#include <fmt/core.h>

#include "io/base/contain.h"
#include "io/base/duration_text.h"
#include "io/base/log.h"

namespace sluice {
namespace {

constexpr uint64_t kLeadToWarnOfMs = 60'000;

}  // namespace

CalendarKeeper::CalendarKeeper(WorkerGroup& group, const ServerClock& clock, const BucketStore& store)
    : group_(group), clock_(clock), calendar_(store.opening_time_ns(), store.opening_calendar_ns()) {
  group_.calendar_offset_ms = calendar_.offset_ms();
  keep();
}

void CalendarKeeper::keep() {
  if (group_.settings.time_scale > 1) return;
  // Another node's calendar is in force if this one has been following it.
  if (const int64_t offset_ms = group_.calendar_offset_ms; offset_ms != calendar_.offset_ms()) {
    const uint64_t now_ns = clock_.now().server_ns;
    calendar_ = WallCalendar(now_ns, now_ns + offset_ms * kNsPerMs);
  }
  // The wall clock is read first, so that a pause between the two readings cannot look like a step forward.
  const uint64_t wall_ns = ServerClock::wall_ns();
  calendar_.follow(clock_.now().server_ns, wall_ns);
  // Every write takes the cache line from the workers.
  if (group_.calendar_offset_ms != calendar_.offset_ms()) group_.calendar_offset_ms = calendar_.offset_ms();

  if (calendar_.lead_ms() == 0) has_warned_ = false;
  if (has_warned_ || calendar_.lead_ms() < kLeadToWarnOfMs) return;
  if (const Rules& rules = group_.reload.in_force(); !rules.policies.has_counting_policy() && !rules.rls) return;
  has_warned_ = run_contained("warning of the clock", [&] {
    log_warning(fmt::format(
        "the wall clock has gone back by {}; the quotas' calendar does not go back, and runs slow until they meet",
        format_duration(calendar_.lead_ms() / 1000 * 1000)));
  });
}

}  // namespace sluice
