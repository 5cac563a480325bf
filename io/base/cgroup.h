// The limits of this process's control groups, in version 1 or 2, as mounted under /sys/fs/cgroup. The limits of the
// enclosing groups apply too. A figure that cannot be read counts as unlimited.
#pragma once

#include <cstdint>
#include <string>

namespace sluice {

// The tightest CPU quota, rounded up to whole CPUs.
uint64_t cgroup_cpu_count();

struct CgroupMemory {
  uint64_t free_bytes = UINT64_MAX;
  std::string folder = {};  // of the group that leaves the least
};

// What the tightest memory limit leaves. Cached files count as free, because the kernel drops them to make room.
CgroupMemory cgroup_memory();

}  // namespace sluice
