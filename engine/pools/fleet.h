// The rules of scale sets and their standby pools. A scale set is a group of machines in use, called instances. Its
// pool keeps spare machines ready to become instances. The fleet touches no machine itself: it issues orders, which a
// provisioner leases, carries out and reports on.
//
// It is a state machine with no clock of its own, so the server and the simulator can both run it.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/pools/fleet_state.h"
#include "engine/pools/limits.h"
#include "engine/pools/refusal.h"
#include "sluice/check.h"

namespace sluice::pools {

struct ZoneShares;

struct Claim {
  std::optional<std::string> zone = {};
  uint64_t lifetime_ms = 0;  // 0 keeps the instance until it is released
  std::string key = {};      // a second claim with this key gets the first one's instance
};

// A machine's serial, and the number of the order among that machine's orders.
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
  std::string details = {};  // if empty, the machine keeps its earlier details
  // The provisioner lost its lease and stopped part of the way. Such a result closes no order.
  bool interrupted = false;
};

// Decides the rate-limit checks that orders must pass before they are leased. With an empty function, none is limited.
using Throttle = std::function<void(std::span<const Check>, std::span<Answer>)>;

struct LeaseRequest {
  uint64_t max = 1;
  uint64_t max_deletes = UINT64_MAX;  // how many of the `max` orders may be deletes
  uint64_t lease_ms = kLeaseMs;
  std::function<bool(const ScaleSet&)> wanted = {};  // which scale sets to lease from; if empty, all
  uint64_t holder = 0;                               // tells this provisioner from others when it renews; 0 for none
  std::string_view holder_name = {};
  // How many probes to lease, on top of `max`. Empty if the provisioner does not know probes.
  std::optional<uint64_t> max_probes = {};
};

// One word for what Fleet::trouble_of has said: no_provisioner, throttled, no_probes, overdue, full or failed.
[[nodiscard]] std::string_view kind_of_trouble(std::string_view trouble);

// Only one thread may use a fleet at a time. Every call acts at the time last given to `advance`. A call that throws a
// Refusal has changed nothing. Returned references stay valid until the next call that changes something.
class Fleet {
 public:
  struct Options {
    Prices prices = {};
    bool note_changes = false;  // record what changes, so that take_changes can return it
    uint64_t remember_ms = kRememberMs;
    FleetLimits limits = {};
    bool is_watched = true;  // keep events and the ages of open orders, which a simulation has no use for
    TimeZones time_zones = nullptr;
  };

  Fleet(const Options& options, Records records)
      : state_(std::move(records), options.prices, options.note_changes, options.is_watched, options.time_zones),
        remember_ms_(options.remember_ms),
        limits_(options.limits) {}

  // Ends the leases, delays, pauses and lifetimes that are due. Time never goes back: an earlier `now_ms` is ignored.
  void advance(uint64_t now_ms);
  [[nodiscard]] uint64_t next_due_ms() const;  // UINT64_MAX if no timer is set
  // Schedules and dynamic sizing go by the Unix time, which is the fleet's time plus `offset_ms`, or plus 0 until this
  // is called. Call it before advancing to `now_ms`. The first call also says that nobody has watched the fleet since
  // it was saved, so that the time between is not learned as one without demand.
  void set_calendar(uint64_t now_ms, int64_t offset_ms);
  void set_prices(const Prices& prices) { state_.set_prices(prices); }
  [[nodiscard]] const FleetState& fleet_state() const { return state_; }
  [[nodiscard]] Records take_changes() { return state_.take_changes(); }

  void register_subscription(std::string_view subscription);

  // Why the scale set's pool is not healthy, or an empty string if it is.
  [[nodiscard]] std::string trouble_of(const ScaleSet& set) const;
  // Records which pools have become degraded or have recovered. Call it often; it does its work about once a second.
  void review_health();
  // A lease does this itself unless it has `wanted`, which does not say whom it would serve.
  void note_poll(const ScaleSet& set, bool offers_probes) {
    state_.note_poll(&editable(set), offers_probes, state_.now_ms());
  }
  // For a fleet whose provisioner is simulated, or polls another node.
  void assume_polled() { state_.note_poll(nullptr, true, UINT64_MAX / 2); }
  void record(const ScaleSet& set, std::string_view kind, std::string text) {
    state_.record(editable(set), kind, std::move(text));
  }

  // Each of these throws a Refusal if nothing has that name. `pool` returns the scale set that the pool serves.
  [[nodiscard]] const ScaleSet& scale_set(const ResourceId& id) const;
  [[nodiscard]] const ScaleSet& pool(const ResourceId& pool_id) const;
  [[nodiscard]] static const Machine& instance(const ScaleSet& set, std::string_view name_or_id);
  [[nodiscard]] const Machine& pooled_machine(const ScaleSet& set, std::string_view name) const;
  [[nodiscard]] static const Machine* find_instance(const ScaleSet& set, std::string_view name_or_id);  // or null

  // These create the resource or change it. If no capacity is given, the number of instances stays as it is.
  const ScaleSet& put_scale_set(ScaleSetSpec spec, std::optional<uint64_t> capacity);
  const ScaleSet& put_pool(PoolSpec spec, const ResourceId& scale_set_id);
  void delete_scale_set(const ScaleSet& set);
  void delete_pool(const ScaleSet& set);

  void scale(const ScaleSet& set, uint64_t capacity);
  const Machine& claim(const ScaleSet& set, const Claim& claim);
  void delete_instance(const ScaleSet& set, std::string_view name_or_id);
  // As scale-in does, returns it to a pool that reuses instances and has room, or else deletes it. True if it returned.
  bool release_instance(const ScaleSet& set, std::string_view name_or_id);
  // Keeps scale-in from an instance, as a claim does, or lets it take the instance again.
  void protect(const ScaleSet& set, const Machine& instance, bool is_protected);
  void report_dead(const ScaleSet& set, std::string_view machine_name);

