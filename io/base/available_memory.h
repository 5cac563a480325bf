#pragma once

#include <cstdint>

namespace sluice {

// The smaller of the memory that the host has available and what this process's cgroups leave. A figure that cannot
// be read counts as unlimited.
uint64_t available_memory_bytes();

}  // namespace sluice
