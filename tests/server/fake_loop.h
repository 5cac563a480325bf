#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "io/loop/loop.h"

namespace sluice::test {

// A connection as its client sees it.
struct Pipe {
  std::string to_server;
  std::string to_client;
  bool client_reads = true;
  size_t read_quota = SIZE_MAX;  // the client stops reading when it has taken this much more
  bool is_overlooked = false;    // waits do not get round to its input, as when many others have some too
  bool client_ended = false;
  bool client_reset = false;
  bool server_ended = false;
  bool server_closed = false;
  std::optional<int> connect_result;  // set it to end the server's attempt to connect outward: 0, or an errno value

  [[nodiscard]] bool takes_more() const { return client_reads && read_quota > 0 && !client_reset; }
};

struct Datagram {
  uint16_t client_port;
  std::string bytes;
};

// A Loop that takes every liberty of its contract: it splits reads, joins datagrams, delays sends and makes them
// short, and reuses descriptors at once. It never blocks, and fails the test if the worker breaks its side of the
// contract.
class FakeLoop : public Loop {
 public:
  explicit FakeLoop(uint64_t seed) : random_(seed) {}

  std::shared_ptr<Pipe> add_client(int listener) {
    return arriving_.emplace_back(listener, std::make_shared<Pipe>()).second;
  }

  std::shared_ptr<Pipe> last_outward;
  std::deque<Datagram> datagrams_in;
  std::deque<Datagram> datagrams_out;
  bool is_frozen = false;  // wait() only counts
  bool splits_reads = true;
  size_t max_reads_per_wait = SIZE_MAX;  // the next wait goes on where this one stopped
  uint64_t wait_count = 0;
  bool would_sleep = false;  // in the last wait

  void accept_from(int) override {}
  void receive_datagrams(int) override {}
  void stop_accepting(int) override {}
  void stop_receiving_datagrams() override {}
  void wake() override {}

  std::span<Event> wait(int timeout_ms) override {
    ++wait_count;
    if (is_frozen) return {};
    events_.clear();
    bytes_.clear();
    peers_.clear();
    reads_left_ = max_reads_per_wait;
    const bool begins_round = next_reader_ == 0;
    for (auto each = streams_.begin(); each != streams_.end();) {
      each = serve(each->first, each->second) ? std::next(each) : streams_.erase(each);
    }
    if (reads_left_ > 0) next_reader_ = 0;
    for (; !arriving_.empty(); arriving_.pop_front()) {
      const int socket = free_socket();
      streams_[socket].pipe = arriving_.front().second;
      events_.push_back({Event::Kind::accepted, socket, arriving_.front().first, {}, peer_at(0)});
    }
    while (!datagrams_in.empty()) events_.push_back(take_joined_datagrams());
    would_sleep = begins_round && events_.empty() && timeout_ms != 0;
    return events_;
  }

  int connect(const Address&) override {
    const int socket = free_socket();
    streams_[socket] = {.pipe = last_outward = std::make_shared<Pipe>(), .is_connecting = true};
    return socket;
  }
  void open(int socket) override { stream_of(socket).is_receiving = true; }
  void set_receiving(int socket, bool receiving) override {
    Stream& stream = stream_of(socket);
    stream.has_read_under_way = std::exchange(stream.is_receiving, receiving) && random_() % 4 == 0;
  }
  void end_sending(int socket) override { stream_of(socket).pipe->server_ended = true; }
  void close(int socket) override { stream_of(socket).is_closing = true; }

  void turn_away(int socket, std::string_view last_words) override {
    stream_of(socket).pipe->to_client = last_words;
    stream_of(socket).pipe->server_closed = true;
    streams_.erase(socket);
  }

  bool send(int socket, std::string_view bytes) override {
    Stream& stream = stream_of(socket);
    EXPECT_TRUE(stream.unsent.empty()) << "two sends at once";
    EXPECT_FALSE(stream.pipe->server_ended);
    stream.unsent = bytes;
    if (random_() % 2 == 0) send_some(stream);
    return stream.unsent.empty();
  }

  [[nodiscard]] bool has_news(int socket) const override {
    const Stream& stream = streams_.at(socket);
    return stream.is_connecting ? stream.pipe->connect_result.has_value() : !stream.pipe->to_server.empty();
  }
  [[nodiscard]] size_t untaken_bytes(int socket) const override { return streams_.at(socket).unsent.size(); }

  void send_datagram(const Peer& peer, std::string_view bytes) override {
    datagrams_out.push_back({peer.v4.sin_port, std::string(bytes)});
  }

