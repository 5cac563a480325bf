#pragma once

#include "io/state/bucket_store.h"
#include "io/state/wall_calendar.h"
#include "io/worker/clock.h"
#include "io/worker/worker_group.h"

namespace sluice {

// Tells the workers the quotas' calendar: the buckets' own clock under --time-scale, and otherwise a WallCalendar.
class CalendarKeeper {
 public:
  // Make it before any worker decides. The group and the clock outlive it.
  CalendarKeeper(WorkerGroup& group, const ServerClock& clock, const BucketStore& store);

  // The control thread calls it at every tick, unless it follows a cluster's leader.
  void keep();

 private:
  WorkerGroup& group_;
  const ServerClock& clock_;
  WallCalendar calendar_;
  bool has_warned_ = false;  // of the present lead
};

}  // namespace sluice
