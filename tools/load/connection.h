#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "io/client/socket.h"
#include "io/protocol/buffer.h"
#include "tools/load/plan.h"
#include "tools/load/stencil.h"
#include "tools/load/tally.h"

namespace sluice::load {

inline uint64_t clock_ns() { return std::chrono::nanoseconds(Deadline::clock::now().time_since_epoch()).count(); }

// What all the connections of a run share.
struct Traffic {
  explicit Traffic(Plan given);

  Plan plan;
  Stencil charge;
  Tally tally;

  // Only in a soak: some requests are refunds, and each key's admitted checks less its refunds are kept.
  std::optional<Stencil> refund;
  std::vector<int64_t> net_admitted;
};

// One socket and the requests in flight on it. Failures are std::runtime_error.
class Connection {
 public:
  Connection(Traffic& traffic, const Address& server, KeySource& keys);

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }
  [[nodiscard]] bool has_output() const { return !output_.empty(); }
  [[nodiscard]] bool has_room() const { return in_flight_ < traffic_.plan.depth && next_ - oldest_ < flights_.size(); }

  // Queues a request whose latency counts from `due_ns`. Returns whether it asks for decisions, as a refund does not.
  bool queue(uint64_t due_ns, uint64_t now_ns);
  void flush();
  void receive();
  // Counts as lost what was sent before this time and is still unanswered.
  void give_up(uint64_t sent_before_ns);

 private:
  struct Flight {
    uint64_t due_ns = 0;
    uint64_t sent_ns = 0;
    bool open = false;
    bool refund = false;
  };

  void receive_datagrams();
  void receive_stream();
  size_t read_stream_reply(std::string_view input);
  void settle(uint64_t id, uint64_t now_ns);
  void close_flight(Flight& flight);
  Flight& flight_of(uint64_t id) { return flights_[id & (flights_.size() - 1)]; }
  std::span<uint32_t> keys_of(uint64_t id);

  Traffic& traffic_;
  KeySource& key_source_;
  bool datagrams_;
  Socket socket_;
  size_t bytes_per_send_ = SIZE_MAX;
  Buffer output_;
  Buffer input_;
  std::vector<Flight> flights_;  // a ring, indexed by request id
  std::vector<uint32_t> keys_;   // a batch for each flight in a soak, else one to write in
  std::vector<Verdict> verdicts_;
  uint64_t next_;
  uint64_t oldest_;
  size_t in_flight_ = 0;
};

}  // namespace sluice::load
