// What happens to connections at the end of a turn: sending and closing.
#include "io/worker/connection.h"

namespace sluice {
namespace {

constexpr uint32_t kMaxGatheredReads = 16;
constexpr size_t kMaxGatheredBytes = 60'000;

}  // namespace

void Connections::flush() {
  // A codec may mark a connection while it writes. That one waits for the next turn, so that this turn ends.
  const size_t marked_count = to_settle_.size();
  for (size_t at = 0; at < marked_count; ++at) {
    Connection& connection = *to_settle_[at];
    connection.is_marked_to_settle = false;
    settle(connection);
  }
  to_settle_.erase(to_settle_.begin(), to_settle_.begin() + marked_count);
  cut_down_to_ceiling();
  hand_out_permits();
}

// Moves the connection on as far as it can go now, and counts its memory again.
void Connections::settle(Connection& connection) {
  using Stage = Connection::Stage;
  if (connection.stage == Stage::connecting) return;
  const bool is_expecting = connection.has_requests_under_way();
  if (connection.stage < Stage::lingering) write_and_send(connection);
  if (connection.stage < Stage::cut && connection.is_paused) {
    if (connection.unsent_bytes() <= max_unsent_bytes() / 2) {
      connection.is_paused = false;
      add_to_backlog(connection);
    }
  } else if (connection.stage < Stage::cut && !is_expecting && connection.unsent_bytes() == 0) {
    if (connection.input_ended) {
      cut(connection);
    } else if (connection.stage == Stage::answering) {
      connection.stage = Stage::lingering;
      loop_.end_sending(connection.socket);
    }
  }
  if (connection.stage == Stage::cut && !is_expecting) {
    connection.stage = Stage::closing;
    loop_.close(connection.socket);
  }
  count_memory(connection);
  if (connection.stage < Stage::cut) pace(connection);
}

// A send costs about as much as deciding all that one read brings. So while more requests are sure to come in the next
// turns, the replies to several reads go together.
bool Connections::gathers_replies(const Connection& connection) const {
  return connection.gathered_reads > 0 && connection.gathered_reads < kMaxGatheredReads &&
         connection.queued.size() < kMaxGatheredBytes && connection.stage == Connection::Stage::reading &&
         connection.is_receiving && !connection.input_ended && held_bytes_ < kMaxHeldBytes / 2;
}

void Connections::write_and_send(Connection& connection) {
  const bool had_room = connection.unsent_bytes() <= kMaxUnsentBytes;
  const Codec::Next next =
      had_room ? connection.codec->write_unprompted(now_ms(), connection.queued) : Codec::Next::go_on;
  if (next != Codec::Next::go_on && connection.stage == Connection::Stage::reading) {
    connection.stage = Connection::Stage::answering;
    if (next == Codec::Next::close_late_peer) count_cut(CutCause::late_request, connection.peer);
    if (next == Codec::Next::close_flooding_peer) count_cut(CutCause::flood, connection.peer);
  }
  if (!connection.sending.empty() || connection.queued.empty() || gathers_replies(connection)) return;
  connection.gathered_reads = 0;
  std::swap(connection.sending, connection.queued);
  connection.send_moved_ms = now_ms();
  connection.untaken_bytes = connection.sending.size();
  if (!loop_.send(connection.socket, connection.sending.view())) return;
  connection.sending.clear();
  if (!had_room) mark_to_settle(connection);  // no `sent` event will come to give the codec its chance
}

void Connections::cut(Connection& connection) {
  connection.stage = Connection::Stage::cut;
  connection.unread = {};
  connection.queued = {};
  return_permit(connection);
  if (connection.permit == Connection::Permit::awaited) std::erase(permit_line_, &connection);
  connection.permit = Connection::Permit::none;
}

// Cuts a connection at one of the limits.
void Connections::shed(Connection& connection, CutCause cause) {
  count_cut(cause, connection.peer);
  cut(connection);
  count_memory(connection);
  mark_to_settle(connection);
}

void Connections::count_cut(CutCause cause, const Peer& peer) {
  ++shed_count_;
  group_.cuts.note(cause, peer);
}

}  // namespace sluice
