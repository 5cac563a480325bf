#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "io/net/address.h"
#include "io/net/peer.h"

namespace sluice {

struct Event {
  enum class Kind : uint8_t {
    accepted,   // `socket` came from `listener`; answer with open() or turn_away()
    connected,  // connect() is over; answer with open() if `error` is 0, and with close() if not
    received,   // `bytes`
    ended,      // the peer will send no more
    sent,       // all of the last send() has gone
    broken,     // nothing more can be sent or received
    closed,     // close() is done: the loop has let go of the socket and its bytes
    datagram,   // `bytes`: one datagram, or several of one sender that the kernel has joined
  };
  Kind kind;
  int socket = -1;
  int listener = -1;
  std::string_view bytes = {};
  const Peer* peer = nullptr;  // for `accepted` and `datagram`
  int error = 0;               // for `connected`: an errno value
  bool has_more = false;       // for `received`: the loop knows that more input is waiting
  uint16_t segment_bytes = 0;  // for `datagram`: the size of each joined one but the last; 0 if there is only one
};

// One thread's sockets. The thread makes requests, and wait() returns what came of them as events. Only the thread that
// made the loop may call it, apart from wake().
class Loop {
 public:
  static constexpr size_t kReceiveBytes = 16 * 1024;
  static constexpr size_t kMaxSendDatagramBytes = 32 * 1024;
  static constexpr int kForever = -1;

  virtual ~Loop() = default;

  // These sockets are non-blocking, and stay the caller's. A loop has at most one for datagrams.
  virtual void accept_from(int listener) = 0;
  virtual void receive_datagrams(int socket) = 0;
  // These leave what still waits in the socket there. What the kernel has taken out already comes as events.
  virtual void stop_accepting(int listener) = 0;
  virtual void stop_receiving_datagrams() = 0;
  // Whether a later wait may yet bring such an event, from a socket that has been stopped.
  [[nodiscard]] virtual bool is_stopping_a_socket() const { return false; }

  // Carries out the requests made so far, and waits for events. They and their bytes last until the next wait. It may
  // return early with none. A stream gets at most one read in a wait, and those that have input take turns.
  virtual std::span<Event> wait(int timeout_ms) = 0;
  // Ends the present wait, or the next. Any thread may call it.
  virtual void wake() = 0;

  // Starts a stream connection outward, and returns its socket, which may be given to close() at any time. Throws
  // std::system_error if the attempt fails at once.
  virtual int connect(const Address& address) = 0;
  // Starts receiving on a socket that has been accepted or connected.
  virtual void open(int socket) = 0;
  // Sends the words to a socket that has just been accepted, if it can at once, and closes it. No event follows.
  virtual void turn_away(int socket, std::string_view last_words);
  // Pauses or resumes. One more read may still arrive during a pause.
  virtual void set_receiving(int socket, bool receiving) = 0;
  // A socket has one send at a time. Returns true if all has gone; if not, the bytes must last until `sent` or
  // `closed`.
  virtual bool send(int socket, std::string_view bytes) = 0;
  virtual void end_sending(int socket);
  // Events that wait() has already returned may still name the socket; after those, only `closed` does.
  virtual void close(int socket) = 0;

  // These two cost a system call each, and are for judging a peer that seems late.
  // Whether input, or the end of a connect, is waiting to be reported. It may be waiting because of a pause.
  [[nodiscard]] virtual bool has_news(int socket) const = 0;
  // About how much the peer has yet to take of all that was given to send(). It changes when the peer reads.
  [[nodiscard]] virtual size_t untaken_bytes(int socket) const = 0;

  // Copies the bytes. Like any datagram, it may be lost. Those that follow each other to one peer, and have one size,
  // are far cheaper.
  virtual void send_datagram(const Peer& peer, std::string_view bytes) = 0;
};

// Both throw std::system_error.
std::unique_ptr<Loop> make_uring_loop();
std::unique_ptr<Loop> make_epoll_loop();

}  // namespace sluice
