// Seeded histories against a fleet with a real ledger, and a cloud that remembers which machines exist.
#include <random>

#include "engine/pools/mixed_states.h"
#include "engine/pools/rollouts.h"
#include "io/pools/ledger.h"
#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

class History {
 public:
  explicit History(uint64_t seed) : random_(seed) {
    reopen();
    fleet_->advance(1);
    fleet_->register_subscription(kSetId.subscription);
    edit_scale_set();
    edit_pool();
    save();
  }

  void step() {
    try {
      act();
    } catch (const Refusal& refusal) {
      EXPECT_THAT(refusal.code, testing::AnyOf(testing::StrEq("CapacityBelowClaims"), testing::StrEq("ClaimEnded"),
                                               testing::StrEq("TooManyModels")));
    }
    check();
  }

  void settle_and_check() {
    dry_zone_ = bad_model_ = "none";
    let_pool_rest();
    drain();
    EXPECT_EQ(set().ready_count(), set().target());
    check_settled_pool();
    std::map<uint64_t, Power> expected;
    for (const Machine* machine : set().pooled_machines()) expected[machine->serial] = set().wanted_power(*machine);
    for (const auto& entry : set().instances) expected[entry.second->serial] = Power::running;
    EXPECT_EQ(cloud_, expected);

    fleet_->delete_scale_set(set());
    drain();
    EXPECT_THAT(cloud_, testing::IsEmpty());
    pass(kRememberMs);
    save();
    EXPECT_THAT(ledger_->read().machines, testing::IsEmpty());
    EXPECT_THAT(ledger_->read().definitions, testing::IsEmpty());
    EXPECT_THAT(ledger_->read().events, testing::IsEmpty());
  }

 private:
  uint64_t below(uint64_t bound) { return random_() % bound; }
  [[nodiscard]] const ScaleSet& set() const { return fleet_->scale_set(kSetId); }
  void pass(uint64_t duration_ms) { fleet_->advance(fleet_->fleet_state().now_ms() + duration_ms); }

