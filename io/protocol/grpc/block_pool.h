#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "io/protocol/grpc/limits.h"

namespace sluice::grpc {

// One connection's memory. Freed blocks go on a list for their size, so a steady load soon stops calling malloc.
class BlockPool {
 public:
  BlockPool() = default;
  BlockPool(const BlockPool&) = delete;
  ~BlockPool();

  // These three are as in C. They return null rather than hold more than kMaxConnectionBytes.
  [[nodiscard]] void* allocate(size_t bytes);
  [[nodiscard]] void* reallocate(void* memory, size_t bytes);
  void free(void* memory);

  // Frees the spare blocks of a pool of more than kOrdinaryBytes if, since the last call, it has been idle or has never
  // been more than half in use.
  void trim();

  [[nodiscard]] size_t used_bytes() const { return used_bytes_; }
  [[nodiscard]] size_t total_bytes() const { return total_bytes_; }

 private:
  // It lies just before the memory that is handed out.
  struct alignas(std::max_align_t) Block {
    Block* next_spare;
    uint32_t bytes;  // with this head
    uint32_t size_class;
  };

  // There are four sizes to each doubling, so at most a fifth of a block is waste.
  static constexpr size_t kClassCount = 4 * std::bit_width(kMaxConnectionBytes) + 4;

  Block* make_block(size_t bytes, size_t size_class);
  void free_spare_blocks();

  std::array<Block*, kClassCount> spare_{};
  size_t used_bytes_ = 0;
  size_t peak_used_bytes_ = 0;
  size_t total_bytes_ = 0;
};

// A queue of bytes in a pool. It holds a block only while it is not empty.
class PooledBytes {
 public:
  explicit PooledBytes(BlockPool& pool) : pool_(pool) {}
  PooledBytes(const PooledBytes&) = delete;
  ~PooledBytes() { clear(); }

  // False if the pool has no room.
  [[nodiscard]] bool append(std::string_view bytes);
  void consume(size_t count) {
    begin_ += count;
    if (empty()) clear();
  }
  void clear() {
    if (bytes_ != nullptr) pool_.free(bytes_);
    bytes_ = nullptr;
    begin_ = end_ = 0;
  }

  [[nodiscard]] std::string_view view() const { return {bytes_ + begin_, end_ - begin_}; }
  [[nodiscard]] bool empty() const { return begin_ == end_; }

 private:
  BlockPool& pool_;
  char* bytes_ = nullptr;
  uint32_t begin_ = 0;
  uint32_t end_ = 0;
};

}  // namespace sluice::grpc
