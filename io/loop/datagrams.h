// How both loops receive and send datagrams. The kernel's cost is mostly per trip through its stack, and datagrams of
// one size between two sockets can make that trip together: GRO on the way in, and GSO on the way out.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "io/loop/loop.h"

namespace sluice {

// Room for the most that one read can bring, and for what io_uring puts in front of it.
inline constexpr size_t kDatagramReadBytes = 64 * 1024 + 192;

// Room for a local address and a segment size.
struct alignas(cmsghdr) ControlBytes : std::array<char, CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(int))> {};

// Lets the kernel join the datagrams that the socket receives.
void accept_joined_datagrams(int socket);
// The event for one read. It points at `sender`, which it fills in.
Event datagram_event(msghdr received, std::string_view bytes, Peer& sender);

// Datagrams ready for sendmsg. They leave from the address that the request came to, or the client would ignore them.
struct OutgoingDatagram {
  // If `segment_bytes` is not 0, the kernel cuts the bytes into datagrams of that size.
  void fill(msghdr& message, const Peer& to, std::string_view bytes, uint16_t segment_bytes = 0);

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

// Gathers datagrams that follow each other to one peer and have one size, and sends them as one. It gives any other
// datagram to the loop's own way of sending.
class DatagramJoiner {
 public:
  class Sender {
   public:
    virtual void queue_datagram(const Peer& to, std::string_view bytes) = 0;
    virtual void send_queued_datagrams() = 0;

   protected:
    ~Sender() = default;
  };

  explicit DatagramJoiner(Sender& sender) : sender_(sender) {}

  void add(int socket, const Peer& to, std::string_view bytes);
  // Sends or queues what has been gathered.
  void flush(int socket);

 private:
  // The kernel never fragments a segment. With its headers, this many bytes fit the smallest MTU that IPv6 allows.
  static constexpr size_t kMaxSegmentBytes = 1200;
  static constexpr size_t kMaxSegments = 64;  // the kernel's limit
  static constexpr size_t kMaxJoinedBytes = 60'000;

  [[nodiscard]] bool send_joined(int socket) const;

  Sender& sender_;
  Peer peer_;
  size_t segment_bytes_ = 0;
  size_t count_ = 0;
  std::array<char, kMaxJoinedBytes> bytes_;
};

}  // namespace sluice
