// The limits on time. A peer is late only if the worker has first taken in all that the peer has done.
#include <algorithm>

#include "io/worker/connection.h"

namespace sluice {

void Connections::check_deadlines() {
  const uint64_t elapsed_ms = now_ms() - timeouts_checked_ms_;
  if (elapsed_ms < kCheckTimeoutsEveryMs) return;
  timeouts_checked_ms_ = now_ms();
  const bool was_away = elapsed_ms > uint64_t{3} * kCheckTimeoutsEveryMs;
  for (const auto& connection : by_socket_) {
    if (!connection || connection->stage >= Connection::Stage::cut) continue;
    return_permit(*connection);  // or a client that stalls would keep it
    connection->gathered_reads = 0;
    if (was_away) excuse(*connection);
    if (connection->has_requests_under_way()) continue;
    mark_to_settle(*connection);
    check_deadline(*connection);
    count_memory(*connection);
  }
  if (is_short()) cut_stalled();
}

// The worker has been stopped or held up. A peer that went on sending may have filled its socket and had to wait, so
// its request gets its time anew.
void Connections::excuse(Connection& connection) {
  if (connection.stage != Connection::Stage::reading || !connection.is_within_request()) return;
  if (now_ms() - connection.heard_ms < kCheckTimeoutsEveryMs || loop_.has_news(connection.socket)) {
    connection.request_began_ms = now_ms();
  }
}

void Connections::check_deadline(Connection& connection) {
  using Stage = Connection::Stage;
  const uint64_t quiet_ms = now_ms() - std::max(connection.send_moved_ms, connection.request_began_ms);
  if (connection.stage == Stage::connecting) {
    if (quiet_ms < kConnectTimeoutMs || loop_.has_news(connection.socket)) return;
    connection.connect_error = ETIMEDOUT;
    cut(connection);
  } else if (connection.stage == Stage::lingering) {
    if (quiet_ms >= kLingerMs) cut(connection);
  } else if (!connection.sending.empty()) {
    const size_t untaken_bytes = loop_.untaken_bytes(connection.socket);
    if (std::exchange(connection.untaken_bytes, untaken_bytes) != untaken_bytes) connection.send_moved_ms = now_ms();
    if (now_ms() - connection.send_moved_ms >= kSendTimeoutMs) shed(connection, CutCause::unread_replies);
  } else if (connection.stage == Stage::reading && connection.is_within_request()) {
    if (connection.is_paused || connection.permit == Connection::Permit::awaited) return;
    if (now_ms() - connection.request_began_ms < kRequestTimeoutMs || loop_.has_news(connection.socket)) return;
    count_cut(CutCause::late_request, connection.peer);
    connection.queued.append(connection.codec->refusal("the request did not arrive within the limit of 10 seconds"));
    connection.stage = Stage::answering;
  } else if (quiet_ms >= kCheckTimeoutsEveryMs) {
    free_idle_buffers(connection);
  }
}

}  // namespace sluice
