#pragma once

#include <chrono>
#include <string_view>
#include <utility>

#include "io/client/address.h"

namespace sluice {

using Deadline = std::chrono::steady_clock::time_point;

// A connected, non-blocking socket. Every failure is a std::system_error; a passed deadline is ETIMEDOUT.
class Socket {
 public:
  Socket(const Address& server, bool datagrams, Deadline deadline);
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // Whether one of poll's `events`, or an error, came before the deadline.
  [[nodiscard]] bool wait_for(short events, Deadline deadline) const;

  // These return the bytes moved: 0 if the socket is not ready. The end of a stream is ECONNRESET.
  [[nodiscard]] size_t send_some(std::string_view bytes) const;
  [[nodiscard]] size_t receive_some(char* into, size_t room) const;

  void send_all(std::string_view bytes, Deadline deadline) const;
  // At least one byte of a stream.
  [[nodiscard]] size_t receive(char* into, size_t room, Deadline deadline) const;

 private:
  explicit Socket(int descriptor);

  int descriptor_;
};

}  // namespace sluice
