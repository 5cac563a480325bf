// Decides in this process. The program owns the clock, so a minute can pass at once.
#include <sluice/limiter.h>

#include <iostream>

int main() {
  const sluice::Policy search = {.name = "search",
                                 .resource = sluice::Limit{.refill = 1, .capacity = 2},
                                 .subscription = sluice::Limit{.refill = 500, .capacity = 1500}};
  sluice::Limiter limiter({.policies = {search}}, /*bucket_count=*/100'000);

  const sluice::Check check = {.policy = "search", .subscription = "acme", .resource = "products"};
  for (const uint64_t second : {0, 10, 20, 60}) {
    const sluice::Answer answer = limiter.decide(check, second * 1'000'000'000);
    std::cout << "at " << second << " s: " << name_of(answer.verdict) << ", " << answer.resource.remaining
              << " left, wait " << answer.retry_after_ms << " ms\n";
  }
}