  void act() {
    if (below(60) == 0) dry_zone_ = std::to_string(below(5));
    if (below(60) == 0) bad_model_ = std::to_string(below(8));
    if (below(15) == 0) step_calendar();
    const uint64_t dice = below(100);
    if (dice < 20) return lease(1 + below(6));
    if (dice < 58) return finish_one(below(8) != 0);
    if (dice < 66) return pass(below(40'000));
    if (dice < 72) return fleet_->scale(set(), below(12));
    if (dice < 80) return claim();
    if (dice < 84) return release();
    if (dice < 86) return report_dead();
    if (dice < 89) return edit_pool();
    if (dice < 91) return edit_scale_set();
    if (dice < 92) return below(3) == 0 ? replace_scale_set() : fleet_->delete_pool(set());
    if (dice < 96) return repeat_a_result();
    crash();
  }

  void edit_scale_set() {
    const std::vector<std::string> zones[] = {{}, {"1", "2"}, {"1", "2", "3"}, {"3"}};
    const ScaleSetSpec spec{.id = kSetId,
                            .zones = zones[below(4)],
                            .scale_in = static_cast<ScaleInRule>(below(3)),
                            .hibernation = true,
                            .model = std::to_string(below(4))};
    fleet_->put_scale_set(spec, std::nullopt);
  }

  void edit_pool() {
    const uint64_t max = below(12);
    PoolSpec pool{kPoolId, "", max, below(max + 1), below(2) * 10'000, static_cast<Power>(below(3))};
    pool.max_unavailable_is_percent = below(2) == 0;
    pool.max_unavailable = below(4) * (pool.max_unavailable_is_percent ? 25 : 1);
    const std::array<uint64_t, 3> mixes[] = {{}, {}, {20, 80, 0}, {30, 30, 40}, {0, 50, 50}};
    pool.state_percents = mixes[below(5)];
    pool.reuse_on_scale_in = below(2) == 0;
    pool.health = {
        .probe_every_ms = below(2) * 20'000, .probe_on_claim = below(2) == 0, .max_age_ms = below(2) * 100'000};
    pool.dynamic = below(3) == 0;
    for (uint64_t count = below(2) * below(4); count > 0; --count) {
      const auto start_minute = static_cast<uint32_t>(below(120));
      const auto end_minute = static_cast<uint32_t>(start_minute + 1 + below(60));
      pool.schedules +=
          text_of(Schedule{.start_minute = start_minute, .end_minute = end_minute, .keep = below(max + 1)}) + '\n';
    }
    fleet_->put_pool(pool, kSetId);
  }

  // A history lasts minutes, so this is what takes it into and out of windows, and from one hour to another.
  void step_calendar() {
    fleet_->set_calendar(fleet_->fleet_state().now_ms(), static_cast<int64_t>(below(10'000'000)));
    pass(0);
  }

  // With any of these settings, some machine may always be on its way.
  void let_pool_rest() {
    if (!set().has_pool) return;
    PoolSpec pool = set().pool;
    pool.health.max_age_ms = 0;
    pool.dynamic = false;
    pool.schedules.clear();
    fleet_->put_pool(pool, kSetId);
  }

  void replace_scale_set() {
    fleet_->delete_scale_set(set());
    edit_scale_set();
  }

  void claim() {
    const std::string key = below(2) == 0 ? "" : std::to_string(below(20));
    const bool is_repeat = set().claims.contains(key);
    Claim wish{.lifetime_ms = below(2) * 90'000, .key = key};
    if (!set().spec.zones.empty() && below(4) == 0) wish.zone = set().spec.zones[below(set().spec.zones.size())];
    const Machine& machine = fleet_->claim(set(), wish);
    if (is_repeat) return;
    EXPECT_FALSE(instance_of_.contains(stay_of(machine))) << "machine " << machine.serial << " is handed out twice";
    if (!machine.instance.warm) return;
    // A machine of a mixed pool may be handed out while its start is under way.
    if (!set().pool.is_mixed()) {
      EXPECT_EQ(cloud_.at(machine.serial), set().pool.power);
    } else if (set().state_of(machine) == State::running) {
      EXPECT_EQ(cloud_.at(machine.serial), Power::running);
    }
    EXPECT_EQ(model_of_.at(machine.serial), set().has_rollouts() ? model_for(set(), machine) : set().spec.model);
  }

  static const std::string& model_for(const ScaleSet& of, const Machine& machine) {
    const EarlierModel* const earlier = earlier_model_of(of, machine);
    return earlier == nullptr ? of.spec.model : earlier->model;
  }

  // A machine is handed out once for each time that it has come into the pool.
  using Stay = std::pair<uint64_t, uint64_t>;
  static Stay stay_of(const Machine& machine) { return {machine.serial, machine.reuse_count}; }

  void check_settled_pool() {
    std::array<uint64_t, 3> by_power = {};
    for (const Machine* machine : set().pooled_machines()) {
      ++by_power.at(static_cast<size_t>(machine->power));
      EXPECT_EQ(model_of_.at(machine->serial), set().spec.model);
    }
    if (set().pool.is_mixed()) {
      EXPECT_EQ(by_power, state_shares(set().pool, set().target()));
    }
    EXPECT_EQ(set().extra_count, 0);
    EXPECT_THAT(set().activity.failing_zones.names, testing::IsEmpty());
    for (const Zone& zone : set().zones) {
      if (!zone.offered) continue;
      EXPECT_GE(zone.pooled.size(), set().target() / std::max<size_t>(set().spec.zones.size(), 1));
    }
  }

  void release() {
    if (set().instances.empty()) return;
    const uint64_t serial = std::next(set().instances.begin(), below(set().instances.size()))->first;
    if (below(3) == 0) return fleet_->delete_instance(set(), set().machine_name(serial));
    const bool may_reuse = set().has_pool && set().pool.reuse_on_scale_in;
    EXPECT_TRUE(!fleet_->release_instance(set(), set().machine_name(serial)) || may_reuse);
  }

  void report_dead() {
    const std::vector<const Machine*> pooled = set().pooled_machines();
    if (!pooled.empty()) fleet_->report_dead(set(), set().machine_name(pooled[below(pooled.size())]->serial));
  }

  // If a lease runs out, the order is leased again and is then in `in_flight_` twice, as if two provisioners had it.
  void lease(uint64_t max) {
    LeaseRequest request{.max = max};
    if (max == UINT64_MAX || below(2) == 0) request.max_probes = max;
    for (const Order& order : fleet_->lease(request, {})) {
      EXPECT_TRUE(order.action() != Action::probe || request.max_probes);
      in_flight_.push_back({order.id(), order.action()});
      if (order.action() != Action::create) continue;
      // An order that is offered again may find that the first provisioner has made the machine.
      if (order.machine->last_reoffered_order == order.id().number) continue;
      model_of_[order.id().machine] = model_for(*order.scale_set, *order.machine);
    }
  }

  void finish_one(bool ok) {
    if (in_flight_.empty()) return;
    std::swap(in_flight_[below(in_flight_.size())], in_flight_.back());
    const Leased order = in_flight_.back();
    in_flight_.pop_back();
    const uint64_t serial = order.id.machine;
    if (order.action == Action::create) {
      const Machine* const machine = fleet_->fleet_state().machine(serial);
      ok = ok && model_of_.at(serial) != bad_model_ && (machine == nullptr || machine->zone != dry_zone_);
    }
    const bool first = fleet_->report(order.id, {.ok = ok});
    reported_.emplace_back(order.id, ok);
    if (order.action == Action::probe) {
      if (first && !ok) found_dead_.insert(serial);
    } else if (order.action == Action::create) {
      // A late create makes the machine again, and a failed create may leave a partly built machine behind.
      if (ok || first) cloud_[serial] = Power::running;
    } else if (ok && order.action == Action::remove) {
      cloud_.erase(serial);
    } else if (ok && (first || cloud_.contains(serial))) {
      cloud_.at(serial) = static_cast<Power>(static_cast<int>(order.action) - static_cast<int>(Action::start));
    }
  }

  void repeat_a_result() {
    if (reported_.empty()) return;
    const auto [id, ok] = reported_[below(reported_.size())];
    if (fleet_->fleet_state().machine(id.machine) != nullptr) {
      EXPECT_FALSE(fleet_->report(id, {.ok = ok}));
    }
  }

  void save() { ledger_->write(fleet_->take_changes()); }

  void reopen() {
    ledger_.emplace(folder_.ledger());
    fleet_.emplace(Fleet::Options{.note_changes = true}, ledger_->read());
  }

  // Everything that the fleet holds, and what it derives from that.
  [[nodiscard]] auto snapshot() const {
    std::vector<Machine> machines;
    for (uint64_t serial = 1; serial < 2000; ++serial) {
      if (const Machine* machine = fleet_->fleet_state().machine(serial)) machines.push_back(*machine);
    }
    return std::tuple(machines, Definition(set()), set().activity, set().ready_count(), set().pooled_count(),
                      set().claimed_count, set().claims.size(), set().extra_count, set().old_count,
                      set().old_ready_count, set().cost_per_hour({}), fleet_->next_due_ms());
  }

  void crash() {
    save();
    const auto acknowledged = snapshot();
    fleet_->claim(set(), {});  // never acknowledged, so it is lost
    reopen();
    EXPECT_TRUE(snapshot() == acknowledged);
  }

  void check() {
    for (const uint64_t serial : found_dead_) {
      const Machine* machine = fleet_->fleet_state().machine(serial);
      EXPECT_TRUE(machine == nullptr || machine->role >= Role::retired) << "dead machine " << serial << " is in use";
    }
    for (const auto& [name, machine] : set().instances) {
      EXPECT_EQ(instance_of_.emplace(stay_of(*machine), machine->instance.id).first->second, machine->instance.id);
      EXPECT_EQ(id_named_.emplace(name, machine->instance.id).first->second, machine->instance.id);
    }
    for (const Machine* machine : set().pooled_machines()) EXPECT_FALSE(instance_of_.contains(stay_of(*machine)));
    for (const auto& [serial, power] : cloud_) {
      const Machine* machine = fleet_->fleet_state().machine(serial);
      EXPECT_TRUE(machine != nullptr && machine->role != Role::deleted) << "machine " << serial << " is lost";
    }
    EXPECT_LE(set().pooled_count(), set().target());
    if (set().activity.paused_until_ms == 0) {
      EXPECT_EQ(set().pooled_count(), set().target());
    }
  }

  // Long enough for every pause, delay and lifetime to end, and for what follows from them.
  void drain() {
    for (int round = 0; round < 32; ++round) {
      pass(kRetryMs);
      for (lease(UINT64_MAX); !in_flight_.empty(); lease(UINT64_MAX)) finish_one(true);
    }
  }

  std::mt19937_64 random_;
  TemporaryFolder folder_;
  std::optional<Ledger> ledger_;
  std::optional<Fleet> fleet_;
  std::vector<Leased> in_flight_;
  std::vector<std::pair<OrderId, bool>> reported_;
  std::map<uint64_t, Power> cloud_;
  std::set<uint64_t> found_dead_;
  std::map<uint64_t, std::string> model_of_;
  std::map<Stay, uint64_t> instance_of_;
  std::map<uint64_t, uint64_t> id_named_;
  std::string dry_zone_ = "none";
  std::string bad_model_ = "none";
};

TEST(PoolHistories, HandOutNoMachineTwiceLoseNoneAndSettleOnTheTarget) {
  const char* wanted = std::getenv("SLUICE_POOL_HISTORIES");
  for (uint64_t seed = 1; seed <= (wanted == nullptr ? 25 : std::stoull(wanted)) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    History history(seed);
    for (int step = 0; step < 400 && !HasFailure(); ++step) history.step();
    history.settle_and_check();
  }
}

}  // namespace
}  // namespace sluice::pools
