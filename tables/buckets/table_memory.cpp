#include "tables/buckets/table_memory.h"

#include <sys/mman.h>

#include <new>

namespace sluice {

TableMemory::TableMemory(size_t byte_count) {
  void* start = mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  bytes_ = {static_cast<std::byte*>(start), byte_count};
  madvise(start, byte_count, MADV_HUGEPAGE);
  constexpr size_t kPageBytes = 4096;
  for (size_t at = 0; at < byte_count; at += kPageBytes) bytes_[at] = {};
}

TableMemory::~TableMemory() { munmap(bytes_.data(), bytes_.size()); }

}  // namespace sluice
