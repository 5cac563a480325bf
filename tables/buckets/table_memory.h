#pragma once

#include <cstddef>
#include <span>

namespace sluice {

// Zeroed memory for bucket tables, on huge pages where the kernel gives them. Every page is touched at once, so that
// none is missing later. Throws std::bad_alloc.
class TableMemory {
 public:
  explicit TableMemory(size_t byte_count);
  TableMemory(const TableMemory&) = delete;
  TableMemory& operator=(const TableMemory&) = delete;
  ~TableMemory();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace sluice
