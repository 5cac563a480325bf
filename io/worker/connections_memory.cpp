// How connections share a worker's memory. While their buffers hold over kMaxHeldBytes, the worker is short:
// - buffers are trimmed to what is in them;
// - a connection is not read until its replies have gone;
// - a large request that is unfinished goes on only with a permit. Holding back all such requests would free nothing,
//   so a few at a time are read to their end. A client that sends slowly would only hold up the line. It needs no
//   permit, and its request has a deadline.
#include <algorithm>
#include <cassert>

#include "io/worker/connection.h"

namespace sluice {
namespace {

constexpr size_t kPermitCount = 8;

void trim(Buffer& buffer) {
  if (!buffer.empty() && buffer.capacity() <= std::max(2 * buffer.size(), Connections::kSmallBytes)) return;
  Buffer trimmed;
  trimmed.append(buffer.view());
  buffer = std::move(trimmed);
}

}  // namespace

void Connections::count_memory(Connection& connection) {
  if (is_short()) {
    trim(connection.unread);
    trim(connection.queued);
    if (connection.sending.empty()) trim(connection.sending);
  }
  assert(held_bytes_ >= connection.held_bytes);
  held_bytes_ -= connection.held_bytes;
  connection.held_bytes = connection.stage >= Connection::Stage::cut
                              ? 0
                              : connection.unread.capacity() + connection.queued.capacity() +
                                    connection.sending.capacity() + connection.codec->held_bytes();
  held_bytes_ += connection.held_bytes;
}

// Small buffers are kept for the next request, unless all together they bring the worker near to being short.
void Connections::free_idle_buffers(Connection& connection) {
  const size_t kept_bytes = held_bytes_ > kMaxHeldBytes / 2 ? 0 : kSmallBytes;
  for (Buffer* buffer : {&connection.unread, &connection.queued, &connection.sending}) {
    if (buffer->empty() && buffer->capacity() > kept_bytes) *buffer = {};
  }
}

// Decides whether the loop is to go on reading the connection.
void Connections::pace(Connection& connection) {
  using Permit = Connection::Permit;
  const bool is_within_large_request = connection.request_bytes() > kSmallBytes;
  if (!is_within_large_request) return_permit(connection);
  if (is_short() && connection.stage == Connection::Stage::reading && !connection.is_in_backlog) {
    connection.is_paused |= connection.unsent_bytes() > max_unsent_bytes();
    if (is_within_large_request && connection.sends_fast && !connection.is_paused &&
        connection.permit == Permit::none) {
      connection.permit = Permit::awaited;
      connection.lined_up_ms = now_ms();
      permit_line_.push_back(&connection);
    }
  }
  const bool may_receive = !connection.is_paused && connection.permit != Permit::awaited && !connection.input_ended;
  // What has been received is read before any more is asked for.
  if (may_receive == connection.is_receiving || (may_receive && connection.is_in_backlog)) return;
  connection.is_receiving = may_receive;
  loop_.set_receiving(connection.socket, may_receive);
}

void Connections::hand_out_permits() {
  while (!permit_line_.empty() && (permit_count_ < kPermitCount || !is_short())) {
    Connection& connection = *permit_line_.front();
    permit_line_.pop_front();
    ++permit_count_;
    connection.permit = Connection::Permit::held;
    connection.sends_fast = false;
    // The time in the line does not count against the client.
    connection.request_began_ms = std::min(now_ms(), connection.request_began_ms + now_ms() - connection.lined_up_ms);
    mark_to_settle(connection);
  }
}

void Connections::return_permit(Connection& connection) {
  if (connection.permit != Connection::Permit::held) return;
  connection.permit = Connection::Permit::none;
  --permit_count_;
}

// Whether it holds memory that only its peer can free, and the peer has done nothing about that for a while.
bool Connections::has_stalled(const Connection& connection) const {
  if (connection.stage >= Connection::Stage::cut || connection.has_requests_under_way()) return false;
  if (connection.held_bytes <= kSmallBytes || now_ms() - connection.send_moved_ms < kStallMs) return false;
  if (!connection.sending.empty()) return true;
  return connection.request_bytes() > kSmallBytes && now_ms() - connection.heard_ms >= kStallMs &&
         !loop_.has_news(connection.socket);
}

void Connections::cut_stalled() {
  std::vector<Connection*> stalled;
  for (const auto& connection : by_socket_) {
    if (connection && has_stalled(*connection)) stalled.push_back(connection.get());
  }
  std::sort(stalled.begin(), stalled.end(),
            [](const Connection* left, const Connection* right) { return left->held_bytes > right->held_bytes; });
  for (Connection* connection : stalled) {
    if (held_bytes_ <= kMaxHeldBytes * 3 / 4) return;  // with no margin it would be short again at once
    shed(*connection, CutCause::stalled);
  }
}

// Pacing leaves each connection a read and the replies to it. Those add up to this much only if many clients ask for
// replies far longer than their requests and leave them unread, or send large requests slowly.
void Connections::cut_down_to_ceiling() {
  while (held_bytes_ > kCeilingBytes + (accepted_count_ + outward_count_) * kCeilingBytesPerConnection) {
    Connection& largest = **std::max_element(by_socket_.begin(), by_socket_.end(), [](auto& left, auto& right) {
      return (left ? left->held_bytes : 0) < (right ? right->held_bytes : 0);
    });
    shed(largest, CutCause::ceiling);
  }
}

}  // namespace sluice
