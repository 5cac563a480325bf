// A bug of ours stops the process. The same contradiction in a ledger gets an error.
#include <random>

#include "io/pools/ledger_columns.h"
#include "io/pools/ledger_thread.h"
#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

// Machines 1 and 2 are claimed, 3 is an unclaimed instance, 4 is ready, 5 has a leased create, and the rest wait for
// one.
Records sound_records() {
  Rig rig({.max_ready = 4, .min_ready = 4});
  rig.settle().claim({.key = "first"});
  rig.claim({.lifetime_ms = 5000, .key = "second"});
  rig.scale(3);
  rig.lease(1);
  return rig.fleet.take_changes();
}

class PoolInvariantsDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  void edit(uint64_t serial, const std::function<void(Machine&)>& change) {
    state_.edit(state_.scale_set(1), *state_.machine(serial), change);
  }

  FleetState state_{sound_records(), {}, false};
};

TEST_F(PoolInvariantsDeathTest, AMachineIsHandedOutOnce) {
  EXPECT_DEATH(edit(1, [](Machine& machine) { machine.instance.id = 9; }), "is_handed_out_at_most_once");
  EXPECT_DEATH(edit(3, [](Machine& machine) { machine.role = Role::pooled; }), "is_handed_out_at_most_once");
}

TEST_F(PoolInvariantsDeathTest, AKeyClaimsOneMachine) {
  EXPECT_DEATH(edit(2, [](Machine& machine) { machine.instance.claim_key = "first"; }), "set_entry");
}

TEST_F(PoolInvariantsDeathTest, AnOrderKeepsItsActionAndALeaseNeedsAnOrder) {
  EXPECT_DEATH(edit(5, [](Machine& machine) { machine.open_order = Action::start; }), "has_orders_in_sequence");
  EXPECT_DEATH(edit(4, [](Machine& machine) { machine.lease_until_ms = 9; }), "contradiction_in");
}

TEST_F(PoolInvariantsDeathTest, AMachineThatMayExistIsNotForgotten) {
  EXPECT_DEATH(state_.forget(state_.scale_set(1), *state_.machine(5)), "Role::deleted");
}

TEST_F(PoolInvariantsDeathTest, CountsAgreeWithIndexes) {
  Rig rig({.max_ready = 2});
  ++const_cast<ScaleSet&>(rig.set()).claimed_count;
  EXPECT_DEATH(rig.claim(), "counts_agree");
}

// The folder is gone by the time this returns, so a process that then dies leaves nothing behind.
std::unique_ptr<Ledger> ledger_after(const Records& records) {
  const TemporaryFolder folder;
  auto ledger = std::make_unique<Ledger>(folder.ledger());
  ledger->write(records);
  return ledger;
}

TEST_F(PoolInvariantsDeathTest, TheLedgersCountersNeverGoBack) {
  EXPECT_DEATH(ledger_after({.counters = {5, 5, 5}})->write({.counters = {4, 5, 5}}), "now_ms");
  EXPECT_DEATH(ledger_after({.counters = {5, 5, 5}})->write({.counters = {5, 5, 4}}), "last_machine");
}

TEST_F(PoolInvariantsDeathTest, TheLedgerThreadTakesOneBatchAtATime) {
  const auto start_twice = [] {
    LedgerThread thread(ledger_after({}), [] {});
    thread.start({});
    thread.start({});
  };
  EXPECT_DEATH(start_twice(), "!writing_");
}

