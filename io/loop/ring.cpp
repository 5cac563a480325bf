#include "io/loop/ring.h"

#include <sys/mman.h>

#include <cassert>
#include <system_error>

namespace sluice {
namespace {

constexpr unsigned kRequestCount = 256;
constexpr unsigned kCompletionCount = 4096;
constexpr size_t kRingBytes = 4096;

}  // namespace

Ring::Ring() : io_uring{} {
  io_uring_params parameters{};
  parameters.flags =
      IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE;
  parameters.cq_entries = kCompletionCount;
  const int result = io_uring_queue_init_params(kRequestCount, this, &parameters);
  if (result < 0) throw std::system_error(-result, std::generic_category(), "io_uring_setup");
}

Ring::~Ring() { io_uring_queue_exit(this); }

BufferRing::BufferRing(Ring& ring, uint16_t group, uint16_t count, size_t buffer_bytes)
    : ring_(ring), group_(group), count_(count), buffer_bytes_(buffer_bytes) {
  assert(count * sizeof(io_uring_buf) <= kRingBytes);
  void* const start = mmap(nullptr, bytes_for(count), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  memory_ = static_cast<char*>(start);
  io_uring_buf_reg registration{.ring_addr = reinterpret_cast<uint64_t>(start), .ring_entries = count, .bgid = group};
  if (const int result = io_uring_register_buf_ring(&ring, &registration, 0); result < 0) {
    munmap(memory_, bytes_for(count));
    throw std::system_error(-result, std::generic_category(), "io_uring_register");
  }
  for (uint16_t id = 0; id < count; ++id) taken_.push_back(id);
  give_back();
}

BufferRing::~BufferRing() {
  io_uring_unregister_buf_ring(&ring_, group_);
  munmap(memory_, bytes_for(count_));
}

size_t BufferRing::bytes_for(uint16_t count) const { return kRingBytes + count * buffer_bytes_; }

char* BufferRing::buffer(uint16_t id) const { return memory_ + bytes_for(id); }

char* BufferRing::take(const io_uring_cqe& completion) {
  return buffer(taken_.emplace_back(completion.flags >> IORING_CQE_BUFFER_SHIFT));
}

void BufferRing::give_back() {
  auto* const slots = reinterpret_cast<io_uring_buf_ring*>(memory_);
  int added = 0;
  for (const uint16_t id : taken_) {
    io_uring_buf_ring_add(slots, buffer(id), buffer_bytes_, id, count_ - 1, added++);
  }
  io_uring_buf_ring_advance(slots, added);
  taken_.clear();
}

}  // namespace sluice
