#include "io/server/connections.h"

#include <algorithm>

namespace sluice {
namespace {

// A buffer larger than this is freed once its connection goes quiet.
constexpr size_t kKeptBufferBytes = 4096;

std::unique_ptr<Codec> make_codec(Protocol protocol, const WorkerSettings& settings) {
  if (protocol == Protocol::http) return make_http_codec(settings.allowed_hosts);
  return protocol == Protocol::redis ? make_redis_codec() : make_native_codec();
}

}  // namespace

struct Connections::Connection final : Recipient {
  // It only moves down this list.
  enum class Stage : uint8_t {
    reading,
    answering,  // it has read its last request
    lingering,  // all is sent; closing before the client has would reset the connection, and lose the last reply
    cut,        // it waits only for the batches that point to it
    closing,
  };

  Connection(Connections& all, int number, std::unique_ptr<Codec> its_codec)
      : owner(all), socket(number), codec(std::move(its_codec)) {}

  void deliver(std::span<const Reply> replies, const Batch& batch, uint64_t) override {
    --awaited_count;
    owner.touch(*this);
    if (stage >= Stage::cut) return;
    for (const Reply& reply : replies) write_reply(reply, batch, queued);
  }

  [[nodiscard]] size_t unsent_bytes() const { return queued.size() + sending.size(); }
  [[nodiscard]] bool is_within_request() const { return !unread.empty() || codec->is_within_request(); }

