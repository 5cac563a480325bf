#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

#include "io/loop/loop.h"
#include "io/protocol/protocols.h"
#include "io/worker/arrivals.h"
#include "io/worker/dispatcher.h"
#include "io/worker/stop_stage.h"

namespace sluice {

// One worker's stream connections. It feeds their bytes to their codecs, sends what the codecs write, and enforces the
// limits on time and memory.
class Connections {
 public:
  // Past this, a connection's requests wait. It is large because some clients write a whole pipeline before reading.
  static constexpr size_t kMaxUnsentBytes = 4 << 20;
  // Past this much in all buffers together, a connection that holds more than kSmallBytes is slowed down, and one that
  // has stalled for kStallMs is closed.
  static constexpr size_t kMaxHeldBytes = 64 << 20;
  static constexpr size_t kSmallBytes = 4096;
  static constexpr uint64_t kStallMs = 5'000;
  // Past this, the connection that holds most is closed at once.
  static constexpr size_t kCeilingBytes = 3 * kMaxHeldBytes;
  static constexpr size_t kCeilingBytesPerConnection = 2 * Loop::kReceiveBytes;
  static constexpr uint64_t kConnectTimeoutMs = 10'000;
  static constexpr uint64_t kRequestTimeoutMs = 10'000;
  static constexpr uint64_t kSendTimeoutMs = 30'000;  // in which the peer takes nothing
  static constexpr uint64_t kLingerMs = 2'000;
  static constexpr int kCheckTimeoutsEveryMs = 1'000;

  Connections(Loop& loop, Dispatcher& dispatcher, WorkerGroup& group);
  ~Connections();

  // The protocol outlives this.
  void listen(int listener, const Protocol& protocol);
  // For a listener that the kernel does not share out: this worker accepts for all, and gives to each in turn.
  void listen_for_all(int listener, const Protocol& protocol, std::deque<Arrivals>& workers);
  // Serves the connections that other threads put there. It outlives this.
  void take_from(Arrivals& arrivals) { arrivals_ = &arrivals; }
  void stop_accepting(int listener);
  // Opens a connection outward, during a turn. Its codec gets on_open() and is then like any other, or it gets only
  // on_close(). It does not count against --max-connections. Throws std::system_error if the attempt fails at once.
  void connect(const Address& address, std::unique_ptr<Codec> codec);

  // Any event but a datagram.
  void handle(const Event& event);
  // Reads the input that had to wait for a batch. Returns false if some must wait longer.
  bool read_backlog();
  // Call these three only when every event has been handled.
  void take_arrivals();
  void close_for_stop();
  // Enforces the limits on time, about once a second.
  void check_deadlines();
  // Ends a turn: sends what has been written, closes what is finished, and enforces the limits on memory.
  void flush();
  // Tells the codecs, the first time, that the server is stopping. Returns whether any is still taking leave. From then
  // on, a new connection whose codec would take leave is turned away.
  [[nodiscard]] bool announce_stop();
  // Called every few milliseconds during a stop. Returns whether some client is still worth waiting for. Outward
  // connections are left open, and are not waited for.
  [[nodiscard]] bool drain(StopStage stage);
  // When it last accepted a connection, or lost one that had spoken during the stop.
  [[nodiscard]] uint64_t visited_ms() const { return visited_ms_; }

  // Whether the next turn has something to do even if no event comes.
  [[nodiscard]] bool has_work() const { return !backlog_.empty() || !to_settle_.empty(); }
  [[nodiscard]] bool has_any() const { return accepted_count_ + outward_count_ > 0; }
  [[nodiscard]] uint64_t count() const { return accepted_count_; }
  [[nodiscard]] uint64_t shed_count() const { return shed_count_; }
  // Of the events handled since the last call, those of connections whose protocol is patient.
  [[nodiscard]] size_t take_patient_event_count() { return std::exchange(patient_event_count_, 0); }
  [[nodiscard]] size_t held_bytes() const { return held_bytes_; }

 private:
  struct Connection;

  struct Listener {
    int socket;
    const Protocol* protocol;
    std::deque<Arrivals>* workers = nullptr;  // if it accepts for all
    size_t accepted_count = 0;
  };

  // connections.cpp: opening, reading and closing.
  void accept(const Event& event);
  void admit(int socket, const Peer& peer, const Protocol& protocol);
  Connection& add(int socket, std::unique_ptr<Codec> codec);
  void start_reading(Connection& connection);
  void remove(int socket);
  void receive(Connection& connection, std::string_view bytes);
  size_t read_requests(Connection& connection, std::string_view input);
  void add_to_backlog(Connection& connection);
  void mark_to_settle(Connection& connection);

  // connections_flush.cpp: the end of a turn.
  void settle(Connection& connection);
  [[nodiscard]] bool gathers_replies(const Connection& connection) const;
  void write_and_send(Connection& connection);
  void cut(Connection& connection);
  void shed(Connection& connection, CutCause cause);
  void count_cut(CutCause cause, const Peer& peer);

  // connections_stop.cpp
  [[nodiscard]] bool is_due_to_close(const Connection& connection) const;
  [[nodiscard]] bool holds_up_stop(const Connection& connection) const;

  // connections_deadlines.cpp
  void excuse(Connection& connection);
  void check_deadline(Connection& connection);

  // connections_memory.cpp
  void count_memory(Connection& connection);
  void free_idle_buffers(Connection& connection);
  void pace(Connection& connection);
  void hand_out_permits();
  void return_permit(Connection& connection);
  [[nodiscard]] bool has_stalled(const Connection& connection) const;
  void cut_stalled();
  void cut_down_to_ceiling();
  [[nodiscard]] bool is_short() const { return held_bytes_ > kMaxHeldBytes; }
  [[nodiscard]] size_t max_unsent_bytes() const { return is_short() ? kSmallBytes : kMaxUnsentBytes; }

  [[nodiscard]] uint64_t now_ms() const { return dispatcher_.now().real_ms; }

  Loop& loop_;
  Dispatcher& dispatcher_;
  WorkerGroup& group_;
  std::vector<Listener> listeners_;
  Arrivals* arrivals_ = nullptr;
  std::vector<std::unique_ptr<Connection>> by_socket_;
  std::vector<Connection*> to_settle_;  // something has happened to these since they were last settled
  std::vector<Connection*> backlog_;    // these have input that waits for a batch
  std::deque<Connection*> permit_line_;
  size_t permit_count_ = 0;  // of those that are held
  uint64_t accepted_count_ = 0;
  uint64_t outward_count_ = 0;
  uint64_t shed_count_ = 0;
  size_t patient_event_count_ = 0;
  size_t held_bytes_ = 0;
  uint64_t timeouts_checked_ms_ = 0;
  uint64_t visited_ms_ = 0;
  uint64_t stop_began_ms_ = 0;
  StopStage stop_stage_ = StopStage::none;
};

}  // namespace sluice
