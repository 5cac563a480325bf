#pragma once

#include <netinet/in.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace sluice {

// The other end of a connection or a datagram. Unused bytes are zero, so peers can be hashed whole.
struct Peer {
  union {
    sockaddr_in6 v6 = {};
    sockaddr_in v4;
    sockaddr any;  // AF_UNIX has no more than its family
  };
  in6_pktinfo local = {};  // where a datagram arrived, if the socket reports that; in_pktinfo for IPv4
};

struct Event {
  enum class Kind : uint8_t {
    accepted,  // `socket` came from `listener`; answer with open() or turn_away()
    received,  // `bytes`
    ended,     // the peer will send no more
    sent,      // all of the last send() has gone
    broken,    // nothing more can be sent or received
    closed,    // close() is done: the loop has let go of the socket and its bytes
    datagram,  // `bytes`, cut short if they are more than kReceiveBytes less a little
  };
  Kind kind;
  int socket = -1;
  int listener = -1;
  std::string_view bytes = {};
  const Peer* peer = nullptr;  // for `accepted` and `datagram`
};

// One thread's sockets, as requests and completions. Only the thread that made it may call it, wake() aside.
class Loop {
 public:
  static constexpr size_t kReceiveBytes = 16 * 1024;
  static constexpr size_t kMaxSendDatagramBytes = 32 * 1024;
  static constexpr int kForever = -1;

  virtual ~Loop() = default;

  // These sockets are non-blocking, and stay the caller's. A loop has at most one for datagrams.
  virtual void accept_from(int listener) = 0;
  virtual void receive_datagrams(int socket) = 0;

  // Carries out the requests made so far, and waits for events. They and their bytes last until the next wait. It may
  // return early with none.
  virtual std::span<Event> wait(int timeout_ms) = 0;
  // Ends the present wait, or the next. Any thread may call it.
  virtual void wake() = 0;

  virtual void open(int socket) = 0;
  virtual void turn_away(int socket, std::string_view last_words);
  // After a pause, what was already on its way still arrives.
  virtual void set_receiving(int socket, bool receiving) = 0;
  // One at a time to a socket. Returns true if all has gone; otherwise the bytes must last until `sent` or `closed`.
  virtual bool send(int socket, std::string_view bytes) = 0;
  virtual void end_sending(int socket);
  // Events that wait() has already returned may still name the socket; after those, only `closed` does.
  virtual void close(int socket) = 0;

  // Copies the bytes. Like any datagram, it may be lost.
  virtual void send_datagram(const Peer& peer, std::string_view bytes) = 0;
};

// Both throw std::system_error.
std::unique_ptr<Loop> make_uring_loop();
std::unique_ptr<Loop> make_epoll_loop();

}  // namespace sluice
