#pragma once

#include <string>

#include "tools/input/read_options.h"
#include "tools/load/workload.h"

namespace sluice::load {

// Sends a request log's rows one by one, in file order, and reports. A bad row stops it before anything is sent.
// Returns whether the server gave each row a verdict.
bool send_trace(const Workload& workload, const std::string& path, const ReadOptions& options);

}  // namespace sluice::load
