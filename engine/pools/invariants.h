// What must always be true of a fleet. FleetState asserts these on every change. It also applies the same rules to the
// records that it is built from, and throws if they fail, so that a damaged ledger never reaches an assertion.
#pragma once

#include <cstdint>

#include "engine/pools/scale_set.h"

namespace sluice::pools {

// Each returns how the record contradicts itself, as words that follow its name in a message, or null if it is sound.
[[nodiscard]] const char* contradiction_in(const Definition& definition);
[[nodiscard]] const char* contradiction_in(const ScaleSetActivity& activity, const Definition& definition);
[[nodiscard]] const char* contradiction_in(const Machine& machine);

// The fields of a machine that can only move forward, copied before an edit.
class MachineProgress {
 public:
  explicit MachineProgress(const Machine& machine)
      : serial_(machine.serial),
        scale_set_(machine.scale_set),
        role_(machine.role),
        instance_id_(machine.instance.id),
        open_order_(machine.open_order),
        order_count_(machine.order_count),
        reuse_count_(machine.reuse_count) {}

  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] Action open_order() const { return open_order_; }

  [[nodiscard]] bool has_same_identity(const Machine& edited) const;
  // A machine leaves the pool at most once, and becomes at most one instance, until it is returned for reuse.
  [[nodiscard]] bool is_handed_out_at_most_once(const Machine& edited) const;
  // An order keeps its action and number until it closes, and each new order takes the next number.
  [[nodiscard]] bool has_orders_in_sequence(const Machine& edited) const;

 private:
  uint64_t serial_;
  uint64_t scale_set_;
  Role role_;
  uint64_t instance_id_;
  Action open_order_;
  uint64_t order_count_;
  uint64_t reuse_count_;
};

// Whether the scale set's counters agree with its indexes. The cost depends only on the number of zones.
[[nodiscard]] bool counts_agree(const ScaleSet& set);

}  // namespace sluice::pools
