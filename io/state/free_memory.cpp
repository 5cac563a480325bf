#include "io/state/free_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "engine/admission/bucket.h"
#include "io/formats/text.h"

namespace sluice {
namespace {

uint64_t available_memory_bytes() {
  std::ifstream meminfo("/proc/meminfo");
  std::string word;
  while (meminfo >> word && word != "MemAvailable:") continue;
  uint64_t host_kib = 0;
  uint64_t cgroup_bytes = 0;
  const uint64_t host_bytes = meminfo >> host_kib ? host_kib * 1024 : UINT64_MAX;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> cgroup_bytes ? std::min(host_bytes, cgroup_bytes) : host_bytes;
}

}  // namespace

void require_free_memory(uint64_t byte_count, uint64_t bucket_count) {
  if (byte_count > available_memory_bytes()) refuse_for_lack_of_memory(byte_count, bucket_count);
}

void refuse_for_lack_of_memory(uint64_t byte_count, uint64_t bucket_count) {
  throw std::runtime_error(fmt::format("--buckets {} needs {} MB of memory, which is more than is free; lower it",
                                       bucket_count, with_commas(divide_up(byte_count, 1'000'000))));
}

}  // namespace sluice
