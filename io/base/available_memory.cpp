#include "io/base/available_memory.h"

#include <algorithm>
#include <fstream>
#include <string>

#include "io/base/cgroup.h"

namespace sluice {

uint64_t available_memory_bytes() {
  std::ifstream meminfo("/proc/meminfo");
  std::string word;
  while (meminfo >> word && word != "MemAvailable:") continue;
  uint64_t host_kib = 0;
  const uint64_t host_bytes = meminfo >> host_kib ? host_kib * 1024 : UINT64_MAX;
  return std::min(host_bytes, cgroup_memory().free_bytes);
}

}  // namespace sluice
