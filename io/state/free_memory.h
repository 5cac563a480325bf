#pragma once

#include <cstdint>

namespace sluice {

// Linux grants more memory than it has, and kills the process that touches it. So ask first: both throw
// std::runtime_error, naming --buckets and the size; the first only if so much is not free.
void require_free_memory(uint64_t byte_count, uint64_t bucket_count);
[[noreturn]] void refuse_for_lack_of_memory(uint64_t byte_count, uint64_t bucket_count);

}  // namespace sluice
