#pragma once

#include <chrono>
#include <string_view>

#include "io/base/descriptor.h"
#include "io/net/address.h"

namespace sluice {

using Deadline = std::chrono::steady_clock::time_point;

// A connected, non-blocking socket. Every failure is a std::system_error; a passed deadline is ETIMEDOUT.
class Socket {
 public:
  Socket(const Address& server, bool datagrams, Deadline deadline);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  // Whether one of poll's `events`, or an error, came before the deadline.
  [[nodiscard]] bool wait_for(short events, Deadline deadline) const;

  // These return the bytes moved: 0 if the socket is not ready. The end of a stream is ECONNRESET.
  [[nodiscard]] size_t send_some(std::string_view bytes) const;
  [[nodiscard]] size_t receive_some(char* into, size_t room) const;

  void send_all(std::string_view bytes, Deadline deadline) const;
  // Waits for at least one byte of a stream, and returns how many were read.
  [[nodiscard]] size_t receive(char* into, size_t room, Deadline deadline) const;
  // Like receive(), but returns 0 when the peer has closed the stream in an orderly way.
  [[nodiscard]] size_t receive_or_end(char* into, size_t room, Deadline deadline) const;

 private:
  Descriptor descriptor_;
};

}  // namespace sluice
