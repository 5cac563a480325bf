#pragma once

#include <poll.h>

#include <deque>
#include <vector>

#include "tools/load/connection.h"

namespace sluice::load {

// Keeps the connections of a workload busy, from one thread. Failures are std::runtime_error, and name the server.
class Driver {
 public:
  explicit Driver(Traffic& traffic);

  // Sends until either bound is reached or SIGINT arrives, and then waits for the answers. The results are added to the
  // traffic's counts.
  void run(uint64_t duration_ns, uint64_t check_count);

 private:
  void connect_to(size_t server, std::vector<bool> owned);
  [[nodiscard]] uint64_t next_due_ns() const;
  void send_due(uint64_t now_ns);
  void stop_sending(uint64_t end_ns);
  bool await_replies(uint64_t wait_ns);
  template <class Action>
  void on_connection(size_t index, const Action& action);

  Traffic& traffic_;
  const Workload& workload_;
  std::deque<KeySource> key_sources_;
  std::vector<Connection> connections_;
  std::vector<size_t> servers_;  // for each connection, the index of its server
  std::vector<pollfd> watched_;
  size_t turn_ = 0;

  // The state of the run in progress.
  uint64_t began_ns_ = 0;
  uint64_t checks_sent_ = 0;
  uint64_t check_count_ = 0;
};

}  // namespace sluice::load
