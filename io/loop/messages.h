// What both loops need to know about sockets: their addresses, their queues and ancillary data.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "io/loop/loop.h"

namespace sluice {

// A listener that finds no descriptor free rests for this long, since trying again at once would spin.
inline constexpr int kAcceptRestMs = 100;

struct alignas(cmsghdr) ControlBytes : std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> {};

Peer peer_of(int socket);
Peer sender_of(const msghdr& received);

// Whether the connect is over, or else whether a read would not have to wait.
bool is_ready(int socket, bool is_connecting);
size_t bytes_in_send_queue(int socket);

// A datagram ready for sendmsg. It leaves from the address that the request came to, or the client would ignore it.
struct OutgoingDatagram {
  void fill(msghdr& message, const Peer& to, std::string_view bytes);

  Peer peer;
  iovec part;
  ControlBytes control;
};

// Room for the datagrams of one system call.
class Outbox {
 public:
  static constexpr size_t kMaxCount = 64;

  [[nodiscard]] bool has_room(size_t byte_count) const {
    return count_ < kMaxCount && used_bytes_ + byte_count <= bytes_.size();
  }
  mmsghdr& add(const Peer& to, std::string_view bytes);
  [[nodiscard]] std::span<mmsghdr> messages() { return {messages_.data(), count_}; }
  void clear() { count_ = used_bytes_ = 0; }

 private:
  size_t count_ = 0;
  size_t used_bytes_ = 0;
  std::array<mmsghdr, kMaxCount> messages_;
  std::array<OutgoingDatagram, kMaxCount> datagrams_;
  std::array<char, 2 * Loop::kMaxSendDatagramBytes> bytes_;
};

}  // namespace sluice
