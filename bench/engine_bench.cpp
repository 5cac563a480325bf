// The table and the shard in one process, beside the floor that no correct engine can beat.
#include <benchmark/benchmark.h>
#include <sched.h>

#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <random>
#include <vector>

#include "sluice/limiter.h"
#include "tables/bucket_table.h"
#include "tables/hash.h"
#include "tables/table_memory.h"

namespace sluice {
namespace {

constexpr size_t kBatchSize = 256;
constexpr uint64_t kResourcesPerSubscription = 100;
constexpr size_t kMostRequests = 8 << 20;

// The floor and the engine read the same requests: a GUID's length, and a resource group with a name.
struct Request {
  explicit Request(uint64_t key) {
    write_digits(subscription, key / kResourcesPerSubscription);
    write_digits(resource, key);
    std::string_view("rg-1/vm-").copy(resource.data(), resource.size());
  }
  static void write_digits(std::span<char> field, uint64_t number) {
    std::fill(field.begin(), field.end(), '0');
    for (auto digit = field.rbegin(); number > 0; number /= 10) *digit++ += static_cast<char>(number % 10);
  }
  [[nodiscard]] std::string_view subscription_name() const { return {subscription.data(), subscription.size()}; }
  [[nodiscard]] std::string_view resource_name() const { return {resource.data(), resource.size()}; }

  std::array<char, 36> subscription;
  std::array<char, 28> resource;
};

// Uniformly random requests, handed out a batch at a time and round again.
class Requests {
 public:
  explicit Requests(uint64_t key_count) {
    std::mt19937_64 random(key_count);
    const size_t count = std::min<size_t>(kMostRequests, key_count * 4 / kBatchSize * kBatchSize);
    requests_.reserve(count);
    while (requests_.size() < count) requests_.emplace_back(random() % key_count);
  }
  std::span<const Request> next_batch() {
    next_ = (next_ + kBatchSize) % requests_.size();
    return {&requests_[next_], kBatchSize};
  }

 private:
  std::vector<Request> requests_;
  size_t next_ = 0;
};

// Filling takes far longer than a run, so each size is set up once.
template <class Fixture, class... Arguments>
Fixture& kept(Arguments... arguments) {
  static std::mutex mutex;
  static std::map<std::tuple<Arguments...>, Fixture> fixtures;
  const std::lock_guard lock(mutex);
  return fixtures.try_emplace({arguments...}, arguments...).first->second;
}

// Hash both names, and touch two random lines of a table of the same size. No probing, no policy, no refill.
struct Floor {
  explicit Floor(uint64_t key_count) : requests(key_count), memory(BucketTable::bytes_for(key_count)) {
    std::fill(memory.bytes().begin(), memory.bytes().end(), std::byte{1});
  }
  Requests requests;
  TableMemory memory;
};

[[gnu::flatten]] void memory_floor(benchmark::State& state) {
  constexpr size_t kPrefetched = 32;
  Floor& fixture = kept<Floor, uint64_t>(state.range(0));
  auto* const lines = reinterpret_cast<Line*>(fixture.memory.bytes().data());
  const size_t line_count = fixture.memory.bytes().size() / sizeof(Line);
  const auto word_at = [&](uint64_t hash) { return lines[(__uint128_t{hash} * line_count) >> 64].keys.data(); };
  while (state.KeepRunningBatch(kBatchSize)) {
    for (std::span<const Request> rest = fixture.requests.next_batch(); !rest.empty();
         rest = rest.subspan(kPrefetched)) {
      std::array<std::array<uint64_t*, 2>, kPrefetched> words;
      for (size_t at = 0; at < kPrefetched; ++at) {
        const uint64_t parent = hash_bytes(rest[at].subscription_name(), 7);
        words[at] = {word_at(parent), word_at(hash_bytes(rest[at].resource_name(), parent))};
        for (const uint64_t* word : words[at]) __builtin_prefetch(word, 1);
      }
      for (const auto& [subscription, resource] : words) {
        if (*subscription != 0 && *resource != 0) --*subscription, --*resource;
      }
    }
  }
  state.SetItemsProcessed(state.iterations());
}

// A limiter that is as full as it promises to get. Like Azure's, its policy ignores case; unlike them, it never runs
// dry.
struct FilledLimiter {
  FilledLimiter(uint64_t bucket_count, uint64_t override_count, int /*owner*/)
      : key_count(bucket_count * kResourcesPerSubscription / (kResourcesPerSubscription + 1)),
        requests(key_count),
        limiter(policies_with(override_count), bucket_count) {
    checks.fill({.policy = "bench"});
    std::vector<Request> batch;
    for (uint64_t key = 0; key < key_count; batch.clear()) {
      while (key < key_count && batch.size() < kBatchSize) batch.emplace_back(key++);
      decide(batch);
    }
  }