  Connections& owner;
  int socket;
  std::unique_ptr<Codec> codec;
  Stage stage = Stage::reading;
  bool input_ended = false;
  bool is_paused = false;
  bool is_touched = false;
  bool is_in_backlog = false;
  uint32_t awaited_count = 0;  // deliveries to come
  Buffer unread;
  Buffer queued;
  Buffer sending;  // the loop's, until it is sent
  size_t held_bytes = 0;
  uint64_t request_began_ms = 0;  // of the request that it is within
  uint64_t send_began_ms = 0;
};

Connections::Connections(Loop& loop, Dispatcher& dispatcher, Crew& crew)
    : loop_(loop), dispatcher_(dispatcher), crew_(crew) {}

Connections::~Connections() = default;

void Connections::listen(int listener, Protocol protocol) {
  listeners_.emplace_back(listener, protocol);
  loop_.accept_from(listener);
}

void Connections::handle(const Event& event) {
  if (event.kind == Event::Kind::accepted) return accept(event);
  Connection& connection = *by_socket_[event.socket];
  if (event.kind == Event::Kind::closed) {
    by_socket_[event.socket].reset();
    --count_;
    --crew_.connection_count;
    return;
  }
  if (connection.stage >= Connection::Stage::cut) return;
  touch(connection);
  if (event.kind == Event::Kind::received) receive(connection, event.bytes);
  if (event.kind == Event::Kind::sent) connection.sending.clear();
  if (event.kind == Event::Kind::ended) connection.input_ended = true;
  if (event.kind == Event::Kind::broken) cut(connection);
}

void Connections::accept(const Event& event) {
  const WorkerSettings& settings = crew_.settings;
  const auto listener = std::find_if(listeners_.begin(), listeners_.end(),
                                     [&](const auto& each) { return each.first == event.listener; });
  std::unique_ptr<Codec> codec = make_codec(listener->second, settings);
  const auto turn_away = [&](std::string_view cause) {
    ++shed_count_;
    loop_.turn_away(event.socket, codec->refusal(cause));
  };
  if (!settings.allowed_networks.allows(*event.peer)) return turn_away("this address is in no network of --allow");
  if (++crew_.connection_count > settings.max_connections) {
    --crew_.connection_count;
    return turn_away("the server has its limit of " + std::to_string(settings.max_connections) +
                     " connections (--max-connections)");
  }
  if (by_socket_.size() <= static_cast<size_t>(event.socket)) {
    by_socket_.resize(event.socket + 1);
    touched_.reserve(by_socket_.capacity());
    backlog_.reserve(by_socket_.capacity());
  }
  by_socket_[event.socket] = std::make_unique<Connection>(*this, event.socket, std::move(codec));
  ++count_;
  loop_.open(event.socket);
}

void Connections::receive(Connection& connection, std::string_view bytes) {
  if (connection.stage != Connection::Stage::reading) return;
  if (!connection.is_within_request()) connection.request_began_ms = now_ms();
  if (connection.unread.empty()) {
    bytes.remove_prefix(read_requests(connection, bytes));
    if (!bytes.empty()) connection.unread.append(bytes);
  } else {
    connection.unread.append(bytes);
    connection.unread.consume(read_requests(connection, connection.unread.view()));
  }
}

// Returns how much of the input is done with.
size_t Connections::read_requests(Connection& connection, std::string_view input) {
  for (size_t used = 0;;) {
    if (connection.is_paused) return used;
    Batch* const batch = dispatcher_.batch();
    if (batch == nullptr) {
      add_to_backlog(connection);
      return used;
    }
    if (connection.unsent_bytes() > kMaxUnsentBytes) {
      connection.is_paused = true;
      loop_.set_receiving(connection.socket, false);
      return used;
    }
    const size_t count = connection.codec->read(input.substr(used), *batch);
    used += count;
    if (dispatcher_.address(connection)) {
      connection.request_began_ms = now_ms();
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

bool Connections::catch_up() {
  while (!backlog_.empty()) {
    Connection& connection = *backlog_.back();
    backlog_.pop_back();
    connection.is_in_backlog = false;
    touch(connection);
    if (connection.stage != Connection::Stage::reading) continue;
    connection.request_began_ms = now_ms();
    connection.unread.consume(read_requests(connection, connection.unread.view()));
    if (connection.is_in_backlog) return false;
  }
  return true;
}

void Connections::touch(Connection& connection) {
  if (!std::exchange(connection.is_touched, true)) touched_.push_back(&connection);
}

void Connections::flush() {
  if (now_ms() - patrolled_ms_ >= kPatrolEveryMs) {
    patrolled_ms_ = now_ms();
    for (const auto& connection : by_socket_) {
      if (connection) patrol(*connection);
    }
  }
  for (Connection* connection : touched_) {
    connection->is_touched = false;
    settle(*connection);
  }
  touched_.clear();
  while (held_bytes_ > kMaxHeldBytes) {
    Connection& largest = **std::max_element(by_socket_.begin(), by_socket_.end(), [](auto& left, auto& right) {
      return (left ? left->held_bytes : 0) < (right ? right->held_bytes : 0);
    });
    ++shed_count_;
    cut(largest);
    settle(largest);
  }
}

void Connections::settle(Connection& connection) {
  using Stage = Connection::Stage;
  const bool is_expecting = connection.awaited_count > 0 || connection.is_in_backlog;
  if (connection.stage < Stage::lingering && connection.sending.empty() && !connection.queued.empty()) {
    std::swap(connection.sending, connection.queued);
    connection.send_began_ms = now_ms();
    if (loop_.send(connection.socket, connection.sending.view())) connection.sending.clear();
  }
  if (connection.stage < Stage::cut && connection.is_paused) {
    if (connection.unsent_bytes() <= kMaxUnsentBytes / 2) {
      connection.is_paused = false;
      loop_.set_receiving(connection.socket, !connection.input_ended);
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
  held_bytes_ -= connection.held_bytes;
  connection.held_bytes = connection.stage >= Stage::cut
                              ? 0
                              : connection.unread.capacity() + connection.queued.capacity() +
                                    connection.sending.capacity() + connection.codec->held_bytes();
  held_bytes_ += connection.held_bytes;
}

void Connections::cut(Connection& connection) {
  connection.stage = Connection::Stage::cut;
  connection.unread = {};
  connection.queued = {};
}

void Connections::patrol(Connection& connection) {
  using Stage = Connection::Stage;
  if (connection.stage >= Stage::cut || connection.awaited_count > 0 || connection.is_in_backlog) return;
  touch(connection);
  const uint64_t quiet_ms = now_ms() - std::max(connection.send_began_ms, connection.request_began_ms);
  if (connection.stage == Stage::lingering) {
    if (quiet_ms >= kLingerMs) cut(connection);
  } else if (!connection.sending.empty()) {
    if (now_ms() - connection.send_began_ms < kSendTimeoutMs) return;
    ++shed_count_;
    cut(connection);
  } else if (connection.stage == Stage::reading && connection.is_within_request()) {
    if (connection.is_paused || now_ms() - connection.request_began_ms < kRequestTimeoutMs) return;
    ++shed_count_;
    connection.queued.append(connection.codec->refusal("the request did not arrive within the limit of 10 seconds"));
    connection.stage = Stage::answering;
  } else if (quiet_ms >= kPatrolEveryMs) {
    for (Buffer* buffer : {&connection.unread, &connection.queued, &connection.sending}) {
      if (buffer->empty() && buffer->capacity() > kKeptBufferBytes) *buffer = {};
    }
  }
}

}  // namespace sluice
