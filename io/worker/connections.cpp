// Opening connections, reading them and closing them. What happens at the end of a turn is in connections_flush.cpp.
#include "io/worker/connections.h"

#include <algorithm>
#include <cassert>

#include "io/loop/stream_sockets.h"
#include "io/net/listeners.h"
#include "io/worker/connection.h"

namespace sluice {

Connections::Connections(Loop& loop, Dispatcher& dispatcher, WorkerGroup& group)
    : loop_(loop), dispatcher_(dispatcher), group_(group) {}

Connections::~Connections() = default;

void Connections::listen(int listener, const Protocol& protocol) {
  listeners_.push_back({listener, &protocol});
  loop_.accept_from(listener);
}

void Connections::listen_for_all(int listener, const Protocol& protocol, std::deque<Arrivals>& workers) {
  listen(listener, protocol);
  listeners_.back().workers = &workers;
}

void Connections::stop_accepting(int listener) {
  for (const Listener& each : listeners_) {
    if (each.socket == listener) loop_.stop_accepting(listener);
  }
}

void Connections::connect(const Address& address, std::unique_ptr<Codec> codec) {
  Connection& connection = add(loop_.connect(address), std::move(codec));
  connection.stage = Connection::Stage::connecting;
  connection.is_outward = true;
  connection.request_began_ms = now_ms();
  ++outward_count_;
}

void Connections::handle(const Event& event) {
  if (event.kind == Event::Kind::accepted) return accept(event);
  assert(static_cast<size_t>(event.socket) < by_socket_.size() && by_socket_[event.socket]);
  if (event.kind == Event::Kind::closed) return remove(event.socket);
  Connection& connection = *by_socket_[event.socket];
  if (connection.stage >= Connection::Stage::cut) return;
  patient_event_count_ += connection.is_patient;
  mark_to_settle(connection);
  if (event.kind == Event::Kind::received) {
    connection.gathered_reads = event.has_more ? connection.gathered_reads + 1 : 0;
    receive(connection, event.bytes);
  }
  if (event.kind == Event::Kind::sent) connection.sending.clear();
  if (event.kind == Event::Kind::ended) connection.input_ended = true;
  if (event.kind == Event::Kind::broken) cut(connection);
  if (event.kind == Event::Kind::connected) {
    connection.connect_error = event.error;
    event.error == 0 ? start_reading(connection) : cut(connection);
  }
}

void Connections::accept(const Event& event) {
  const auto listener = std::find_if(listeners_.begin(), listeners_.end(),
                                     [&](const auto& each) { return each.socket == event.listener; });
  assert(listener != listeners_.end());
  if (listener->workers == nullptr) return admit(event.socket, *event.peer, *listener->protocol);
  Arrivals& next = (*listener->workers)[listener->accepted_count++ % listener->workers->size()];
  next.add(Descriptor(event.socket, "accept"), *listener->protocol);
}

// An event that is not handled yet could be the `closed` of an earlier socket with the same number.
void Connections::take_arrivals() {
  if (arrivals_ == nullptr || !arrivals_->has_any()) return;
  for (auto& [socket, protocol] : arrivals_->take()) {
    const Peer peer = peer_of(socket.get());
    set_stream_options(socket.get());
    admit(socket.release(), peer, *protocol);
  }
}

void Connections::admit(int socket, const Peer& peer, const Protocol& protocol) {
  const WorkerSettings& settings = group_.settings;
  std::unique_ptr<Codec> codec = protocol.make_codec(settings.codecs);
  const auto turn_away = [&](CutCause cause, std::string_view words) {
    count_cut(cause, peer);
    loop_.turn_away(socket, codec->refusal(words));
  };
  if (!settings.allowed_networks.allows(peer)) {
    return turn_away(CutCause::stranger, "this address is in no network of --allow");
  }
  // A client that has just been told to leave comes straight back, and would hold up the stop.
  if (stop_stage_ != StopStage::none && codec->on_stop()) {
    return loop_.turn_away(socket, codec->refusal("the server is stopping"));
  }
  if (++group_.connection_count > settings.max_connections) {
    --group_.connection_count;
    return turn_away(CutCause::too_many, "the server has its limit of " + std::to_string(settings.max_connections) +
                                             " connections (--max-connections)");
  }
  ++accepted_count_;
  Connection& connection = add(socket, std::move(codec));
  connection.peer = peer;
  connection.is_patient = protocol.is_patient;
  connection.accepted_ms = connection.heard_ms = visited_ms_ = now_ms();
  start_reading(connection);
}

Connections::Connection& Connections::add(int socket, std::unique_ptr<Codec> codec) {
  if (by_socket_.size() <= static_cast<size_t>(socket)) {
    by_socket_.resize(socket + 1);
    // Growing these now keeps allocation off the path of requests.
    to_settle_.reserve(by_socket_.capacity());
    backlog_.reserve(by_socket_.capacity());
  }
  assert(!by_socket_[socket]);
  return *(by_socket_[socket] = std::make_unique<Connection>(*this, socket, std::move(codec)));
}

void Connections::start_reading(Connection& connection) {
  connection.stage = Connection::Stage::reading;
  connection.is_receiving = true;
  loop_.open(connection.socket);
  connection.codec->on_open(connection);
  mark_to_settle(connection);
}

// The connection leaves every list before its codec hears of it, since that may connect again and get the same socket.
void Connections::remove(int socket) {
  const std::unique_ptr<Connection> connection = std::move(by_socket_[socket]);
  assert(connection->stage == Connection::Stage::closing && !connection->has_requests_under_way());
  assert(connection->held_bytes == 0);
  if (std::exchange(connection->is_marked_to_settle, true)) std::erase(to_settle_, connection.get());
  if (connection->is_outward) {
    --outward_count_;
  } else {
    if (stop_stage_ != StopStage::none && !connection->takes_leave && connection->heard_ms > stop_began_ms_) {
      visited_ms_ = std::max(visited_ms_, connection->heard_ms);
    }
    --accepted_count_;
    --group_.connection_count;
  }
  connection->codec->on_close({connection->connect_error, std::generic_category()});
}

void Connections::receive(Connection& connection, std::string_view bytes) {
  connection.heard_ms = now_ms();
  if (connection.stage != Connection::Stage::reading) return;
  // A new client may need several turns, for a greeting and then the request that it came for.
  connection.has_had_last_turn = stop_stage_ >= StopStage::closing && now_ms() - connection.accepted_ms >= kQuietMs;
  connection.sends_fast = bytes.size() == Loop::kReceiveBytes;
  if (!connection.sends_fast) return_permit(connection);
  if (!connection.is_within_request()) connection.request_began_ms = now_ms();
  if (connection.unread.empty()) {
    bytes.remove_prefix(read_requests(connection, bytes));
    if (!bytes.empty()) connection.unread.append(bytes);
  } else {
    connection.unread.append(bytes);
    connection.unread.consume(read_requests(connection, connection.unread.view()));
  }
}

// Returns how many bytes of the input it has finished with.
size_t Connections::read_requests(Connection& connection, std::string_view input) {
  for (size_t used = 0;;) {
    if (connection.is_paused) return used;
    Batch* const batch = dispatcher_.batch();
    if (batch == nullptr) {
      add_to_backlog(connection);
      return used;
    }
    if (connection.unsent_bytes() > max_unsent_bytes()) {
      connection.is_paused = true;
      return used;
    }
    const size_t count = connection.codec->read(input.substr(used), *batch);
    used += count;
    assert(used <= input.size());
    if (dispatcher_.address(connection)) {
      connection.request_began_ms = now_ms();
      // Within MULTI, a command is answered but the codec keeps it.
      if (connection.permit == Connection::Permit::held && connection.codec->held_bytes() <= kSmallBytes) {
        return_permit(connection);
      }
      ++connection.awaited_count;
      if (batch->replies().back().close) {
        connection.stage = Connection::Stage::answering;
        return input.size();
      }
    }
    if (!batch->full()) return used;
  }
}

void Connections::add_to_backlog(Connection& connection) {
  if (!std::exchange(connection.is_in_backlog, true)) backlog_.push_back(&connection);
}

bool Connections::read_backlog() {
  while (!backlog_.empty()) {
    Connection& connection = *backlog_.back();
    backlog_.pop_back();
    connection.is_in_backlog = false;
    mark_to_settle(connection);
    if (connection.stage != Connection::Stage::reading) continue;
    connection.request_began_ms = now_ms();
    connection.unread.consume(read_requests(connection, connection.unread.view()));
    if (connection.is_in_backlog) return false;
  }
  return true;
}

void Connections::mark_to_settle(Connection& connection) {
  if (!std::exchange(connection.is_marked_to_settle, true)) to_settle_.push_back(&connection);
}

}  // namespace sluice
