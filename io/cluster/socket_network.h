#pragma once

#include <poll.h>

#include <map>
#include <memory>
#include <vector>

#include "io/base/buffer.h"
#include "io/base/descriptor.h"
#include "io/cluster/network.h"

namespace sluice::cluster {

// The links of a node as TCP sockets. There are few, and they carry large frames, so one poll() serves them all.
class SocketNetwork final : public Network {
 public:
  // Both descriptors are non-blocking, and outlive it. `wake` is an eventfd.
  SocketNetwork(int listener, int wake) : listener_(listener), wake_(wake) {}

  // Waits at most that long for something to happen, or for the eventfd.
  void wait(int timeout_ms);
  // Tells what the last wait found.
  void deliver(NetworkEvents& events);

  LinkId dial(const std::string& address) override;
  void send(LinkId link, std::string_view bytes) override;
  [[nodiscard]] size_t unsent_bytes(LinkId link) const override;
  void set_reading(LinkId link, bool reads) override;
  void close(LinkId link) override { sockets_.erase(link); }

 private:
  static constexpr size_t kReadBytes = 256 << 10;

  struct Socket {
    Descriptor descriptor = {};
    Buffer unsent = {};
    bool reads = true;
    bool has_failed = false;
  };

  LinkId add(Descriptor descriptor);
  static size_t send_some(Socket& socket, std::string_view bytes);
  void serve(LinkId link, int16_t happened, NetworkEvents& events);

  const int listener_;
  const int wake_;
  bool rests_listener_ = false;
  std::map<LinkId, Socket> sockets_;
  LinkId last_link_ = 0;
  std::vector<pollfd> watched_;  // the eventfd, the listener, and then the links
  std::vector<LinkId> watched_links_;
  std::unique_ptr<char[]> received_ = std::make_unique_for_overwrite<char[]>(kReadBytes);
};

}  // namespace sluice::cluster
