#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "io/base/descriptor.h"
#include "io/protocol/native/reply.h"
#include "tests/support/api_configuration.h"
#include "tests/support/codec_driver.h"

namespace sluice {

// The real codec and engine behind a UDP socket, with a clock that stands still. It has no cache of replies, so its
// clients must not resend.
class SmallServer {
 public:
  enum class Mood : uint8_t { answers, knows_only_short_frames, finds_all_malformed, is_silent };

  SmallServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof address;
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    if (bind(socket_.get(), any, size) != 0 || getsockname(socket_.get(), any, &size) != 0) std::abort();
    address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::jthread([this] { serve(); });
  }
  ~SmallServer() { shutdown(socket_.get(), SHUT_RDWR); }

  [[nodiscard]] const std::string& address() const { return address_; }

  void set_mood(Mood mood) {
    const std::lock_guard lock(mutex_);
    mood_ = mood;
  }
  void set_tenant(std::string_view name, const TenantSettings& settings) {
    const std::lock_guard lock(mutex_);
    driver_.set_tenant(name, settings);
  }
  // The types of the frames that came since the last call.
  std::vector<int> take_frame_types() {
    const std::lock_guard lock(mutex_);
    return std::exchange(frame_types_, {});
  }

 private:
  void serve() {
    std::string datagram(wire::kMaxFrameBytes, '\0');
    for (;;) {
      Peer peer;
      socklen_t peer_size = sizeof peer.v6;
      const ssize_t size = recvfrom(socket_.get(), datagram.data(), datagram.size(), 0, &peer.any, &peer_size);
      if (size <= 0) return;
      const std::lock_guard lock(mutex_);
      const wire::Header header = wire::read_header(datagram);
      frame_types_.push_back(static_cast<int>(header.type));
      if (mood_ == Mood::is_silent) continue;
      if (mood_ == Mood::knows_only_short_frames && header.type > wire::Type::route) {
        wire::refuse<wire::Error::malformed>(driver_.batch, header.id, "unknown frame type");
      } else if (mood_ == Mood::finds_all_malformed) {
        wire::refuse<wire::Error::malformed>(driver_.batch, header.id, "a check has unknown flags");
      } else {
        read_datagram({datagram.data(), static_cast<size_t>(size)}, driver_.batch, peer);
      }
      Buffer reply;
      driver_.finish(reply);
      sendto(socket_.get(), reply.view().data(), reply.size(), 0, &peer.any, peer_size);
    }
  }

  Descriptor socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"};
  std::string address_;
  std::mutex mutex_;
  CodecDriver driver_{api_configuration(), 65'536};
  Mood mood_ = Mood::answers;
  std::vector<int> frame_types_;
  std::jthread thread_;
};

}  // namespace sluice
