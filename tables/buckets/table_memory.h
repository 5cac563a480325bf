#pragma once

#include <cstddef>
#include <span>

namespace sluice {

// Zeroed memory for bucket tables, on huge pages where the kernel gives them. The constructor touches every page, so
// that no decision has to wait for the kernel to supply one. Throws std::bad_alloc.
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
