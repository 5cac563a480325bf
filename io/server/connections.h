#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "io/loop/loop.h"
#include "io/protocol/codec.h"
#include "io/server/dispatcher.h"

namespace sluice {

enum class Protocol : uint8_t { native, http, redis };

// One worker's stream connections: their bytes to batches, their replies back, and the limits on both.
class Connections {
 public:
  // Past this, a connection's requests wait. It is large because some clients write a whole pipeline before reading.
  static constexpr size_t kMaxUnsentBytes = 4 << 20;
  // Past this much in all buffers together, the connection that holds most is closed.
  static constexpr size_t kMaxHeldBytes = 64 << 20;
  static constexpr uint64_t kRequestTimeoutMs = 10'000;
  static constexpr uint64_t kSendTimeoutMs = 30'000;
  static constexpr uint64_t kLingerMs = 2'000;
  static constexpr int kPatrolEveryMs = 1'000;

  Connections(Loop& loop, Dispatcher& dispatcher, Crew& crew);
  ~Connections();

  void listen(int listener, Protocol protocol);

  // Any event but a datagram.
  void handle(const Event& event);
  // Reads the input that had to wait. False if some still must, for want of a batch.
  bool catch_up();
  // Ends a turn: sends the replies, closes what is finished, and enforces the limits.
  void flush();

  [[nodiscard]] bool has_backlog() const { return !backlog_.empty(); }
  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t shed_count() const { return shed_count_; }

 private:
  struct Connection;

  void accept(const Event& event);
  void receive(Connection& connection, std::string_view bytes);
  size_t read_requests(Connection& connection, std::string_view input);
  void add_to_backlog(Connection& connection);
  void touch(Connection& connection);
  void settle(Connection& connection);
  void cut(Connection& connection);
  void patrol(Connection& connection);
  [[nodiscard]] uint64_t now_ms() const { return dispatcher_.now().real_ms; }

  Loop& loop_;
  Dispatcher& dispatcher_;
  Crew& crew_;
  std::vector<std::pair<int, Protocol>> listeners_;
  std::vector<std::unique_ptr<Connection>> by_socket_;
  std::vector<Connection*> touched_;  // to be settled at the end of the turn
  std::vector<Connection*> backlog_;
  uint64_t count_ = 0;
  uint64_t shed_count_ = 0;
  size_t held_bytes_ = 0;
  uint64_t patrolled_ms_ = 0;
};

}  // namespace sluice