TEST(DamagedRecords, AreRefusedByCause) {
  const std::pair<void (*)(Records&), const char*> faults[] = {
      {[](Records& all) { all.machines[0].role = Role::pooled; }, "machine 1 is both pooled and an instance"},
      {[](Records& all) { all.machines[1].instance.claim_key = "first"; }, "machine 2 has the claim's key of another"},
      {[](Records& all) { all.machines[1].instance.id = 1; }, "machine 2 has the id of another instance"},
      {[](Records& all) { all.machines[3].lease_until_ms = 9; }, "machine 4 has a lease but no open order"},
      {[](Records& all) { all.definitions[0].deleted = true; }, "scale set 1 is deleted but has a pool"},
      {[](Records& all) { all.definitions[0].pool.max_ready = kMaxPoolSize + 1; },
       "scale set 1 has a pool that is too large"},
      {[](Records& all) { all.definitions[0].pool.min_ready = INT64_MAX; },
       "scale set 1 has a pool whose minimum is above its maximum"},
  };
  for (const auto& fault : faults) {
    Records records = sound_records();
    fault.first(records);
    EXPECT_THAT([&] { Fleet({}, records); }, testing::ThrowsMessage<std::runtime_error>(testing::StrEq(fault.second)));
  }
}

// Gives one of the record's columns another value that the ledger would read without complaint.
template <class Record>
void damage_a_column(Record& record, std::mt19937_64& random) {
  uint64_t column_count = 0;
  Table<Record>::columns(record, [&](const char*, auto&) { ++column_count; });
  uint64_t columns_to_skip = random() % column_count;
  Table<Record>::columns(record, [&]<class Value>(const char*, Value& value) {
    if (columns_to_skip-- != 0) return;
    if constexpr (std::is_same_v<Value, std::string>) {
      value = std::array{"", "first", "other"}[random() % 3];
    } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      value = static_cast<Value>(random() % (std::min<uint64_t>(greatest(value), 8) + 1));
    }
  });
}

// Claims, scales and carries out orders, some of which fail, and then deletes the scale set and its machines.
void use_up(Fleet& fleet, const ResourceId& id, std::mt19937_64& random) {
  for (int round = 0; round < 12; ++round) {
    std::ignore = refusal_of([&] {
      const ScaleSet& set = fleet.scale_set(id);
      if (round == 6) return fleet.delete_scale_set(set);
      fleet.claim(set, {.key = round == 0 ? "other" : ""});
      fleet.put_scale_set({.id = id, .scale_in = static_cast<ScaleInRule>(random() % 3)},
                          set.claimed_count + random() % 3);
      fleet.put_pool({.id = kPoolId, .max_ready = 9}, id);
    });
    std::vector<OrderId> orders;
    for (const Order& order : fleet.lease({.max = UINT64_MAX}, {})) orders.push_back(order.id());
    for (const OrderId order : orders) fleet.report(order, {.ok = round >= 6 || random() % 4 != 0});
    fleet.advance(fleet.fleet_state().now_ms() + kLeaseMs);
  }
}

TEST(DamagedRecords, NeverReachAnAssertion) {
  const char* wanted = std::getenv("SLUICE_POOL_DAMAGES");
  const Records sound = sound_records();
  uint64_t used_count = 0;
  uint64_t refused_count = 0;
  for (uint64_t seed = 1; seed <= (wanted == nullptr ? 2000 : std::stoull(wanted)); ++seed) {
    std::mt19937_64 random(seed);
    Records records = sound;
    if (random() % 8 == 0) damage_a_column(records.counters, random);
    if (random() % 4 == 0) damage_a_column(records.definitions[0], random);
    if (random() % 4 == 0) damage_a_column(records.activities[0], random);
    Machine& machine = records.machines[random() % records.machines.size()];
    for (uint64_t times = 1 + random() % 3; times > 0; --times) damage_a_column(machine, random);
    std::optional<Fleet> fleet;
    try {
      fleet.emplace(Fleet::Options{}, records);
    } catch (const std::runtime_error&) {
      ++refused_count;
      continue;
    }
    use_up(*fleet, records.definitions[0].spec.id, random);
    ++used_count;
  }
  EXPECT_GT(used_count, 0);
  EXPECT_GT(refused_count, 0);
}

}  // namespace
}  // namespace sluice::pools
