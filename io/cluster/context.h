// What the parts of a node share.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "io/admin/exchange.h"
#include "io/cluster/links.h"
#include "io/cluster/receipts.h"
#include "io/cluster/status.h"
#include "io/worker/clock.h"
#include "io/worker/worker_group.h"

namespace sluice::cluster {

using SharedBytes = std::shared_ptr<const std::string>;

// The rest of the server, or a simulation of it, as the cluster thread calls it. No call blocks.
class NodeHost {
 public:
  [[nodiscard]] virtual ClockReading now() const = 0;
  virtual void shift_clock(int64_t by_ns) = 0;
  [[nodiscard]] virtual uint64_t random_number() = 0;

  // Puts a leader's rules in force, as it published them, and later calls Node::on_rules_adopted(). If `starts_over`
  // is set they are no revision of the present ones, and the tables are to be emptied.
  virtual void adopt_rules(SharedBytes rules, bool starts_over) = 0;
  // Answers a request for the leader, with kMisdirected if this node no longer is that. It calls `respond` on the
  // cluster thread, and not from within this call.
  virtual void answer_as_leader(AdminRequest request, Respond respond) = 0;

 protected:
  ~NodeHost() = default;
};

inline constexpr unsigned kMisdirected = 421;

// Only the cluster thread uses it.
struct Context {
  Context(Identity identity, NodeHost& its_host, Network& network, WorkerGroup& its_group)
      : self(std::move(identity)), host(its_host), group(its_group), links(network, self, now_ms) {}

  [[nodiscard]] uint64_t now_ns() const { return host.now().server_ns; }

  const Identity self;
  NodeHost& host;
  WorkerGroup& group;
  uint64_t now_ms = host.now().real_ms;  // at the start of this turn
  Links links;
  Receipts receipts;
};

}  // namespace sluice::cluster
