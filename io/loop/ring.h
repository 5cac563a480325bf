// Owners for liburing's two kinds of ring.
#pragma once

#include <liburing.h>

#include <cstdint>
#include <memory>
#include <vector>

namespace sluice {

// Made on the thread that uses it. Completions are posted only while that thread waits for them. Needs Linux 6.1.
struct Ring : io_uring {
  Ring();
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();
};

// Buffers of one size, from which the kernel picks one for each receive.
class BufferRing {
 public:
  BufferRing(Ring& ring, uint16_t group, uint16_t count, size_t buffer_bytes);
  BufferRing(const BufferRing&) = delete;
  BufferRing& operator=(const BufferRing&) = delete;
  ~BufferRing();

  void select_for(io_uring_sqe& request) const {
    request.flags |= IOSQE_BUFFER_SELECT;
    request.buf_group = group_;
  }
  // The buffer of a completion that has one. It is ours until give_back().
  char* take(const io_uring_cqe& completion);
  void give_back();

 private:
  [[nodiscard]] size_t bytes_for(uint16_t count) const;
  [[nodiscard]] char* buffer(uint16_t id) const;

  Ring& ring_;
  uint16_t group_;
  uint16_t count_;
  size_t buffer_bytes_;
  char* memory_;  // a page for the ring, then the buffers
  std::vector<uint16_t> taken_;
};

}  // namespace sluice
