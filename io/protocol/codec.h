#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "io/protocol/batch.h"

namespace sluice {

struct Peer;

// The server's settings that codecs need. They outlive every codec.
struct CodecSettings {
  std::vector<std::string> allowed_hosts = {};  // for is_trusted_caller()
};

// A codec's connection, as the codec sees it. Only the worker that runs the codec may call it.
class ConnectionHandle {
 public:
  // Has write_unprompted() called at the end of this turn, or of the next if that is past.
  virtual void request_write() = 0;
  // The other end of a connection that was accepted.
  [[nodiscard]] virtual const Peer& caller() const = 0;
  // Whether more input seems to follow what read() was given. It costs a system call.
  [[nodiscard]] virtual bool has_more_input() const { return false; }

 protected:
  ~ConnectionHandle() = default;
};

// One connection's end of a protocol: it turns bytes into checks and reply slots, and answers into bytes. It lives as
// long as its connection and is used by one thread, so it may keep whatever state it needs. It never sees a socket.
class Codec {
 public:
  virtual ~Codec() = default;

  // Reads requests until the input runs out, the batch is full, or it has added a reply that closes the connection.
  // Returns the bytes that it used. The rest is offered again with whatever follows, and must be at most
  // kMaxRequestBytes unless the batch is full. After a full batch it is called again even if no input is left.
  virtual size_t read(std::string_view input, Batch& batch) = 0;

  // What to tell a client that is turned away before it has been heard, such as one past the connection limit.
  [[nodiscard]] virtual std::string refusal(std::string_view cause) const = 0;

  // Whether it has used the start of a request, and waits for the rest.
  [[nodiscard]] virtual bool is_within_request() const { return false; }

  // Whether it has answered requests that take effect only with a later one, so that a stop should wait for that.
  [[nodiscard]] virtual bool is_within_transaction() const { return false; }

  // Memory that it holds for requests in progress, which counts against the worker's budget.
  [[nodiscard]] virtual size_t held_bytes() const { return 0; }

  // A protocol of plain requests and replies needs none of the rest.

  // Writes the slots that read() added, in their order, now that the batch has its answers. Override it if the bytes
  // depend on the connection's state.
  virtual void write_replies(std::span<const ReplySlot> replies, const Batch& batch, Buffer& out) {
    for (const ReplySlot& reply : replies) write_reply(reply, batch, out);
  }

  // Writes what answers no request, such as a greeting, a ping, or a request of its own. These bytes may overtake
  // replies that still wait for their answers. It is called at the end of each turn in which the connection opened,
  // read, sent or asked for it, and about once a second, but not while the peer is too far behind in reading. Returning
  // anything but `go_on` ends the connection once all that is owed has been sent. The last two blame the peer, so they
  // are counted and logged.
  enum class Next : uint8_t { go_on, close, close_late_peer, close_flooding_peer };
  virtual Next write_unprompted(uint64_t /*now_ms*/, Buffer& /*out*/) { return Next::go_on; }

  // The connection has been accepted, or an outward one has been made. The handle is valid until on_close().
  virtual void on_open(ConnectionHandle& /*connection*/) {}
  // The server is stopping. A codec that returns true takes its leave in write_unprompted() and then closes, and the
  // server waits a short while for that. The worker closes any other accepted connection between two requests.
  [[nodiscard]] virtual bool on_stop() { return false; }
  // The last call before the codec is destroyed, unless the server is stopping. For an outward connection that could
  // not be made, and so was never open, `connect_error` says why.
  virtual void on_close(std::error_code /*connect_error*/) {}
};

}  // namespace sluice
