// Private to Connections.
#pragma once

#include <cassert>
#include <cstdint>
#include <memory>
#include <utility>

#include "io/worker/connections.h"

namespace sluice {

struct Connections::Connection final : Recipient, ConnectionHandle {
  // A connection only moves down this list.
  enum class Stage : uint8_t {
    connecting,  // outward, and not made yet
    reading,
    answering,  // it has read its last request, and still owes replies
    lingering,  // all is sent. Closing before the peer does could reset the connection, and lose the last reply
    cut,        // nothing more is read or sent; it waits only for the batches that point to it
    closing,    // it waits for the loop to let go of it
  };

  enum class Permit : uint8_t { none, awaited, held };  // see connections_memory.cpp

  Connection(Connections& all, int number, std::unique_ptr<Codec> its_codec)
      : owner(all), socket(number), codec(std::move(its_codec)) {}

  void deliver(std::span<const ReplySlot> replies, const Batch& batch, uint64_t) override {
    assert(awaited_count > 0 && stage != Stage::closing);
    --awaited_count;
    owner.mark_to_settle(*this);
    if (stage < Stage::cut) codec->write_replies(replies, batch, queued);
  }

  void request_write() override { owner.mark_to_settle(*this); }
  [[nodiscard]] const Peer& caller() const override { return peer; }
  [[nodiscard]] bool has_more_input() const override { return sends_fast || owner.loop_.has_news(socket); }

  [[nodiscard]] size_t unsent_bytes() const { return queued.size() + sending.size(); }
  [[nodiscard]] size_t request_bytes() const { return unread.size() + codec->held_bytes(); }
  [[nodiscard]] bool is_within_request() const { return !unread.empty() || codec->is_within_request(); }
  // Whether a batch or the backlog points to it.
  [[nodiscard]] bool has_requests_under_way() const { return awaited_count > 0 || is_in_backlog; }

  Connections& owner;
  int socket;
  std::unique_ptr<Codec> codec;
  Stage stage = Stage::reading;
  Permit permit = Permit::none;
  bool sends_fast = false;  // its last read was a full one, so more is probably waiting
  bool is_outward = false;
  bool is_patient = false;    // as its protocol is
  bool is_receiving = false;  // as the loop was last told
  bool input_ended = false;
  bool is_paused = false;  // its peer is too far behind in reading, so its requests wait
  bool is_marked_to_settle = false;
  bool is_in_backlog = false;
  bool takes_leave = false;        // as its codec said when the server began to stop
  bool has_had_last_turn = false;  // it has sent something since the stop began to close connections
  int connect_error = 0;           // an errno value
  uint32_t awaited_count = 0;      // deliveries to come
  uint32_t gathered_reads = 0;     // since its last send, while more input has been waiting
  Buffer unread;
  Buffer queued;
  Buffer sending;  // belongs to the loop until it is sent
  size_t held_bytes = 0;
  uint64_t request_began_ms = 0;  // of the request that it is within, or of the attempt to connect
  uint64_t accepted_ms = 0;
  uint64_t heard_ms = 0;
  uint64_t send_moved_ms = 0;  // when a send last began, or the peer was seen to take some of one
  size_t untaken_bytes = 0;    // at that time
  uint64_t lined_up_ms = 0;    // for a permit
  Peer peer;
};

}  // namespace sluice
