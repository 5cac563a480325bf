#include "io/stats/offender_sketch.h"

#include <map>

#include "tables/name_digest.h"

namespace sluice {

void OffenderSketch::count(const Check& check, const Task& task, const RouteTable& routes) {
  const bool is_named_by_route = (check.secret_levels & kNamedByRoute) != 0;
  for (const bool is_resource : {false, true}) {
    const uint64_t key = is_resource ? task.resource_key : task.subscription_key;
    Counter* const counter = key != 0 ? count_in(is_resource ? resources_ : subscriptions_, key) : nullptr;
    if (counter == nullptr || (counter->count > 1 && (counter->is_named_by_route || !is_named_by_route))) continue;
    counter->is_named_by_route = is_named_by_route;
    const uint8_t secret_levels =
        check.secret_levels | (is_named_by_route || task.policy == nullptr ? 0 : routes.secret_levels_of(*task.policy));
    // A credential is never stored, so that no page can show it.
    const auto keep = [&](auto& kept, std::string_view name, uint8_t level) {
      kept.assign((secret_levels & level) != 0 ? CredentialDigest(name).text() : name);
    };
    counter->policy.assign(task.policy != nullptr        ? task.policy->name
                           : is_counting(task.operation) ? check.policy
                                                         : "");
    keep(counter->subscription, check.subscription, kSubscriptionLevel);
    if (is_resource) keep(counter->resource, check.resource, kResourceLevel);
  }
}

OffenderSketch::Counter* OffenderSketch::count_in(Counters& counters, uint64_t key) {
  const std::span<Counter> set = std::span(counters).subspan((key >> 1) % kSetCount * kWays, kWays);
  Counter* lightest = &set[0];
  for (Counter& counter : set) {
    if (counter.key == key) {
      ++counter.count;
      ++counter.weight;
      return &counter;
    }
    if (counter.weight < lightest->weight) lightest = &counter;
  }
  if (lightest->weight > 0) {
    for (Counter& counter : set) --counter.weight;
    return nullptr;
  }
  lightest->key = key;
  lightest->count = lightest->weight = 1;
  return lightest;
}

void OffenderSketch::fade() {
  for (Counters* list : {&subscriptions_, &resources_}) {
    for (Counter& counter : *list) counter.weight -= counter.weight / 2;
  }
}

std::vector<Offender> OffenderSketch::top_of(std::span<const OffenderSketch> sketches, Counters OffenderSketch::*list) {
  std::map<uint64_t, Offender> by_key;
  for (const OffenderSketch& sketch : sketches) {
    for (const Counter& counter : sketch.*list) {
      if (counter.key == 0) continue;
      Offender& sum = by_key[counter.key];
      if (sum.throttled == 0 || counter.is_named_by_route) {
        sum = {counter.policy.text(), counter.subscription.text(), counter.resource.text(), sum.throttled};
      }
      sum.throttled += counter.count;
    }
  }
  std::multimap<uint64_t, Offender, std::greater<>> by_count;
  for (const auto& [key, offender] : by_key) by_count.emplace(offender.throttled, offender);
  std::vector<Offender> top;
  for (auto at = by_count.begin(); at != by_count.end() && top.size() < kListed; ++at) top.push_back(at->second);
  return top;
}

void OffenderSketch::report(std::span<const OffenderSketch> sketches, Statistics& statistics,
                            std::string_view throttle_name) {
  statistics.top_subscriptions = top_of(sketches, &OffenderSketch::subscriptions_);
  statistics.top_resources = top_of(sketches, &OffenderSketch::resources_);
  for (Offender& offender : statistics.top_subscriptions) {
    if (offender.policy.empty()) offender.policy = throttle_name;
  }
}

}  // namespace sluice
