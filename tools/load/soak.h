#pragma once

#include "io/admin/admin_client.h"
#include "sluice/policy.h"
#include "tools/load/plan.h"

namespace sluice::load {

// Drives the plan with refunds mixed in, and reports. Returns whether no bucket admitted more than `policy` allows, and
// the memory of the server behind `admin` stayed flat. `time_scale` is the server's.
bool soak(Plan plan, const Policy& policy, uint64_t time_scale, const AdminClient& admin);

}  // namespace sluice::load
