#include "engine/pool_sizing/simulator.h"

#include <algorithm>
#include <random>
#include <unordered_set>

#include "engine/pool_sizing/wait_meter.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kNever = UINT64_MAX;
constexpr size_t kStepsPerProgress = 256;
// An instance that still waits when the demand ends is followed for so long, beyond the time of its orders.
constexpr uint64_t kLongestOverrunMs = 86'400'000;

// One run of the simulation. Its times are Unix times.
class Simulation {
 public:
  Simulation(const PoolSpec& pool, const Conditions& conditions, uint64_t instances,
             std::vector<TimelinePoint>* timeline)
      : conditions_(conditions),
        incidents_(conditions.incidents),
        start_ms_(conditions.start_unix_ms),
        fleet_(
            {.prices = conditions.prices, .remember_ms = 0, .is_watched = false, .time_zones = conditions.time_zones},
            {}),
        set_(start_full(pool, instances)),
        provisioner_(conditions.durations, {}),
        timeline_(timeline) {
    provisioner_.finish_orders_with([this](OrderId id) { finish(id); });
    if (incidents_.model_change) model_change_ms_ = start_ms_ + incidents_.model_change->at_ms;
    if (incidents_.death_every_ms != 0) death_ms_ = start_ms_ + incidents_.death_every_ms;
  }

  void scale_at(uint64_t time_ms, uint64_t instances) {
    if (!meter_ && time_ms >= conditions_.judged_from_ms) start_judging();
    run_until(start_ms_ + time_ms);
    fleet_.scale(set_, instances);
    if (meter_) meter_->look();
    carry_out_until(now_ms());
  }

  Outcome finish_run() {
    if (!meter_) start_judging();
    const Usage usage = set_.usage_at(now_ms(), conditions_.prices);
    const uint64_t cold = set_.activity.cold - unjudged_.cold;
    const uint64_t added = set_.activity.warm + set_.activity.cold - unjudged_.warm - unjudged_.cold;
    Outcome outcome{.shape = {set_.pool.max_ready, set_.pool.min_ready, set_.pool.power},
                    .warm = added - std::min(added, cold),
                    .cold = cold,
                    .idle_machine_hours = usage.machine_hours - unjudged_.usage.machine_hours,
                    .cost = usage.cost - unjudged_.usage.cost,
                    .effects = effects_};
    timeline_ = nullptr;
    const Durations& durations = conditions_.durations;
    const uint64_t last_ms =
        now_ms() + durations.create_ms + durations.start_ms + durations.resume_ms + kLongestOverrunMs;
    while (meter_->is_timing() && now_ms() < last_ms) carry_out_until(std::min(next_due_ms(), last_ms));
    meter_->give_up();
    set_waits(outcome, meter_->waits());
    outcome.effects.dead_handed_out = meter_->dead_handed_out();
    return outcome;
  }

 private:
  [[nodiscard]] uint64_t now_ms() const { return fleet_.fleet_state().now_ms(); }
  [[nodiscard]] uint64_t next_due_ms() const { return std::min(provisioner_.next_due_ms(), fleet_.next_due_ms()); }

  const ScaleSet& start_full(PoolSpec pool, uint64_t instances) {
    const ResourceId id{"simulated", "simulated", "simulated"};
    pool.id = id;
    pool.location.clear();
    fleet_.set_calendar(start_ms_, 0);
    fleet_.advance(start_ms_);
    fleet_.register_subscription(id.subscription);
    fleet_.put_scale_set({.id = id, .zones = conditions_.zones, .hibernation = true, .model = "first"}, instances);
    PoolSpec undelayed = pool;
    undelayed.delay_ms = 0;
    fleet_.put_pool(std::move(undelayed), id);
    SimulatedProvisioner({}, {}).run_until(fleet_, start_ms_);
    return fleet_.put_pool(std::move(pool), id);
  }

  void start_judging() {
    run_until(start_ms_ + conditions_.judged_from_ms);
    unjudged_ = set_.activity;
    unjudged_.usage = set_.usage_at(now_ms(), conditions_.prices);
    effects_.failed_orders = 0;
    meter_.emplace(fleet_.fleet_state(), set_, dead_);
  }

  void run_until(uint64_t until_ms) {
    for (uint64_t due_ms = 0; (due_ms = std::min({next_due_ms(), model_change_ms_, death_ms_})) <= until_ms;) {
      carry_out_until(due_ms);
      if (due_ms != model_change_ms_ && due_ms != death_ms_) continue;
      due_ms == model_change_ms_ ? change_model() : kill_a_machine();
      carry_out_until(due_ms);
    }
    fleet_.advance(until_ms);
  }

  void carry_out_until(uint64_t until_ms) {
    provisioner_.run_until(fleet_, until_ms);
    if (meter_) meter_->look();
    if (is_rolling_) watch_rollout();
    if (timeline_ == nullptr) return;
    timeline_->push_back({until_ms - start_ms_, set_.instances.size(), set_.ready_count(), set_.activity.cold});
  }

