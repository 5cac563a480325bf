#include "tools/replay/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/admission/shard.h"
#include "tables/buckets/table_memory.h"
#include "tools/report/progress.h"

namespace sluice {
namespace {

// Turns shadow mode off, and returns which policies had it on. A policy in shadow mode charges its buckets like any
// other, so the counts stay the same, and the engine now reports what the policy would have refused.
std::vector<bool> turn_off_shadow_mode(std::vector<Policy>& policies) {
  std::vector<bool> shadows(policies.size());
  for (size_t at = 0; at < policies.size(); ++at) shadows[at] = std::exchange(policies[at].shadow, false);
  return shadows;
}

void charge_unbounded(ReplayedBucket& bucket, uint64_t now_ms, uint64_t cost) {
  const Balance balance =
      bucket.unbounded_spent == 0
          ? Balance{}
          : balance_of(*bucket.version, {now_ms - bucket.unbounded_anchor_ms, bucket.unbounded_spent});
  bucket.unbounded_anchor_ms = now_ms - balance.age_ms;
  bucket.unbounded_spent = balance.spent + cost;
  bucket.needed_capacity = std::max(bucket.needed_capacity, balance.owed + cost);
}

std::string method_and_path_of(const LoggedRequest& logged) {
  const std::string_view path = without_scheme_and_host(logged.url.substr(0, logged.url.find_first_of("?#")));
  return fmt::format("{} {}", logged.method, path.empty() ? "/" : path);
}

}  // namespace

Replay::Replay(Configuration configuration)
    : default_region_(configuration.limits.region),
      shadows_(turn_off_shadow_mode(configuration.limits.policies)),
      rules_(std::move(configuration), LimitHistory::with_random_seed(), 0) {}

void Replay::add(const LoggedRequest& logged, const TableReader* row) {
  headers_.resize(row != nullptr ? row->column_names().size() : 0);
  for (size_t at = 0; at < headers_.size(); ++at) headers_[at] = {row->column_names()[at], (*row)[at]};
  const RouteMatch match =
      logged.method.empty() ? RouteMatch{} : rules_.routes.match(logged.method, logged.url, headers_, *scratch_);

  ReplayedRequest& request = requests_.emplace_back(
      ReplayedRequest{.time_ns = logged.time_ns, .unmatched = match.status == RouteMatch::Status::unmatched});
  if (request.unmatched) {
    if (!judged_any() && !logged.method.empty()) ++unmatched_paths_[method_and_path_of(logged)];
    return;
  }
  const std::string error = find_buckets(match, logged.region, request);
  if (!error.empty() && first_error_.empty()) first_error_ = fmt::format("line {}: {}", logged.line, error);
}

// Sets the request's buckets, adding those that are new. Returns an error message, which is empty on success.
std::string Replay::find_buckets(const RouteMatch& match, std::string_view region, ReplayedRequest& request) {
  if (match.status == RouteMatch::Status::url_too_long) return "the path is longer than 8,192 bytes";
  if (match.status == RouteMatch::Status::name_too_long) return std::string(describe(Fault::name_too_long));
  if (match.status == RouteMatch::Status::bad_header) {
    return fmt::format("the route needs the header {}; give the log one filled column of that name", match.bad_header);
  }
  Check check = match.check;
  check.region = region;
  Task task{};
  TaskMaker(rules_.policies).make(check, task);
  if (task.fault != Fault::none) return std::string(describe(task.fault));

  const auto number_of = [&](uint64_t key, std::string_view name, uint32_t parent, const LimitVersion* version) {
    const auto [found, is_new] = bucket_by_key_.try_emplace(key, buckets_.size());
    if (is_new) {
      buckets_.push_back({std::string(name), parent, number_of_region(region.empty() ? default_region_ : region),
                          task.policy, version, key, task.subscription_hash});
    }
    return found->second;
  };
  const SubscriptionLimits& limits = task.policy->limits_for(task.subscription_hash);
  request.cost = check.cost;
  request.subscription = number_of(task.subscription_key, check.subscription, kNoBucket, limits.subscription);
  if (task.resource_key != 0) {
    request.resource = number_of(task.resource_key, check.resource, request.subscription, limits.resource);
  }
  return {};
}

uint32_t Replay::number_of_region(std::string_view name) {
  const auto [found, is_new] = region_by_hash_.try_emplace(rules_.policies.hash_region(name), regions_.size());
  if (is_new) regions_.emplace_back(name);
  return found->second;
}

Task Replay::task_for(const ReplayedRequest& request) const {
  const ReplayedBucket& subscription = buckets_[request.subscription];
  return {.subscription_key = subscription.key,
          .resource_key = request.resource == kNoBucket ? 0 : buckets_[request.resource].key,
          .cost = request.cost,
          .policy = subscription.policy,
          .subscription_hash = subscription.subscription_hash};
}

void Replay::decide() {
  if (judged_any()) unmatched_paths_.clear();
  std::vector<std::pair<int64_t, size_t>> order;  // equal times stay in file order
  for (size_t at = 0; at < requests_.size(); ++at) {
    if (requests_[at].subscription != kNoBucket) order.emplace_back(requests_[at].time_ns, at);
  }
  std::sort(order.begin(), order.end());

  // With room for every bucket of the log, none is reclaimed early and nothing is overloaded.
  const uint64_t bucket_count = buckets_.size() + 1024;
  TableMemory memory(BucketTable::bytes_for(bucket_count));
  Shard shard(BucketTable::create(memory.bytes(), bucket_count), rules_.policies);
  Progress progress("Deciding", order.size());
  for (size_t done = 0; done < order.size(); ++done) {
    ReplayedRequest& request = requests_[order[done].second];
    const Task task = task_for(request);
    Answer answer;
    shard.decide({&task, 1}, {&answer, 1}, request.time_ns);
    record(request, answer);
    progress.update(done);
  }
}

void Replay::record(ReplayedRequest& request, const Answer& answer) {
  request.verdict = answer.verdict;
  request.retry_after_ms = answer.retry_after_ms;
  request.subscription_left = answer.subscription.remaining;
  request.resource_left = answer.resource.remaining;
  const auto record_level = [&](uint32_t number, uint8_t level, int64_t left) {
    if (left < 0) return;
    ReplayedBucket& bucket = buckets_[number];
    ++bucket.requests;
    bucket.refused += (answer.refused_by & level) != 0 ? 1 : 0;
    bucket.least_left = std::min(bucket.least_left, left);
    if (request.cost > 0) charge_unbounded(bucket, request.time_ns / kNsPerMs, request.cost);
  };
  record_level(request.subscription, kSubscriptionLevel, request.subscription_left);
  record_level(request.resource, kResourceLevel, request.resource_left);
}

}  // namespace sluice
