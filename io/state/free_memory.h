#pragma once

#include <cstdint>

namespace sluice {

// Linux grants more memory than it has, and then kills the process that touches it. So this checks before a table is
// allocated, and calls refuse_for_lack_of_memory if fewer than `byte_count` bytes are available.
void require_free_memory(uint64_t byte_count, uint64_t bucket_count);
// Throws std::runtime_error, naming --buckets and the memory that it needs.
[[noreturn]] void refuse_for_lack_of_memory(uint64_t byte_count, uint64_t bucket_count);

}  // namespace sluice
