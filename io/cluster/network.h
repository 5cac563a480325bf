#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice::cluster {

// A connection between two nodes. An id is never 0, and is never used again.
using LinkId = uint64_t;

// A link's buffer that has grown past this is freed once it is empty.
inline constexpr size_t kMaxIdleBufferBytes = 4 << 20;

// What happens on the network. None of these is called from within a call to Network.
class NetworkEvents {
 public:
  virtual void on_accepted(LinkId link) = 0;
  virtual void on_bytes(LinkId link, std::string_view bytes) = 0;
  // Also for a dial that failed.
  virtual void on_closed(LinkId link) = 0;

 protected:
  ~NetworkEvents() = default;
};

// Sockets, or a simulation of them. No call blocks or fails, and one for a link that has closed does nothing.
class Network {
 public:
  // The link takes bytes at once, before it is connected.
  virtual LinkId dial(const std::string& address) = 0;
  // Copies what cannot go at once.
  virtual void send(LinkId link, std::string_view bytes) = 0;
  [[nodiscard]] virtual size_t unsent_bytes(LinkId link) const = 0;
  virtual void set_reading(LinkId link, bool reads) = 0;
  // Drops what is unsent. No event follows.
  virtual void close(LinkId link) = 0;

 protected:
  ~Network() = default;
};

}  // namespace sluice::cluster
