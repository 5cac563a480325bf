#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "io/client/socket.h"
#include "io/client/wire.h"
#include "sluice/client.h"

namespace sluice {

struct Frame {
  wire::Header header;
  std::string_view body;
};

// The way to one server, one frame at a time. It connects when first used, and again after a failure.
class Channel {
 public:
  Channel(std::string_view server, const ClientOptions& options);

  [[nodiscard]] bool uses_datagrams() const { return datagrams_; }

  // Sends a frame and returns its reply, which lasts until the next call. Datagrams are sent again until one is
  // answered; a stream's frame never is, since it could be charged twice. Throws std::runtime_error.
  Frame exchange(std::string_view request, Deadline deadline);

 private:
  Frame exchange_datagrams(std::string_view request, uint64_t id, Deadline deadline);
  Frame exchange_on_stream(std::string_view request, uint64_t id, Deadline deadline);
  [[nodiscard]] Frame frame_received(size_t size) const;

  Address address_;
  bool datagrams_;
  std::chrono::milliseconds resend_after_;
  std::optional<Socket> socket_;
  std::string received_;
};

// The cause that an error frame names.
std::string cause_of(const Frame& error);

}  // namespace sluice
