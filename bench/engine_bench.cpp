// The table and the shard in one process, beside the floor that no correct engine can beat.
#include <arpa/inet.h>
#include <benchmark/benchmark.h>

#include <array>
#include <cstring>
#include <optional>
#include <vector>

#include "bench/requests.h"
#include "sluice/limiter.h"
#include "tables/buckets/bucket_table.h"
#include "tables/buckets/table_memory.h"
#include "tables/hash.h"

namespace sluice {
namespace {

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
      : key_count(Shape{}.key_count_for(bucket_count)),
        requests(key_count),
        limiter(policies_with(override_count), bucket_count) {
    checks.fill({.policy = "bench"});
    Shape{}.for_each_filling_batch(key_count, [&](std::span<const Request> batch) { decide(batch); });
  }

  static PolicySet policies_with(uint64_t override_count) {
    Policy policy{.name = "bench", .resource = kRoomy, .subscription = kRoomy, .ignore_case = true};
    Override larger{.subscription = Limit{kRoomy.refill + 1, kRoomy.capacity + 1}};
    for (uint64_t index = 0; index < override_count; ++index) {
      larger.subscriptions.emplace_back(Request(index * kResourcesPerSubscription).subscription_name());
    }
    if (override_count > 0) policy.overrides.push_back(std::move(larger));
    return {.policies = {std::move(policy)}};
  }

  void decide(std::span<const Request> batch) {
    for (size_t at = 0; at < batch.size(); ++at) {
      checks[at].subscription = batch[at].subscription_name();
      checks[at].resource = batch[at].resource_name();
    }
    limiter.decide(std::span(checks).first(batch.size()), std::span(answers).first(batch.size()), steady_ns());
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
  const OnOneCore pinned(state.thread_index());
  run_decisions(state, 5'000'000, 0);
}

// IPv4 addresses in no order, none of them twice.
struct Addresses {
  explicit Addresses(uint64_t count) : texts(count) {
    for (uint64_t index = 0; index < count; ++index) {
      const uint32_t address = index * 2'654'435'761;  // an odd factor permutes them
      inet_ntop(AF_INET, &address, texts[index].bytes.data(), INET_ADDRSTRLEN);
      texts[index].size = std::strlen(texts[index].bytes.data());
    }
  }

  struct Text {
    std::array<char, INET_ADDRSTRLEN> bytes;
    uint8_t size;
  };
  std::vector<Text> texts;
};

// A limit by address, in a table that starts empty, and is as full as it promises to get once all have been checked.
struct AddressLimiter {
  explicit AddressLimiter(uint64_t count)
      : addresses(kept<Addresses>(count).texts),
        limiter({.policies = {{.name = "bench", .subscription = Limit{1'000'000, 1'000'000}}}}, count) {
    checks.fill({.policy = "bench"});
  }

  // Checks each address once, and returns whether all were admitted.
  bool admit_all() {
    size_t admitted_count = 0;
    for (size_t begin = 0; begin < addresses.size(); begin += kBatchSize) {
      const size_t count = std::min(kBatchSize, addresses.size() - begin);
      for (size_t at = 0; at < count; ++at) {
        checks[at].subscription = {addresses[begin + at].bytes.data(), addresses[begin + at].size};
      }
      limiter.decide(std::span(checks).first(count), std::span(answers).first(count), steady_ns());
      for (size_t at = 0; at < count; ++at) admitted_count += answers[at].admitted();
    }
    return admitted_count == addresses.size() && limiter.buckets_live() == addresses.size();
  }

  std::span<const Addresses::Text> addresses;
  Limiter limiter;
  std::array<Check, kBatchSize> checks;
  std::array<Answer, kBatchSize> answers;
};

void decide_addresses(benchmark::State& state, bool are_known) {
  std::optional<AddressLimiter> fixture;
  while (state.KeepRunningBatch(state.range(0))) {
    state.PauseTiming();
    fixture.emplace(state.range(0));
    if (are_known) fixture->admit_all();
    state.ResumeTiming();
    if (!fixture->admit_all()) return state.SkipWithError("a check was refused");
  }
  state.SetItemsProcessed(state.iterations());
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
    for (const Probe& probe : probes) ++*probe.state;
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
BENCHMARK_CAPTURE(decide_addresses, known, true)->Arg(10'000)->Arg(10'000'000);
BENCHMARK_CAPTURE(decide_addresses, new, false)->Arg(10'000)->Arg(10'000'000);
BENCHMARK(decide_overrides)->Arg(0)->Arg(100'000);
BENCHMARK(decide_threads)->Arg(1)->Threads(1)->UseRealTime();
BENCHMARK(decide_threads)->Arg(2)->Threads(2)->UseRealTime();
BENCHMARK(table_find)->Apply(all_sizes);
BENCHMARK(refill_pass)->Arg(10'000)->Arg(10'000'000);

}  // namespace
}  // namespace sluice
