#pragma once

#include "io/admin/admin_client.h"
#include "sluice/policy.h"
#include "tools/load/workload.h"

namespace sluice::load {

// Runs the workload with refunds mixed in, and prints a report. Returns true if no bucket admitted more than `policy`
// allows, and the memory of the server behind `admin` did not grow. `time_scale` is the server's --time-scale.
bool soak(Workload workload, const Policy& policy, uint64_t time_scale, const AdminClient& admin);

}  // namespace sluice::load
