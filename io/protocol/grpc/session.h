#pragma once

#include <nghttp2/nghttp2.h>

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <string_view>

#include "io/base/buffer.h"
#include "io/protocol/grpc/block_pool.h"
#include "io/protocol/grpc/flood_guard.h"
#include "io/protocol/grpc/stream.h"

namespace sluice::grpc {

// The server's end of an HTTP/2 connection, after the client's preface: gRPC's streams on top of nghttp2. It knows
// nothing of what the methods do. A Stream is destroyed only within receive() or write().
class Session {
 public:
  // The arguments outlive it.
  Session(BlockPool& pool, FloodGuard& guard);
  Session(const Session&) = delete;
  ~Session();

  // session_receiving.cpp

  // Takes bytes of at most one frame. Returns the stream that they have brought to Stage::received, if any.
  [[nodiscard]] Stream* receive(std::string_view bytes);
  // Null if the stream has closed.
  [[nodiscard]] Stream* find(int32_t stream_id);
  [[nodiscard]] boost::intrusive::list<Stream>& streams() { return streams_; }
  [[nodiscard]] size_t stream_count() const { return streams_.size(); }

  // session_sending.cpp. Nothing goes out until write().

  // Each message comes with its prefix. This one is the whole of a successful response.
  void respond(Stream& stream, std::string_view message);
  // Adds to a response that stays open.
  void send(Stream& stream, std::string_view message);
  // Ends a response, whether or not it has begun.
  void finish(Stream& stream, const Status& status);
  void reset(Stream& stream, nghttp2_error_code error);
  void go_away(int32_t last_stream_id, nghttp2_error_code error, std::string_view cause);
  // Appends all that flow control allows.
  void write(Buffer& out);

  // Whether either side has gone away and no stream is left, or the session has failed.
  [[nodiscard]] bool has_ended() const;
  // Whether it has run out of memory, after which every call does nothing.
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  struct Receiving;
  struct Sending;

  void note(ssize_t result) { has_failed_ |= result < 0 && nghttp2_is_fatal(result) != 0; }
  void destroy(Stream& stream);

  BlockPool& pool_;
  FloodGuard& guard_;
  nghttp2_session* session_ = nullptr;
  boost::intrusive::list<Stream> streams_;
  Stream* last_found_ = nullptr;  // saves a look-up for each header
  Stream* received_ = nullptr;
  bool has_failed_ = false;
};

}  // namespace sluice::grpc