  void finish(OrderId id) {
    // A probe does not hold up a machine's other orders, so by now it may be void, and the machine forgotten.
    const Machine* const found = fleet_.fleet_state().machine(id.machine);
    if (found == nullptr || found->order_count != id.number || found->open_order == Action::none) return;
    const Machine& machine = *found;
    const uint64_t instance_id = machine.instance.id;
    const char* const failure = failure_of(machine);
    if (machine.open_order == Action::remove) dead_.erase(id.machine);
    if (failure != nullptr) ++effects_.failed_orders;
    fleet_.report(id, failure == nullptr ? OrderResult{} : OrderResult{.ok = false, .reason = failure});
    if (meter_) meter_->order_ended(id.machine, instance_id);
  }

  // Null if the machine's open order succeeds.
  [[nodiscard]] const char* failure_of(const Machine& machine) const {
    const Action action = machine.open_order;
    if (action == Action::remove) return nullptr;
    if (dead_.contains(machine.serial)) return "the machine is dead";
    if (action == Action::create && machine.model_version == bad_version_) return "the model is bad";
    const auto is_hit = [&, time_ms = now_ms() - start_ms_](const ZoneOutage& outage) {
      return outage.zone == machine.zone && time_ms >= outage.from_ms && time_ms < outage.until_ms;
    };
    const bool needs_capacity = action == Action::create || action == Action::start;
    return needs_capacity && std::any_of(incidents_.outages.begin(), incidents_.outages.end(), is_hit)
               ? "the zone has no capacity"
               : nullptr;
  }

  void change_model() {
    const std::optional<uint64_t> taken_back_ms = incidents_.model_change->taken_back_ms;
    ScaleSetSpec spec = set_.spec;
    is_rolling_ = spec.model == "first";
    spec.model = is_rolling_ ? "second" : "first";
    if (is_rolling_) effects_.least_ready_in_rollout = set_.ready_count();
    fleet_.put_scale_set(std::move(spec), std::nullopt);
    const bool is_bad = is_rolling_ && taken_back_ms;
    if (is_bad) bad_version_ = set_.models.version;
    model_change_ms_ = is_bad ? start_ms_ + *taken_back_ms : kNever;
  }

  void watch_rollout() {
    effects_.least_ready_in_rollout = std::min(effects_.least_ready_in_rollout, set_.ready_count());
    if (bad_version_ != kNever || set_.activity.rollout.is_under_way()) return;
    // Without --max-unavailable the old machines go at once, and the fleet keeps no rollout.
    if (set_.pool.max_unavailable == 0 && set_.ready_count() < set_.target()) return;
    effects_.rollout_ms = now_ms() - start_ms_ - incidents_.model_change->at_ms;
    is_rolling_ = false;
  }

  void kill_a_machine() {
    death_ms_ += incidents_.death_every_ms;
    std::vector<const Machine*> living = set_.pooled_machines();
    std::erase_if(living, [this](const Machine* machine) {
      return set_.readiness_of(*machine) != Readiness::ready || dead_.contains(machine->serial);
    });
    if (!living.empty()) dead_.insert(living[random_() % living.size()]->serial);
  }

  const Conditions& conditions_;
  const Incidents& incidents_;
  uint64_t start_ms_;
  Fleet fleet_;
  const ScaleSet& set_;
  SimulatedProvisioner provisioner_;
  std::vector<TimelinePoint>* timeline_;
  std::optional<WaitMeter> meter_;  // from when the pool is judged
  ScaleSetActivity unjudged_;       // as it was then

  uint64_t model_change_ms_ = kNever;
  uint64_t bad_version_ = kNever;
  bool is_rolling_ = false;
  uint64_t death_ms_ = kNever;
  std::mt19937_64 random_{1};  // NOLINT(cert-msc51-cpp): a simulation must repeat
  std::unordered_set<uint64_t> dead_;
  IncidentEffects effects_;
};

}  // namespace

PoolSpec with_shape(PoolSpec pool, const PoolShape& shape) {
  pool.max_ready = shape.max_ready;
  pool.min_ready = shape.min_ready;
  pool.power = shape.power;
  return pool;
}

uint64_t scale_outs_in(std::span<const DemandStep> demand) {
  uint64_t count = 0;
  for (size_t at = 1; at < demand.size(); ++at) {
    count += demand[at].instances - std::min(demand[at].instances, demand[at - 1].instances);
  }
  return count;
}

Outcome simulate(std::span<const DemandStep> demand, const PoolShape& shape, const Conditions& conditions,
                 std::vector<TimelinePoint>* timeline) {
  return simulate_pool(demand, with_shape(conditions.settings, shape), conditions, timeline);
}

Outcome simulate_pool(std::span<const DemandStep> demand, const PoolSpec& pool, const Conditions& conditions,
                      std::vector<TimelinePoint>* timeline, const OnProgress& on_progress) {
  Simulation simulation(pool, conditions, demand.front().instances, timeline);
  for (size_t at = 0; at < demand.size(); ++at) {
    if (on_progress && at % kStepsPerProgress == 0) {
      on_progress(static_cast<double>(at) / static_cast<double>(demand.size()));
    }
    simulation.scale_at(demand[at].time_ms, demand[at].instances);
  }
  return simulation.finish_run();
}

}  // namespace sluice::pools
