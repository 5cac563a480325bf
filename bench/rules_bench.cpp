// What groups, quotas, holds and tenants cost in the engine. Each is to be compared with `lone`, the plain check.
#include <benchmark/benchmark.h>

#include <functional>

#include "bench/requests.h"
#include "sluice/limiter.h"

namespace sluice {
namespace {

enum class Workload : uint8_t { lone, group, tenant_group, quota, hold, tenants };

// Every policy has both levels, ignores case and never runs dry.
PolicySet policies_for(Workload workload) {
  Policy policy{.resource = kRoomy, .subscription = kRoomy, .ignore_case = true};
  if (workload == Workload::quota) {
    policy.window = Window::month;
    policy.resource = policy.subscription = Limit{.quota = 8'000'000'000};
  } else if (workload == Workload::hold) {
    policy.hold_ms = 60'000;
    policy.resource = policy.subscription = Limit{.concurrent = 1'000};
  }
  PolicySet set;
  for (const std::string_view name : kPolicyNames) set.policies.emplace_back(policy).name = name;
  if (workload == Workload::tenants) {
    set.plans = {{"pro", {{set.policies[0].name, {}, Limit{kRoomy.refill + 1, kRoomy.capacity + 1}}}}};
  }
  return set;
}

// A limiter that is as full as it promises to get. Holds take more entries, so they have fewer names.
struct Fixture {
  Fixture(Workload chosen, uint64_t bucket_count)
      : shape{chosen == Workload::group || chosen == Workload::tenant_group, chosen == Workload::tenant_group},
        key_count(shape.key_count_for(chosen == Workload::hold ? bucket_count / 2 : bucket_count)),
        requests(key_count),
        limiter(policies_for(chosen), bucket_count),
        workload(chosen) {
    // A tenant for every ten buckets, which takes in all the subscriptions that are checked.
    for (uint64_t index = 0; workload == Workload::tenants && index < bucket_count / 10; ++index) {
      limiter.set_tenant(Request(index * kResourcesPerSubscription).subscription_name(), {.plan = "pro"}, 0);
    }
    shape.for_each_filling_batch(key_count, [&](std::span<const Request> batch) {
      // A hold costs more the more its subscription has lately had at once, and these batches name few subscriptions.
      const size_t step = workload == Workload::hold ? 1 : batch.size();
      for (size_t at = 0; at < batch.size(); at += step) decide(batch.subspan(at, step));
    });
  }

  // Returns how many were admitted. Holds are released again, and count only if that works.
  size_t decide(std::span<const Request> batch) {
    const uint64_t now_ns = steady_ns();
    const std::span<Answer> its_answers = std::span(answers).first(batch.size());
    for (size_t at = 0; at < batch.size(); ++at) shape.write(batch, at, checks[at]);
    for (size_t at = 0; workload == Workload::hold && at < batch.size(); ++at)
      checks[at].operation = Operation::acquire;
    limiter.decide(std::span(checks).first(batch.size()), its_answers, now_ns);
    if (workload == Workload::hold) {
      for (size_t at = 0; at < batch.size(); ++at) {
        releases[at].operation = Operation::release;
        releases[at].hold_id = answers[at].hold.id;
      }
      limiter.decide(std::span(releases).first(batch.size()), its_answers, now_ns);
    }
    return std::count_if(its_answers.begin(), its_answers.end(), std::mem_fn(&Answer::admitted));
  }

  Shape shape;
  uint64_t key_count;
  Requests requests;
  Limiter limiter;
  Workload workload;
  std::array<Check, kBatchSize> checks;
  std::array<Check, kBatchSize> releases;
  std::array<Answer, kBatchSize> answers;
};

// An item is a check, a whole group, or a hold from its start to its end.
void run(benchmark::State& state, Workload workload) {
  Fixture& fixture = kept<Fixture>(workload, uint64_t(state.range(0)));
  const Shape shape = fixture.shape;
  uint64_t admitted_count = 0;
  while (state.KeepRunningBatch(shape.items_per_batch())) {
    admitted_count += fixture.decide(fixture.requests.next_batch().first(shape.checks_per_batch()));
  }
  state.SetItemsProcessed(state.iterations());
  if (admitted_count != state.iterations() * shape.checks_per_item()) state.SkipWithError("a check was refused");
}

void small_and_large(benchmark::internal::Benchmark* suite) { suite->Arg(10'000)->Arg(10'000'000); }

BENCHMARK_CAPTURE(run, lone, Workload::lone)->Name("lone")->Apply(small_and_large);
BENCHMARK_CAPTURE(run, group, Workload::group)->Name("group")->Apply(small_and_large);
BENCHMARK_CAPTURE(run, tenant_group, Workload::tenant_group)->Name("tenant_group")->Apply(small_and_large);
BENCHMARK_CAPTURE(run, quota, Workload::quota)->Name("quota")->Apply(small_and_large);
BENCHMARK_CAPTURE(run, hold, Workload::hold)->Name("hold")->Apply(small_and_large);
BENCHMARK_CAPTURE(run, tenants, Workload::tenants)->Name("tenants")->Apply(small_and_large);

}  // namespace
}  // namespace sluice
