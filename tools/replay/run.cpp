#include "tools/replay/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/admission/group.h"
#include "tables/azure/resource_manager.h"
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

std::string fault_in(const RouteMatch& match) {
  if (match.status == Status::bad_header) {
    return fmt::format(
        "the route needs the header {}; give the log one filled column of that name, or name one with --column",
        match.bad_header);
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

// What became of one request. Only its first `count` checks were tried.
struct Replay::Decision {
  size_t count = 0;
  std::array<Answer, kMaxGroupSize + 1> answers;
  std::array<bool, kMaxGroupSize + 1> passed;  // the check, and those that were decided together with it
  GroupAnswer group;                           // its deciding check is the one to show
};

Replay::Replay(const Configuration& configuration, bool has_arm_limits)
    : default_region_(configuration.limits.region),
      has_arm_limits_(has_arm_limits),
      rules_(configuration, LimitHistory::with_random_seed(), 0),
      policies_(without_shadow_mode(configuration.limits), LimitHistory::with_random_seed(), 0) {
  for (const std::string& plan : policies_.plan_names()) plan_by_hash_[policies_.hash_plan(plan)] = &plan;
}

void Replay::set_tenant(std::string_view name, const TenantSettings& settings) {
  tenants_.set(policies_, name, settings);
  tenants_.free_replaced_memory();
}

RouteMatch Replay::add(RequestToRoute routed, const LoggedRequest& logged) {
  routed.has_region = !logged.region.empty();
  const RouteMatch match = routed.method.empty() ? RouteMatch{} : rules_.routes.match(routed, *scratch_);
  const bool has_path =
      match.status == Status::matched || (match.status == Status::unmatched && !routed.method.empty());
  const std::optional<Check> front =
      has_arm_limits_ && has_path ? arm_check(routed.method, scratch_->path, logged.principal) : std::nullopt;
  if (!logged.time.is_settled()) unsettled_times_.emplace_back(requests_.size(), logged.time);
  ReplayedRequest& request = requests_.emplace_back(ReplayedRequest{.time_ns = logged.time.ns()});
  if (match.status == Status::unmatched && !front) {
    request.outcome = Outcome::unmatched;
  } else if (match.status == Status::free) {
    request.outcome = Outcome::free;
    request.verdict = Verdict::admitted;
    judged_any_ |= match.route != nullptr;
  } else if (const std::string error = add_checks(front, match, logged.region, request); error.empty()) {
    request.outcome = Outcome::judged;
    judged_any_ = true;
  } else if (first_error_.cause.empty()) {
    first_error_ = {error, std::string(logged.file_name), logged.line};
  }
  return match;
}

// Adds the request's checks, and the buckets that are new. Returns an error message, which is empty on success.
std::string Replay::add_checks(const std::optional<Check>& front, const RouteMatch& match, std::string_view region,
                               ReplayedRequest& request) {
  if (match.status != Status::matched && !front) return fault_in(match);
  const size_t first = checks_.size();
  if (front) {
    if (const Fault fault = add_check(*front); fault != Fault::none) return std::string(describe(fault));
    checks_.back().is_in_front = true;
  }
  const size_t first_of_route = checks_.size();
  for (Check check : match.status == Status::matched ? match.checks() : std::span<const Check>()) {
    if (!region.empty()) check.region = region;
    if (const Fault fault = add_check(check); fault != Fault::none) return std::string(describe(fault));
  }
  request.first_check = first;
  request.check_count = checks_.size() - first;
  if (checks_.size() - first_of_route > 1) {
    std::stable_partition(checks_.begin() + first_of_route, checks_.end(),
                          [&](const ReplayedCheck& check) { return !in_shadow(policy_of(check)); });
  }
  return {};
}

Fault Replay::add_check(const Check& check) {
  Task task{};
  TaskMaker(policies_).make(check, task);
  if (task.fault != Fault::none) return task.fault;
  const uint32_t subscription = number_of_bucket(check, task, kNoBucket);
  checks_.push_back({subscription, task.resource_key != 0 ? number_of_bucket(check, task, subscription) : kNoBucket,
                     static_cast<uint32_t>(check.cost)});
  return Fault::none;
}

// Finds or adds the check's resource if `parent` is its subscription, and the subscription if that is kNoBucket.
uint32_t Replay::number_of_bucket(const Check& check, const Task& task, uint32_t parent) {
  const uint64_t key = parent == kNoBucket ? task.subscription_key : task.resource_key;
  const std::string_view name = parent == kNoBucket ? check.subscription : check.resource;
  const auto [found, is_new] = bucket_by_key_.try_emplace(key, buckets_.size());
  if (is_new) {
    const Tenant tenant = tenants_.find(task.subscription_hash, task.policy->ignore_case);
    const uint64_t plan_hash = tenant.plan_hash();
    const SubscriptionLimits& limits = task.policy->limits_for(task.subscription_hash, plan_hash);
    const bool is_planned = &limits != &task.policy->limits_for(task.subscription_hash);
    buckets_.push_back({masked_if_url(name), parent,
                        number_of_region(check.region.empty() ? default_region_ : check.region), task.policy, &limits,
                        is_planned ? plan_by_hash_.at(plan_hash) : nullptr, key, task.subscription_hash,
                        tenant.is_exempt()});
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

std::vector<Sending> Replay::judged_log() const {
  std::vector<Sending> log;
  for (size_t at = 0; at < requests_.size(); ++at) {
    if (requests_[at].outcome == Outcome::judged) log.push_back({requests_[at].time_ns, at});
  }
  std::sort(log.begin(), log.end());
  return log;
}

void Replay::decide() {
  for (const auto& [request, time] : std::exchange(unsettled_times_, {})) requests_[request].time_ns = time.ns();
  decide_each(judged_log(), [&](const Sending& sending, const Decision& decision) {
    ReplayedRequest& request = requests_[sending.request];
    for (size_t at = 0; at < decision.count; ++at) {
      ReplayedCheck& check = checks_[request.first_check + at];
      record(check, decision.answers[at], sending.time_ns);
      check.is_paid = decision.passed[at] && !buckets_[check.subscription].is_exempt;
    }
    request.verdict = decision.group.verdict;
    request.retry_after_ms = decision.group.retry_after_ms;
    request.shown_check = decision.group.deciding_check;
    request.subscription_left = decision.answers[request.shown_check].subscription.remaining;
    request.resource_left = decision.answers[request.shown_check].resource.remaining;
  });
}

std::vector<size_t> Replay::throttled_in(std::span<const Sending> log) const {
  std::vector<size_t> throttled;
  decide_each(log, [&](const Sending& sending, const Decision& decision) {
    if (decision.group.verdict == Verdict::throttled) throttled.push_back(sending.request);
  });
  return throttled;
}

std::vector<std::vector<TokensLeft>> Replay::tokens_left_in(std::span<const uint32_t> buckets,
                                                            std::span<const int64_t> times_ns) const {
  std::vector<std::vector<TokensLeft>> left(buckets.size());
  with_new_shard([&](Shard& shard) {
    const auto look_at_those = [&](int64_t time_ns, const auto& is_wanted) {
      for (size_t at = 0; at < buckets.size(); ++at) {
        if (is_wanted(buckets[at])) left[at].push_back({time_ns, look_at(buckets[at], time_ns, shard)});
      }
    };
    const auto look_until = [&](int64_t end_ns) {
      for (; !times_ns.empty() && times_ns.front() < end_ns; times_ns = times_ns.subspan(1)) {
        look_at_those(times_ns.front(), [](uint32_t) { return true; });
      }
    };
    Decision decision;
    for (const Sending& sending : judged_log()) {
      const std::span<const ReplayedCheck> checks = all_checks_of(requests_[sending.request]);
      const auto is_used = [&](uint32_t bucket) {
        return std::ranges::any_of(checks, [&](const ReplayedCheck& check) { return check.uses(bucket); });
      };
      look_until(sending.time_ns);
      look_at_those(sending.time_ns, is_used);
      decide(checks, sending.time_ns, shard, decision);
      look_at_those(sending.time_ns, is_used);
    }
    look_until(INT64_MAX);
  });
  return left;
}

// A check that costs nothing changes nothing.
int64_t Replay::look_at(uint32_t bucket, int64_t time_ns, Shard& shard) const {
  const uint32_t parent = buckets_[bucket].parent;
  const ReplayedCheck check = parent == kNoBucket ? ReplayedCheck{bucket} : ReplayedCheck{parent, bucket};
  Decision decision;
  decide_next({&check, 1}, time_ns, shard, decision);
  return (parent == kNoBucket ? decision.answers[0].subscription : decision.answers[0].resource).remaining;
}

// With room for every bucket of the log, none is reclaimed early and nothing is overloaded. The shard's clock is the
// log's Unix time, so it is the quotas' calendar too.
void Replay::with_new_shard(const std::function<void(Shard&)>& use) const {
  const uint64_t bucket_count = buckets_.size() + 1024;
  TableMemory memory(BucketTable::bytes_for(bucket_count));
  Shard shard(BucketTable::create(memory.bytes(), bucket_count), policies_);
  shard.use_tenants(tenants_);
  use(shard);
}

void Replay::decide_each(std::span<const Sending> log,
                         const std::function<void(const Sending&, const Decision&)>& take) const {
  with_new_shard([&](Shard& shard) {
    Progress progress("Deciding", log.size());
    Decision decision;
    for (size_t done = 0; done < log.size(); ++done) {
      decide(all_checks_of(requests_[log[done].request]), log[done].time_ns, shard, decision);
      take(log[done], decision);
      progress.update(done);
    }
  });
}

// A check in front stays paid if the route's refuse. As in a server, the checks in shadow refuse none of the others,
// and the route's are tried only if those pass.
void Replay::decide(std::span<const ReplayedCheck> checks, int64_t time_ns, Shard& shard, Decision& decision) const {
  const auto is_enforced = [&](const ReplayedCheck& check) { return !in_shadow(policy_of(check)); };
  const size_t front_count = checks[0].is_in_front ? 1 : 0;
  const std::span<const ReplayedCheck> of_route = checks.subspan(front_count);
  const size_t enforced = std::ranges::count_if(of_route, is_enforced);
  decision.count = 0;
  const GroupAnswer front = decision.group = decide_next(checks.first(front_count), time_ns, shard, decision);
  if (of_route.empty() || (!front.admitted() && is_enforced(checks[0]))) return;
  decision.group = decide_next(of_route.first(enforced), time_ns, shard, decision);
  if (!decision.group.admitted()) return;
  decision.group = decide_next(of_route.subspan(enforced), time_ns, shard, decision);
  if (!decision.group.admitted()) return;
  decision.group = front;
  if (!front.admitted()) return;
  const auto candidates = std::span(decision.answers).subspan(front_count, enforced > 0 ? enforced : of_route.size());
  decision.group.deciding_check =
      front_count + (std::ranges::min_element(candidates, has_less_left) - candidates.begin());
}

// Decides the checks together. They are those that follow the ones that `decision` has.
GroupAnswer Replay::decide_next(std::span<const ReplayedCheck> checks, int64_t time_ns, Shard& shard,
                                Decision& decision) const {
  if (checks.empty()) return {};
  const size_t first = std::exchange(decision.count, decision.count + checks.size());
  const std::span<Answer> answers = std::span(decision.answers).subspan(first, checks.size());
  std::array<Task, kMaxGroupSize> tasks;
  std::ranges::transform(checks, tasks.begin(), [&](const ReplayedCheck& check) { return task_for(check); });
  if (checks.size() > 1) tasks[0].group_size = checks.size();
  std::ranges::fill(answers, Answer{});
  decide_with_groups(std::array{&shard}, std::span(tasks).first(checks.size()), answers, time_ns);
  GroupAnswer group = group_answer(answers);
  std::fill_n(decision.passed.begin() + first, checks.size(), group.admitted());
  group.deciding_check += first;
  return group;
}

void Replay::record(ReplayedCheck& check, const Answer& answer, int64_t time_ns) {
  check.refused = !answer.admitted();
  check.refused_by = answer.refused_by;
  const bool is_blocked = answer.verdict == Verdict::blocked;
  const auto record_level = [&](uint32_t number, int64_t left) {
    if (left < 0) return;
    ReplayedBucket& bucket = buckets_[number];
    ++bucket.requests;
    bucket.refused += (answer.refused_by & bucket.level()) != 0 ? 1 : 0;
    bucket.least_left = std::min(bucket.least_left, left);
    if (check.cost == 0 || is_blocked) return;
    const uint64_t owed = bucket.unbounded.charge(*bucket.policy, bucket.terms(), time_ns / kNsPerMs, check.cost);
    bucket.needed_capacity = std::max(bucket.needed_capacity, owed);
  };
  record_level(check.subscription, answer.subscription.remaining);
  record_level(check.resource, answer.resource.remaining);
}

}  // namespace sluice
