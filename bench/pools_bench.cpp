// What a claim costs as the fleet grows, and how long a restart takes.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "engine/pools/simulated_provisioner.h"
#include "io/pools/ledger.h"
#include "io/pools/names.h"
#include "io/pools/pool_service.h"
#include "io/pools/routes.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kMachinesPerPool = 100;
constexpr uint64_t kClaimsPerRound = 50;
constexpr uint64_t kNowMs = 1'700'000'000'000;

ResourceId id_of(uint64_t index) { return {"subscription", "group", "pool-" + std::to_string(1000 + index)}; }

void fill(Fleet& fleet) { SimulatedProvisioner({}, R"({"address":"192.0.2.1"})").run_until(fleet, kNowMs); }

// Full pools over three zones, as the ledger would hold them.
Records full_pools(uint64_t pool_count) {
  Fleet fleet({.note_changes = true}, {});
  fleet.advance(kNowMs);
  fleet.register_subscription("subscription");
  for (uint64_t index = 0; index < pool_count; ++index) {
    fleet.put_scale_set({.id = id_of(index), .zones = {"1", "2", "3"}}, 0);
    fleet.put_pool({.id = id_of(index), .max_ready = kMachinesPerPool, .min_ready = kMachinesPerPool}, id_of(index));
  }
  fill(fleet);
  Records records = fleet.take_changes();
  records.machine_kind = MachineKind::real;
  return records;
}

struct StateFolder {
  explicit StateFolder(const Records& records) {
    std::filesystem::create_directory(path);
    Ledger(ledger_path).write(records);
  }
  ~StateFolder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / ("sluice-pools-bench-" + std::to_string(getpid()));
  std::string ledger_path = path + '/' + std::string(kLedgerFileName);
};

// Times a claim from request to answer, each on a pool picked at random. If the second argument is 1, the time includes
// the commit to the ledger. Between rounds the instances are released and the pools refilled, which is not timed.
void claim(benchmark::State& state) {
  const auto pool_count = static_cast<uint64_t>(state.range(0));
  const Records records = full_pools(pool_count);
  const StateFolder folder(state.range(1) != 0 ? records : Records{});
  Ledger ledger(folder.ledger_path);
  Fleet fleet({.note_changes = true, .remember_ms = 0}, records);
  const auto save = [&] {
    const Records changes = fleet.take_changes();
    if (state.range(1) != 0) ledger.write(changes);
  };
  save();  // the first write checks the whole ledger, which a server does when it starts
  const Throttle unpaced;
  std::mt19937_64 random(1);
  std::vector<ResourceId> claimed;
  for ([[maybe_unused]] auto iteration : state) {
    const ResourceId& id = claimed.emplace_back(id_of(random() % pool_count));
    const RouteResult reply = route({fleet, unpaced}, {"POST", id_text(id, kScaleSetType) + "/claim"});
    save();
    if (!reply.response || reply.response->body.find("warm") == std::string::npos) {
      return state.SkipWithError("a claim was not warm");
    }
    if (claimed.size() < kClaimsPerRound) continue;
    state.PauseTiming();
    for (const ResourceId& used : std::exchange(claimed, {})) {
      const ScaleSet& set = fleet.scale_set(used);
      fleet.delete_instance(set, set.machine_name(set.instances.begin()->first));
    }
    fill(fleet);
    save();
    state.ResumeTiming();
  }
}
BENCHMARK(claim)->ArgNames({"pools", "ledger"})->ArgsProduct({{1, 1000}, {0, 1}})->Unit(benchmark::kMicrosecond);

// Times a restart, from opening a ledger of 1,000 pools and 100,000 machines to the first answer.
void restart(benchmark::State& state) {
  const StateFolder folder(full_pools(1000));
  for ([[maybe_unused]] auto iteration : state) {
    PoolService service(
        {.state_dir = folder.path}, [](const std::function<void()>&) {}, nullptr);
    bool is_full = false;
    service.handle(
        {"GET", id_text(id_of(999), kPoolType) + "/runtimeViews/latest"},
        [&](const AdminResponse& response) { is_full = response.body.find(R"("ready":100,)") != std::string::npos; },
        kNowMs);
    if (!is_full) return state.SkipWithError("the pool was not read back");
  }
}
BENCHMARK(restart)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace sluice::pools
