// What the host allows this process, and what it uses.
#pragma once

#include <cstdint>

namespace sluice {

// The CPUs that this process may use, by its affinity and its cgroups' quotas.
uint32_t usable_cpu_count();

// Raises the soft limit on descriptors to the hard one, and returns it.
uint64_t raise_descriptor_limit();

// The memory of this process that is in RAM; 0 without /proc.
uint64_t resident_bytes();

}  // namespace sluice
