// The gaps of a node's saved copy, in the file cluster.gaps of its state folder. The first line is "sluice gaps 1", and
// each other has a gap's two instants in nanoseconds, the oldest gap first.
#pragma once

#include <string>

#include "io/cluster/gaps.h"

namespace sluice {

// Both do nothing if `state_dir` is empty. A file that is missing or unreadable has no gaps, and a failure to write it
// is logged.
cluster::Gaps read_gaps(const std::string& state_dir);
void write_gaps(const std::string& state_dir, const cluster::Gaps& gaps);

}  // namespace sluice
