#include "io/state/free_memory.h"

#include <fmt/format.h>

#include <stdexcept>

#include "engine/admission/bucket.h"
#include "io/base/available_memory.h"
#include "io/base/cgroup.h"
#include "io/base/text.h"

namespace sluice {

void require_free_memory(uint64_t byte_count, uint64_t bucket_count) {
  if (byte_count > available_memory_bytes()) refuse_for_lack_of_memory(byte_count, bucket_count);
}

void refuse_for_lack_of_memory(uint64_t byte_count, uint64_t bucket_count) {
  const CgroupMemory cgroup = cgroup_memory();
  const std::string cause = byte_count <= cgroup.free_bytes
                                ? ""
                                : fmt::format(", or raise the memory limit of {}, which leaves {} MB",
                                              printable(cgroup.folder), with_commas(cgroup.free_bytes / 1'000'000));
  throw std::runtime_error(fmt::format("--buckets {} needs {} MB of memory, which is more than is free; lower it{}",
                                       bucket_count, with_commas(divide_up(byte_count, 1'000'000)), cause));
}

}  // namespace sluice