  // Leases waiting orders. Those that bring up an instance come first, and otherwise the scale sets take turns.
  [[nodiscard]] std::vector<Order> lease(const LeaseRequest& request, const Throttle& throttle);
  // Throws a Refusal if the order has a result, or if a `holder` is given and another has leased the order since.
  void renew(OrderId id, uint64_t holder = 0);
  // Takes an order's result. Returns false if an earlier result had already closed the order, or if it is
  // `interrupted`. Either may lead to further orders, which undo what a provisioner did after it lost its lease.
  bool report(OrderId id, const OrderResult& result);

 private:
  ScaleSet& editable(const ScaleSet& set) { return state_.scale_set(set.serial); }
  void run_timers(const Machine& machine);
  // Takes a machine out of use. It gets a delete order, unless it was never ordered and so does not exist.
  void retire(ScaleSet& set, const Machine& machine);
  void retire_pooled(ScaleSet& set);

  static void require_capacity(const ScaleSet* set, uint64_t capacity);
  void require_room_for_machines(uint64_t held, uint64_t wanted) const;
  void require_room_for_document(const std::string& held, const std::string& wanted) const;
  const Machine& add_instance(ScaleSet& set, const Zone& zone, Instance instance);
  // Gives the instance the `ready` machine, or if that is null a new one in the zone.
  const Machine& give_machine(ScaleSet& set, const std::string& zone, const Machine* ready, Instance instance);
  void keep_pool_at_target(ScaleSet& set);
  void keep_zones_at_shares(ScaleSet& set, const ZoneShares& shares);
  // Returns false, and pauses the pool, if the fleet has no room for the machine.
  bool add_pooled(ScaleSet& set, const Zone& zone, Purpose purpose);
  void end_pauses(ScaleSet& set);

  // In fleet_zones.cpp.
  void note_zone_failure(ScaleSet& set, const std::string& zone, Action action, const std::string& failure);
  void forget_zone_failures(ScaleSet& set, const std::function<bool(const std::string&, uint64_t retry_at_ms)>& which);
  void keep_uneven_pool_at_target(ScaleSet& set);
  void count_toward_target(ScaleSet& set, const Machine& machine);
  void fill_where_possible(ScaleSet& set, const ZoneShares& shares);
  void even_out(ScaleSet& set, const ZoneShares& shares);

  // In fleet_rollouts.cpp.
  void start_rollout(ScaleSet& set);
  void give_up_rollouts(ScaleSet& set);
  void stop_rollout(ScaleSet& set, const Machine& failed, const std::string& failure);
  void resume_rollout_if_canary_is_ready(ScaleSet& set);
  void retire_old_machines(ScaleSet& set);
  void add_canary_if_due(ScaleSet& set, const ZoneShares& shares);
  void complete_rollout_if_done(ScaleSet& set, bool new_model_is_in_use);

  // In fleet_mixed_states.cpp.
  void pin_states(ScaleSet& set);
  void start_stopped_machines(ScaleSet& set);
  void restore_mix(ScaleSet& set);

  // In fleet_reuse.cpp. Returns true if the instance's machine went back to the pool.
  bool reuse_or_retire(ScaleSet& set, const Machine& machine);

  // These three move the target, and leave it to the caller to keep the pool at it.
  void restart_target(ScaleSet& set);  // after the pool's settings have changed
  void review_target(ScaleSet& set);
  void follow_scale_outs(ScaleSet& set);

  // Appends up to `count` orders from one queue. Returns false if the throttle refused any of them.
  bool lease_from(FleetState::OrderQueueId id, uint64_t count, const LeaseRequest& request, const Throttle& throttle,
                  std::vector<Order>& orders);
  [[nodiscard]] const Machine& machine_of(OrderId id) const;
  void reconcile(ScaleSet& set, const Machine& machine, OrderId id, const OrderResult& result);
  [[nodiscard]] bool has_room_for_details(uint64_t more_bytes) const;
  void succeed(ScaleSet& set, const Machine& machine);
  void fail(ScaleSet& set, const Machine& machine, const std::string& reason);
  // What a failed order is put down to.
  enum class Blame : uint8_t { nothing, zone, model, pool };
  Blame lay_blame(ScaleSet& set, const Machine& machine, const std::string& failure);
  void replace_machine_of(ScaleSet& set, Instance instance, const Machine& failed, Action action, Blame blame);
  void retire_unordered(ScaleSet& set, const ByReadiness& machines);

  void open_lease(Machine& machine, const LeaseRequest& request) const;
  void lease_probes(const LeaseRequest& request, std::vector<Order>& orders);
  void close_probe(ScaleSet& set, const Machine& machine, const OrderResult& result);
  void move_off_dead_machine(ScaleSet& set, const Machine& dead);
  void retire_aged(ScaleSet& set);
  void apply_health_settings(ScaleSet& set, const HealthSpec& earlier);

  [[nodiscard]] std::string refill_trouble_of(const ScaleSet& set) const;
  void note_throttling(OrderQueue& queue, bool was_refused) const;
  void note_work_on(ScaleSet& set, const Machine& machine);  // a provisioner that is too busy to poll is still alive
  void review_health(const ScaleSet& set);

  FleetState state_;
  uint64_t remember_ms_;
  FleetLimits limits_;
  bool has_calendar_ = false;
  uint64_t review_at_ms_ = 0;
};

}  // namespace sluice::pools
