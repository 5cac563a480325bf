#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "io/cluster/node_thread.h"

namespace sluice {

// One attempt to move the lead away from this node, as the control thread drives it. It never waits.
class Handover {
 public:
  // It waits until `deadline_ms` for a successor to be fit.
  // `before_moving` is called just before the node steps down.
  Handover(const cluster::NodeThread& node, cluster::Successor wanted, uint64_t deadline_ms,
           std::function<void()> before_moving)
      : node_(node), wanted_(std::move(wanted)), deadline_ms_(deadline_ms), before_moving_(std::move(before_moving)) {}

  // Call it every few milliseconds, until it returns the outcome: the new leader's address, or an empty string.
  [[nodiscard]] std::optional<std::string> advance(uint64_t now_ms);
  [[nodiscard]] bool is_moving() const { return has_stepped_down_; }

 private:
  const cluster::NodeThread& node_;
  cluster::Successor wanted_;
  uint64_t deadline_ms_;
  const std::function<void()> before_moving_;
  bool has_stepped_down_ = false;
};

// Reads the body of POST /v1/cluster/handover, and returns the address that it asks for, or an empty string. Throws
// std::invalid_argument.
std::string read_handover_body(std::string_view body);

}  // namespace sluice
