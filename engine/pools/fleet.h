// The rules of scale sets and their standby pools: a state machine with no clock, which both the server and the
// simulator run.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/pools/books.h"
#include "engine/pools/refusal.h"
#include "sluice/check.h"

namespace sluice::pools {

struct Claim {
  std::optional<std::string> zone = {};
  uint64_t lifetime_ms = 0;  // 0: until it is released
  std::string key = {};      // a second claim with this key gets the first one's instance
};

struct OrderId {
  uint64_t machine = 0;
  uint64_t number = 0;

  auto operator<=>(const OrderId&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Order {
  const ScaleSet* scale_set;
  const Machine* machine;

  [[nodiscard]] OrderId id() const { return {machine->serial, machine->order_count}; }
  [[nodiscard]] Action action() const { return machine->open_order; }
};

struct OrderResult {
  bool ok = true;
  std::string reason = {};
  std::string details = {};  // empty: the machine keeps what it has
};

// Charges the subscription's buckets for orders. If it is empty, orders go unpaced.
using Throttle = std::function<void(std::span<const Check>, std::span<Answer>)>;

struct LeaseRequest {
  uint64_t max = 1;
  uint64_t max_deletes = UINT64_MAX;  // of those
  uint64_t lease_ms = kLeaseMs;
  std::function<bool(const ScaleSet&)> wanted = {};  // empty: any scale set
};

// One thread at a time. Every call acts at the time last given to `advance`. A call that throws a Refusal has changed
// nothing. The references that it returns hold until the next call that changes something.
class Fleet {
 public:
  struct Options {
    Prices prices = {};
    bool note_changes = false;  // for take_changes
    uint64_t remember_ms = kRememberMs;
  };

  Fleet(const Options& options, Records records)
      : books_(std::move(records), options.prices, options.note_changes), remember_ms_(options.remember_ms) {}

  // Ends the leases, delays, pauses and lifetimes that are due. An earlier time than the last counts as that one.
  void advance(uint64_t now_ms);
  [[nodiscard]] uint64_t next_due_ms() const;  // UINT64_MAX if nothing is awaited
  void set_prices(const Prices& prices) { books_.set_prices(prices); }
  [[nodiscard]] const Books& books() const { return books_; }
  [[nodiscard]] Records take_changes() { return books_.take_changes(); }

  void register_subscription(std::string_view subscription) { books_.register_subscription(subscription); }

  // Each of these throws if there is none. A pool is shown by the scale set that it serves.
  [[nodiscard]] const ScaleSet& scale_set(const ResourceId& id) const;
  [[nodiscard]] const ScaleSet& pool(const ResourceId& pool_id) const;
  [[nodiscard]] static const Machine& instance(const ScaleSet& set, std::string_view name_or_id);

  // Creates or changes. With no capacity, the instances stay as they are.
  const ScaleSet& put_scale_set(ScaleSetSpec spec, std::optional<uint64_t> capacity);
  const ScaleSet& put_pool(PoolSpec spec, const ResourceId& scale_set_id);
  void delete_scale_set(const ScaleSet& set);
  void delete_pool(const ScaleSet& set);

  void scale(const ScaleSet& set, uint64_t capacity);
  const Machine& claim(const ScaleSet& set, const Claim& claim);
  void delete_instance(const ScaleSet& set, std::string_view name_or_id);
  void report_dead(const ScaleSet& set, std::string_view machine_name);

  // Scale-outs first; otherwise the scale sets take turns.
  [[nodiscard]] std::vector<Order> lease(const LeaseRequest& request, const Throttle& throttle);
  void renew(OrderId id);
  // False if an earlier result had closed the order.
  bool report(OrderId id, const OrderResult& result);

 private:
  ScaleSet& own(const ScaleSet& set) { return books_.scale_set(set.serial); }
  void wake(const Machine& machine);
  void retire(ScaleSet& set, const Machine& machine);
  void retire_pooled(ScaleSet& set);

  static void require_capacity(const ScaleSet* set, uint64_t capacity);
  const Machine& add_instance(ScaleSet& set, Zone& zone, Instance instance);
  void keep_pool_at_target(ScaleSet& set);

  bool lease_from(Books::LaneId id, uint64_t count, uint64_t lease_ms, const Throttle& throttle,
                  std::vector<Order>& orders);
  [[nodiscard]] const Machine& machine_of(OrderId id) const;
  void succeed(ScaleSet& set, const Machine& machine);
  void fail(ScaleSet& set, const Machine& machine, const std::string& reason);

  Books books_;
  uint64_t remember_ms_;
};

}  // namespace sluice::pools
