#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "io/base/buffer.h"
#include "io/net/socket.h"
#include "tools/load/replies.h"
#include "tools/load/request_template.h"
#include "tools/load/run_counts.h"
#include "tools/load/workload.h"

namespace sluice::load {

inline uint64_t clock_ns() { return std::chrono::nanoseconds(Deadline::clock::now().time_since_epoch()).count(); }

// What all the connections of a run share.
struct Traffic {
  explicit Traffic(Workload given);

  Workload workload;
  RequestTemplate charge;
  RunCounts counts;
  Buffer datagram_room;  // for one read

  // These are used only in a soak, where some requests are refunds. `net_admitted` holds, for each key, the checks that
  // were admitted minus those that were refunded.
  std::optional<RequestTemplate> refund;
  std::vector<int64_t> net_admitted;
};

// One socket and the requests in flight on it. Failures are std::runtime_error.
class Connection {
 public:
  Connection(Traffic& traffic, const Address& server, KeySource& keys);

  [[nodiscard]] int descriptor() const { return socket_.descriptor(); }
  [[nodiscard]] bool idle() const { return in_flight_ == 0; }
  [[nodiscard]] bool has_output() const { return !output_.empty(); }
  [[nodiscard]] bool has_room() const {
    return in_flight_ < traffic_.workload.depth && next_ - oldest_ < requests_.size();
  }

  // Queues a request, whose latency is measured from `due_ns`. Returns false if it made the request a refund, which
  // does not count as a decision.
  bool queue(uint64_t due_ns, uint64_t now_ns);
  void flush();
  void receive();
  // Counts as lost what was sent before this time and is still unanswered.
  void give_up(uint64_t sent_before_ns);

 private:
  struct SentRequest {
    uint64_t due_ns = 0;
    uint64_t sent_ns = 0;
    bool open = false;
    bool refund = false;
  };

  void set_up_datagrams();
  void receive_datagrams();
  size_t read_datagram_reply(std::string_view input, uint64_t now_ns);
  void receive_stream();
  size_t read_stream_reply(std::string_view input);
  void record_reply(uint64_t id, uint64_t now_ns);
  void close_request(SentRequest& request);
  SentRequest& request_of(uint64_t id) { return requests_[id & (requests_.size() - 1)]; }
  std::span<uint32_t> keys_of(uint64_t id);

  Traffic& traffic_;
  KeySource& key_source_;
  bool datagrams_;
  Socket socket_;
  size_t bytes_per_send_ = SIZE_MAX;
  Buffer output_;
  Buffer input_;
  std::unique_ptr<HttpVerdictReader> http_reader_;
  std::vector<SentRequest> requests_;  // a ring, indexed by request id
  std::vector<uint32_t> keys_;  // in a soak, the keys of every request in the ring; otherwise scratch for one request
  std::vector<Verdict> verdicts_;
  uint64_t next_;
  uint64_t oldest_;
  size_t in_flight_ = 0;
};

}  // namespace sluice::load
