#include "io/protocol/grpc/block_pool.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace sluice::grpc {

BlockPool::~BlockPool() {
  assert(used_bytes_ == 0);
  free_spare_blocks();
}

void* BlockPool::allocate(size_t bytes) {
  if (bytes > kMaxConnectionBytes) return nullptr;
  // A size is rounded up to its three leading bits.
  const size_t last_byte = bytes + sizeof(Block) - 1;
  const size_t shift = std::bit_width(last_byte) - 3;
  const size_t leading_bits = last_byte >> shift;
  const size_t size_class = 4 * shift + leading_bits;
  Block* block = spare_[size_class];
  if (block != nullptr) {
    spare_[size_class] = block->next_spare;
    __builtin_prefetch(block->next_spare, 1);  // other connections have had the cache since it was freed
  } else {
    block = make_block((leading_bits + 1) << shift, size_class);
    if (block == nullptr) return nullptr;
  }
  used_bytes_ += block->bytes;
  peak_used_bytes_ = std::max(peak_used_bytes_, used_bytes_);
  ASAN_UNPOISON_MEMORY_REGION(block + 1, block->bytes - sizeof(Block));
  return block + 1;
}

BlockPool::Block* BlockPool::make_block(size_t bytes, size_t size_class) {
  if (total_bytes_ + bytes > kMaxConnectionBytes) free_spare_blocks();
  if (total_bytes_ + bytes > kMaxConnectionBytes) return nullptr;
  auto* const block = static_cast<Block*>(std::malloc(bytes));
  if (block == nullptr) return nullptr;
  *block = {nullptr, static_cast<uint32_t>(bytes), static_cast<uint32_t>(size_class)};
  total_bytes_ += bytes;
  return block;
}

void* BlockPool::reallocate(void* memory, size_t bytes) {
  if (memory == nullptr) return allocate(bytes);
  const size_t room = (static_cast<Block*>(memory) - 1)->bytes - sizeof(Block);
  if (bytes <= room) return memory;
  void* const larger = allocate(bytes);
  if (larger == nullptr) return nullptr;
  std::memcpy(larger, memory, room);
  free(memory);
  return larger;
}

void BlockPool::free(void* memory) {
  if (memory == nullptr) return;
  Block* const block = static_cast<Block*>(memory) - 1;
  used_bytes_ -= block->bytes;
  block->next_spare = std::exchange(spare_[block->size_class], block);
  ASAN_POISON_MEMORY_REGION(memory, block->bytes - sizeof(Block));
}

void BlockPool::trim() {
  constexpr size_t kIdleBytes = 1024;  // enough to answer pings
  const bool is_oversized = total_bytes_ >= 2 * peak_used_bytes_ || peak_used_bytes_ - used_bytes_ < kIdleBytes;
  if (is_oversized && total_bytes_ > kOrdinaryBytes) free_spare_blocks();
  peak_used_bytes_ = used_bytes_;
}

void BlockPool::free_spare_blocks() {
  for (Block*& first : spare_) {
    while (first != nullptr) std::free(std::exchange(first, first->next_spare));
  }
  total_bytes_ = used_bytes_;
}

bool PooledBytes::append(std::string_view bytes) {
  void* const longer = pool_.reallocate(bytes_, end_ + bytes.size());
  if (longer == nullptr) return false;
  bytes_ = static_cast<char*>(longer);
  std::copy(bytes.begin(), bytes.end(), bytes_ + end_);
  end_ += bytes.size();
  return true;
}

}  // namespace sluice::grpc