  static PolicySet policies_with(uint64_t override_count) {
    constexpr Limit kRoomy{.refill = 500'000'000, .capacity = 500'000'000};
    Policy policy{.name = "bench", .resource = kRoomy, .subscription = kRoomy, .ignore_case = true};
    Override plan{.subscription = Limit{kRoomy.refill + 1, kRoomy.capacity + 1}};
    for (uint64_t index = 0; index < override_count; ++index) {
      plan.subscriptions.emplace_back(Request(index * kResourcesPerSubscription).subscription_name());
    }
    if (override_count > 0) policy.overrides.push_back(std::move(plan));
    return {.policies = {std::move(policy)}};
  }

  void decide(std::span<const Request> batch) {
    for (size_t at = 0; at < batch.size(); ++at) {
      checks[at].subscription = batch[at].subscription_name();
      checks[at].resource = batch[at].resource_name();
    }
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    limiter.decide(std::span(checks).first(batch.size()), std::span(answers).first(batch.size()), now.count());
  }

  uint64_t key_count;
  Requests requests;
  Limiter limiter;
  std::array<Check, kBatchSize> checks;
  std::array<Answer, kBatchSize> answers;
};

void run_decisions(benchmark::State& state, uint64_t bucket_count, uint64_t override_count) {
  FilledLimiter& fixture = kept<FilledLimiter>(bucket_count, override_count, state.thread_index());
  size_t admitted_count = 0;
  while (state.KeepRunningBatch(kBatchSize)) {
    fixture.decide(fixture.requests.next_batch());
    for (const Answer& answer : fixture.answers) admitted_count += answer.admitted();
  }
  state.SetItemsProcessed(state.iterations());
  if (admitted_count != static_cast<size_t>(state.iterations())) state.SkipWithError("a check was refused");
}

void decide(benchmark::State& state) { run_decisions(state, state.range(0), 0); }

// With 100,000 overrides, every subscription has one.
void decide_overrides(benchmark::State& state) { run_decisions(state, 10'000'000, state.range(0)); }

// A shard of 5 million buckets for each thread, on a core of its own.
void decide_threads(benchmark::State& state) {
  cpu_set_t before;
  cpu_set_t one;
  sched_getaffinity(0, sizeof before, &before);
  CPU_ZERO(&one);
  CPU_SET(state.thread_index(), &one);
  sched_setaffinity(0, sizeof one, &one);
  run_decisions(state, 5'000'000, 0);
  sched_setaffinity(0, sizeof before, &before);
}

// The table alone, 80% full, with keys that are already hashed.
struct FilledTable {
  explicit FilledTable(uint64_t count)
      : memory(BucketTable::bytes_for(count)), table(BucketTable::create(memory.bytes(), count)) {
    for (uint64_t index = 0; index < count; ++index) {
      table.insert(key_of(index), 0, BucketTable::kDeepSearchLines, [](Slot) { return true; });
    }
  }
  static uint64_t key_of(uint64_t index) { return XXH3_64bits(&index, sizeof index) | 1; }

  TableMemory memory;
  BucketTable table;
};

void table_find(benchmark::State& state) {
  const uint64_t count = state.range(0);
  const BucketTable& table = kept<FilledTable>(count).table;
  uint64_t index = 0;
  std::array<Probe, BucketTable::kMaxProbes> probes;
  while (state.KeepRunningBatch(probes.size())) {
    for (Probe& probe : probes) {
      probe.key = FilledTable::key_of(index);
      if (++index == count) index = 0;
    }
    table.locate(probes);
    for (const Probe& probe : probes) ++*BucketTable::state_of(probe);
  }
  state.SetItemsProcessed(state.iterations());
}

void refill_pass(benchmark::State& state) {
  FilledLimiter& fixture = kept<FilledLimiter>(uint64_t(state.range(0)), uint64_t{0}, 0);
  while (state.KeepRunningBatch(state.range(0))) fixture.limiter.sweep(0);
  state.SetItemsProcessed(state.iterations());
}

void all_sizes(benchmark::internal::Benchmark* suite) { suite->RangeMultiplier(10)->Range(10'000, 100'000'000); }

BENCHMARK(memory_floor)->Name("floor")->Apply(all_sizes);
BENCHMARK(decide)->Apply(all_sizes);
BENCHMARK(decide_overrides)->Arg(0)->Arg(100'000);
BENCHMARK(decide_threads)->Arg(1)->Threads(1)->UseRealTime();
BENCHMARK(decide_threads)->Arg(2)->Threads(2)->UseRealTime();
BENCHMARK(table_find)->Apply(all_sizes);
BENCHMARK(refill_pass)->Arg(10'000)->Arg(10'000'000);

}  // namespace
}  // namespace sluice
