// What the host allows this process, and the notices to systemd.
#pragma once

#include <cstdint>

namespace sluice {

// The CPUs that this process may use, by its affinity and its cgroups' quotas.
uint32_t usable_cpu_count();

// Raises the soft limit on descriptors to the hard one, and returns it.
uint64_t raise_descriptor_limit();

// The memory of this process that is in RAM; 0 without /proc.
uint64_t resident_bytes();

// Tells systemd that the server is ready for requests. Does nothing if NOTIFY_SOCKET is not set.
void announce_ready();
// Likewise, that it has begun to stop.
void announce_stopping();

}  // namespace sluice