  // Whether a send is under way that later waits will finish.
  [[nodiscard]] bool is_sending() const {
    return std::any_of(streams_.begin(), streams_.end(),
                       [](const auto& each) { return !each.second.unsent.empty() && each.second.pipe->takes_more(); });
  }

 private:
  struct Stream {
    std::shared_ptr<Pipe> pipe;
    std::string_view unsent;
    bool is_connecting = false;
    bool is_receiving = false;
    bool has_read_under_way = false;  // it arrives in spite of a pause
    bool has_ended = false;
    bool is_closing = false;
  };

  [[nodiscard]] int free_socket() const {
    int socket = 0;
    while (streams_.contains(socket)) ++socket;
    return socket;
  }

  Stream& stream_of(int socket) {
    EXPECT_FALSE(streams_.at(socket).is_closing) << "used after close()";
    return streams_.at(socket);
  }

  const Peer* peer_at(uint16_t port) {
    Peer& peer = peers_.emplace_back();
    peer.v4 = {AF_INET, port, {htonl(INADDR_LOOPBACK)}};
    return &peer;
  }

  size_t some_of(size_t count) { return random_() % 2 == 0 ? count : 1 + random_() % count; }

  void send_some(Stream& stream) {
    if (!stream.pipe->takes_more()) return;
    const size_t count = some_of(std::min(stream.unsent.size(), stream.pipe->read_quota));
    stream.pipe->read_quota -= count;
    stream.pipe->to_client += stream.unsent.substr(0, count);
    stream.unsent.remove_prefix(count);
  }

  // False once the stream is gone.
  Event take_joined_datagrams() {
    const Datagram first = datagrams_in.front();
    std::string& bytes = bytes_.emplace_back(first.bytes);
    for (datagrams_in.pop_front(); !datagrams_in.empty(); datagrams_in.pop_front()) {
      const Datagram& next = datagrams_in.front();
      const bool fits =
          !next.bytes.empty() && next.bytes.size() <= first.bytes.size() && bytes.size() % first.bytes.size() == 0;
      if (!fits || next.client_port != first.client_port || bytes.size() + next.bytes.size() > UINT16_MAX) break;
      bytes += next.bytes;
    }
    return {.kind = Event::Kind::datagram,
            .bytes = bytes,
            .peer = peer_at(first.client_port),
            .segment_bytes = static_cast<uint16_t>(bytes.size() > first.bytes.size() ? first.bytes.size() : 0)};
  }

  bool serve(int socket, Stream& stream) {
    Pipe& pipe = *stream.pipe;
    if (stream.is_closing) {
      pipe.server_closed = true;
      events_.push_back({Event::Kind::closed, socket});
      return false;
    }
    if (pipe.connect_result && std::exchange(stream.is_connecting, false)) {
      events_.push_back({.kind = Event::Kind::connected, .socket = socket, .error = *pipe.connect_result});
    }
    if (!stream.unsent.empty()) {
      send_some(stream);
      if (stream.unsent.empty()) events_.push_back({Event::Kind::sent, socket});
    }
    const bool may_read = std::exchange(stream.has_read_under_way, false) || stream.is_receiving;
    if (may_read && !pipe.to_server.empty() && !pipe.is_overlooked && reads_left_ > 0 && socket >= next_reader_) {
      --reads_left_;
      next_reader_ = socket + 1;
      const size_t most = std::min(pipe.to_server.size(), kReceiveBytes);
      const size_t count = splits_reads ? some_of(most) : most;
      events_.push_back({Event::Kind::received, socket, -1, bytes_.emplace_back(pipe.to_server, 0, count)});
      pipe.to_server.erase(0, count);
      events_.back().has_more = !pipe.to_server.empty() && random_() % 4 != 0;
    }
    if (pipe.client_reset && (stream.is_receiving || !stream.unsent.empty())) {
      stream.is_receiving = false;
      stream.unsent = {};
      events_.push_back({Event::Kind::broken, socket});
    } else if (pipe.client_ended && pipe.to_server.empty() && stream.is_receiving && !stream.has_ended) {
      stream.has_ended = true;
      events_.push_back({Event::Kind::ended, socket});
    }
    return true;
  }

  std::mt19937_64 random_;
  size_t reads_left_ = 0;
  int next_reader_ = 0;
  std::deque<std::pair<int, std::shared_ptr<Pipe>>> arriving_;
  std::map<int, Stream> streams_;
  std::vector<Event> events_;
  std::deque<std::string> bytes_;
  std::deque<Peer> peers_;
};

}  // namespace sluice::test
