#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "io/net/socket.h"
#include "io/protocol/native/wire.h"
#include "sluice/client.h"

namespace sluice {

// A connection to one server, which carries one request at a time. It connects when first used, and again after a
// failure.
class Channel {
 public:
  Channel(std::string_view server, const ClientOptions& options);

  [[nodiscard]] bool uses_datagrams() const { return datagrams_; }

  // Sends a frame and returns its reply, which is valid until the next call. A datagram is resent until it is answered.
  // On a stream the frame is sent only once, since a second copy could be charged again. Throws std::runtime_error.
  wire::Frame exchange(std::string_view request, Deadline deadline);

 private:
  wire::Frame exchange_datagrams(std::string_view request, uint64_t id, Deadline deadline);
  wire::Frame exchange_on_stream(std::string_view request, uint64_t id, Deadline deadline);

  Address address_;
  bool datagrams_;
  std::chrono::milliseconds resend_after_;
  std::optional<Socket> socket_;
  std::string received_;
};

}  // namespace sluice
