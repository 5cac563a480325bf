#include "tools/replay/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/admission/group.h"
#include "tables/buckets/table_memory.h"
#include "tables/name_digest.h"
#include "tools/input/masked_url.h"
#include "tools/report/progress.h"

namespace sluice {
namespace {

using Outcome = ReplayedRequest::Outcome;
using Status = RouteMatch::Status;

PolicySet without_shadow_mode(PolicySet set) {
  for (Policy& policy : set.policies) policy.shadow = false;
  return set;
}

Balance unbounded_balance(ReplayedBucket& bucket, uint64_t now_ms) {
  if (bucket.policy->kind == PolicyKind::quota) {
    const uint64_t end_ms = window_end_s(bucket.policy->window, now_ms / 1000) * 1000;
    const uint64_t used = std::exchange(bucket.unbounded_anchor_ms, end_ms) == end_ms ? bucket.unbounded_spent : 0;
    Balance balance{};
    balance.spent = balance.owed = used;
    return balance;
  }
  const Balance balance = bucket.unbounded_spent == 0
                              ? Balance{}
                              : balance_of(*bucket.limits->timeline_at(bucket.level()),
                                           {now_ms - bucket.unbounded_anchor_ms, bucket.unbounded_spent});
  bucket.unbounded_anchor_ms = now_ms - balance.age_ms;
  return balance;
}

void charge_unbounded(ReplayedBucket& bucket, uint64_t now_ms, uint64_t cost) {
  const Balance balance = unbounded_balance(bucket, now_ms);
  bucket.unbounded_spent = balance.spent + cost;
  bucket.needed_capacity = std::max(bucket.needed_capacity, balance.owed + cost);
}

std::string method_and_path_of(const RequestToRoute& routed) {
  const std::string_view path = without_scheme_and_host(routed.url.substr(0, routed.url.find_first_of("?#")));
  return fmt::format("{} {}", masked_url(routed.method), path.empty() ? "/" : masked_url(path));
}

std::string fault_in(const RouteMatch& match) {
  if (match.status == Status::bad_header) {
    return fmt::format("the route needs the header {}; give the log one filled column of that name", match.bad_header);
  }
  if (match.status != Status::missing_key) return std::string(match.cause);
  return fmt::format("{}; a table can give a header, or the client, in a column of that name", match.cause);
}

// As an unsigned number, the -1 of a level that does not apply is the largest.
bool has_less_left(const Answer& left, const Answer& right) {
  const auto least_of = [](const Answer& answer) {
    return std::min<uint64_t>(answer.resource.remaining, answer.subscription.remaining);
  };
  return least_of(left) < least_of(right);
}

}  // namespace

Replay::Replay(const Configuration& configuration)
    : default_region_(configuration.limits.region),
      rules_(configuration, LimitHistory::with_random_seed(), 0),
      policies_(without_shadow_mode(configuration.limits), LimitHistory::with_random_seed(), 0) {
  for (const std::string& plan : policies_.plan_names()) plan_by_hash_[policies_.hash_plan(plan)] = &plan;
}

void Replay::set_tenant(std::string_view name, const TenantSettings& settings) {
  tenants_.set(policies_, name, settings);
  tenants_.free_replaced_memory();
}

void Replay::add(RequestToRoute routed, int64_t time_ns, std::string_view region, size_t line) {
  routed.has_region = !region.empty();
  const RouteMatch match = routed.method.empty() ? RouteMatch{} : rules_.routes.match(routed, *scratch_);
  ReplayedRequest& request = requests_.emplace_back(ReplayedRequest{.time_ns = time_ns});
  if (match.status == Status::unmatched) {
    request.outcome = Outcome::unmatched;
    if (!judged_any_ && !routed.method.empty()) ++unmatched_paths_[method_and_path_of(routed)];
  } else if (match.status == Status::free) {
    request.outcome = Outcome::free;
    request.verdict = Verdict::admitted;
    judged_any_ |= match.route != nullptr;
  } else if (const std::string error = add_checks(match, region, request); error.empty()) {
    request.outcome = Outcome::judged;
    judged_any_ = true;
  } else if (first_error_.empty()) {
    first_error_ = fmt::format("line {}: {}", line, error);
  }
}

// Adds the request's checks, and the buckets that are new. Returns an error message, which is empty on success.
std::string Replay::add_checks(const RouteMatch& match, std::string_view region, ReplayedRequest& request) {
  if (match.status != Status::matched) return fault_in(match);
  const size_t first = checks_.size();
  for (Check check : match.checks()) {
    if (!region.empty()) check.region = region;
    Task task{};
    TaskMaker(policies_).make(check, task);
    if (task.fault != Fault::none) return std::string(describe(task.fault));
    const uint32_t subscription = number_of_bucket(check, task, kNoBucket);
    checks_.push_back({subscription, task.resource_key != 0 ? number_of_bucket(check, task, subscription) : kNoBucket,
                       static_cast<uint32_t>(check.cost)});
  }
  request.first_check = first;
  request.check_count = checks_.size() - first;
  if (request.check_count > 1) {
    std::stable_partition(checks_.begin() + request.first_check, checks_.end(),
                          [&](const ReplayedCheck& check) { return !in_shadow(policy_of(check)); });
  }
  return {};
}

// Finds or adds the check's resource if `parent` is its subscription, and the subscription if that is kNoBucket.
uint32_t Replay::number_of_bucket(const Check& check, const Task& task, uint32_t parent) {
  const uint64_t key = parent == kNoBucket ? task.subscription_key : task.resource_key;
  const std::string_view name = parent == kNoBucket ? check.subscription : check.resource;
  const auto [found, is_new] = bucket_by_key_.try_emplace(key, buckets_.size());
  if (is_new) {
    const uint64_t plan_hash = tenants_.find(task.subscription_hash, task.policy->ignore_case).plan_hash();
    const SubscriptionLimits& limits = task.policy->limits_for(task.subscription_hash, plan_hash);
    const bool is_planned = &limits != &task.policy->limits_for(task.subscription_hash);
    buckets_.push_back({masked_if_url(name), parent,
                        number_of_region(check.region.empty() ? default_region_ : check.region), task.policy, &limits,
                        is_planned ? plan_by_hash_.at(plan_hash) : nullptr, key, task.subscription_hash});
  }
  // One route may take as a credential what another took as a plain name.
  ReplayedBucket& bucket = buckets_[found->second];
  if ((check.secret_levels & bucket.level()) != 0 && !std::exchange(bucket.is_secret, true)) {
    bucket.name = CredentialDigest(name).text();
  }
  return found->second;
}

uint32_t Replay::number_of_region(std::string_view name) {
  const auto [found, is_new] = region_by_hash_.try_emplace(policies_.hash_region(name), regions_.size());
  if (is_new) regions_.push_back(masked_if_url(name));
  return found->second;
}

Task Replay::task_for(const ReplayedCheck& check) const {
  const ReplayedBucket& subscription = buckets_[check.subscription];
  return {.subscription_key = subscription.key,
          .resource_key = check.resource == kNoBucket ? 0 : buckets_[check.resource].key,
          .cost = check.cost,
          .policy = subscription.policy,
          .subscription_hash = subscription.subscription_hash};
}

void Replay::decide() {
  if (judged_any_) unmatched_paths_.clear();
  std::vector<std::pair<int64_t, size_t>> order;  // equal times stay in file order
  for (size_t at = 0; at < requests_.size(); ++at) {
    if (requests_[at].outcome == Outcome::judged) order.emplace_back(requests_[at].time_ns, at);
  }
  std::sort(order.begin(), order.end());

  // With room for every bucket of the log, none is reclaimed early and nothing is overloaded. The shard's clock is the
  // log's Unix time, so it is the quotas' calendar too.
  const uint64_t bucket_count = buckets_.size() + 1024;
  TableMemory memory(BucketTable::bytes_for(bucket_count));
  Shard shard(BucketTable::create(memory.bytes(), bucket_count), policies_);
  shard.use_tenants(tenants_);
  Progress progress("Deciding", order.size());
  for (size_t done = 0; done < order.size(); ++done) {
    decide(requests_[order[done].second], shard);
    progress.update(done);
  }
}

// As in a server, the checks in shadow refuse none of the others, and are tried only if those pass.
void Replay::decide(ReplayedRequest& request, Shard& shard) {
  const std::span<ReplayedCheck> checks = std::span(checks_).subspan(request.first_check, request.check_count);
  const size_t enforced =
      std::ranges::count_if(checks, [&](const ReplayedCheck& check) { return !in_shadow(policy_of(check)); });
  std::array<Answer, kMaxGroupSize> room;
  const std::span<Answer> answers = room;
  GroupAnswer group = decide_together(checks.first(enforced), answers, request.time_ns, shard);
  size_t shown = group.deciding_check;
  if (group.admitted()) {
    group = decide_together(checks.subspan(enforced), answers.subspan(enforced), request.time_ns, shard);
    const std::span<Answer> candidates = answers.first(enforced > 0 ? enforced : checks.size());
    shown = std::ranges::min_element(candidates, has_less_left) - candidates.begin();
    if (!group.admitted()) shown = enforced + group.deciding_check;
  }
  request.verdict = group.verdict;
  request.retry_after_ms = group.retry_after_ms;
  request.shown_check = shown;
  request.subscription_left = answers[shown].subscription.remaining;
  request.resource_left = answers[shown].resource.remaining;
}

GroupAnswer Replay::decide_together(std::span<ReplayedCheck> checks, std::span<Answer> answers, int64_t time_ns,
                                    Shard& shard) {
  if (checks.empty()) return {};
  answers = answers.first(checks.size());
  std::array<Task, kMaxGroupSize> tasks;
  std::ranges::transform(checks, tasks.begin(), [&](const ReplayedCheck& check) { return task_for(check); });
  if (checks.size() > 1) tasks[0].group_size = checks.size();
  decide_with_groups(std::array{&shard}, std::span(tasks).first(checks.size()), answers, time_ns);
  for (size_t at = 0; at < checks.size(); ++at) record(checks[at], answers[at], time_ns);
  return group_answer(answers);
}

void Replay::record(ReplayedCheck& check, const Answer& answer, int64_t time_ns) {
  check.refused = !answer.admitted();
  const bool is_blocked = answer.verdict == Verdict::blocked;
  const auto record_level = [&](uint32_t number, int64_t left) {
    if (left < 0) return;
    ReplayedBucket& bucket = buckets_[number];
    ++bucket.requests;
    bucket.refused += (answer.refused_by & bucket.level()) != 0 ? 1 : 0;
    bucket.least_left = std::min(bucket.least_left, left);
    if (check.cost > 0 && !is_blocked) charge_unbounded(bucket, time_ns / kNsPerMs, check.cost);
  };
  record_level(check.subscription, answer.subscription.remaining);
  record_level(check.resource, answer.resource.remaining);
}

}  // namespace sluice
