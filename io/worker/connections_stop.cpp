// What happens to connections while the server stops.
#include <algorithm>

#include "io/worker/connection.h"

namespace sluice {

bool Connections::announce_stop() {
  const bool is_news = stop_stage_ == StopStage::none;
  if (is_news) {
    stop_stage_ = StopStage::grace;
    stop_began_ms_ = now_ms();
  }
  bool is_any_leaving = false;
  for (const auto& connection : by_socket_) {
    if (!connection || connection->stage == Connection::Stage::connecting) continue;
    if (connection->stage >= Connection::Stage::cut) continue;
    if (is_news) {
      connection->takes_leave = connection->codec->on_stop();
      if (connection->takes_leave) mark_to_settle(*connection);
    }
    is_any_leaving |= connection->takes_leave;
  }
  return is_any_leaving;
}

bool Connections::drain(StopStage stage) {
  bool is_busy = announce_stop() && now_ms() - stop_began_ms_ < kLeaveMs;
  stop_stage_ = stage;
  for (const auto& connection : by_socket_) {
    if (!connection || connection->is_outward || connection->takes_leave) continue;
    if (is_due_to_close(*connection)) mark_to_settle(*connection);
    is_busy = is_busy || holds_up_stop(*connection);
  }
  return is_busy || (arrivals_ != nullptr && arrivals_->has_any());
}

// This runs between deciding and sending, so the end of the stream follows the last replies at once. That gives a
// client the best chance to see it before it sends again.
void Connections::close_for_stop() {
  if (stop_stage_ == StopStage::none) return;
  for (Connection* connection : to_settle_) {
    if (!is_due_to_close(*connection)) continue;
    if (stop_stage_ != StopStage::overdue && !connection->input_ended && loop_.has_news(connection->socket)) continue;
    connection->stage = Connection::Stage::answering;
  }
}

bool Connections::is_due_to_close(const Connection& connection) const {
  if (connection.is_outward || connection.takes_leave || connection.stage != Connection::Stage::reading) return false;
  if (stop_stage_ == StopStage::overdue) return true;
  if (connection.is_within_request() || connection.codec->is_within_transaction()) return false;
  if (connection.is_paused || connection.is_in_backlog) return false;
  if (connection.has_had_last_turn) return true;
  // A client that waits for a reply is silent for want of it.
  return connection.awaited_count == 0 && connection.unsent_bytes() == 0 &&
         now_ms() - std::max(connection.heard_ms, connection.send_moved_ms) >= kQuietMs;
}

// Once the process has gone, the kernel answers any input with a reset, which destroys the replies that it has not
// delivered yet. But an idle client in a pool may never hang up, so that cannot be waited for.
bool Connections::holds_up_stop(const Connection& connection) const {
  constexpr size_t kEndOfStreamBytes = 1;  // TCP counts it in the send queue
  if (connection.stage != Connection::Stage::lingering) return connection.stage < Connection::Stage::lingering;
  return now_ms() - std::max(connection.heard_ms, connection.send_moved_ms) < kQuietMs ||
         loop_.untaken_bytes(connection.socket) > kEndOfStreamBytes;
}

}  // namespace sluice
