#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/admission/task.h"
#include "tables/limits/tenant_table.h"
#include "tables/rules.h"
#include "tools/input/logged_request.h"
#include "tools/replay/unbounded_bucket.h"

namespace sluice {

class Shard;

inline constexpr uint32_t kNoBucket = ~uint32_t{0};

// One subscription or resource of a log, under one policy and in one region. A quota's counter is a bucket here too.
struct ReplayedBucket {
  std::string name;  // a digest, if it is a credential
  uint32_t parent;   // a resource's subscription, or kNoBucket
  uint32_t region;
  const PolicyEntry* policy;
  const SubscriptionLimits* limits;
  const std::string* plan;  // null unless the limits are a plan's
  uint64_t key;
  uint64_t subscription_hash;
  bool is_exempt;
  bool is_secret = false;

  uint64_t requests = 0;  // stays 0 for an exempt tenant, and for a subscription whose policy limits only resources
  uint64_t refused = 0;   // requests that this bucket refused
  int64_t least_left = INT64_MAX;

  UnboundedBucket unbounded = {};
  uint64_t needed_capacity = 0;  // the most that `unbounded` ever owes

  [[nodiscard]] uint8_t level() const { return parent == kNoBucket ? kSubscriptionLevel : kResourceLevel; }
  [[nodiscard]] uint64_t capacity() const { return limits->most_at(level()); }
  [[nodiscard]] const Terms* terms() const { return limits->timeline_at(level()); }  // null for a quota
};

struct ReplayedCheck {
  uint32_t subscription = kNoBucket;
  uint32_t resource = kNoBucket;
  uint32_t cost = 0;
  bool is_in_front = false;  // Resource Manager's, which is decided before the route's checks and apart from them
  bool refused = false;      // also in shadow
  uint8_t refused_by = 0;    // the levels that had too few tokens
  bool is_paid = false;

  [[nodiscard]] bool uses(uint32_t bucket) const { return subscription == bucket || resource == bucket; }
};

struct ReplayedRequest {
  enum class Outcome : uint8_t { judged, unmatched, free, error };

  int64_t time_ns = 0;
  // These three are of one check: the one that refused, or else the one that has least left.
  uint64_t retry_after_ms = 0;
  int64_t subscription_left = -1;
  int64_t resource_left = -1;
  uint32_t first_check = 0;  // one in front comes first, and those in shadow come last
  uint8_t check_count = 0;
  uint8_t shown_check = 0;  // which one that is
  Outcome outcome = Outcome::error;
  Verdict verdict = Verdict::error;  // a refusal in shadow counts as one
};

// A request of the log, by its index, and a time at which it is sent. Equal times sort in the log's order.
struct Sending {
  int64_t time_ns;
  size_t request;

  bool operator<(const Sending& other) const {
    return time_ns != other.time_ns ? time_ns < other.time_ns : request < other.request;
  }
};

struct TokensLeft {
  int64_t time_ns;
  int64_t tokens;
};

// Runs a request log through the engine, on the log's own clock: set the tenants, add each request, then decide.
class Replay {
 public:
  // With `has_arm_limits`, the configuration has Resource Manager's policies.
  Replay(const Configuration& configuration, bool has_arm_limits);

  [[nodiscard]] std::span<const std::string> plan_names() const { return policies_.plan_names(); }
  void set_tenant(std::string_view name, const TenantSettings& settings);
  // A request with no method counts as unmatched. The result is valid until the next call.
  RouteMatch add(RequestToRoute routed, const LoggedRequest& logged);
  // Once every file has been read.
  void decide();

  // The judged requests, in the order in which they are decided.
  [[nodiscard]] std::vector<Sending> judged_log() const;
  // Decides judged requests afresh, at other times and in order, and returns those that are throttled.
  [[nodiscard]] std::vector<size_t> throttled_in(std::span<const Sending> log) const;
  // Decides the log again, and returns what each bucket held, in order: before and after each of its requests, and at
  // each of the sorted `times_ns`.
  [[nodiscard]] std::vector<std::vector<TokensLeft>> tokens_left_in(std::span<const uint32_t> buckets,
                                                                    std::span<const int64_t> times_ns) const;

  [[nodiscard]] const Rules& rules() const { return rules_; }
  [[nodiscard]] const std::deque<ReplayedRequest>& requests() const { return requests_; }  // in the order added
  [[nodiscard]] const std::deque<ReplayedBucket>& buckets() const { return buckets_; }
  [[nodiscard]] const std::vector<std::string>& regions() const { return regions_; }
  [[nodiscard]] std::span<const ReplayedCheck> all_checks_of(const ReplayedRequest& request) const {
    return std::span(checks_).subspan(request.first_check, request.check_count);
  }
  // Without those that the request never reached, because it was refused in front.
  [[nodiscard]] std::span<const ReplayedCheck> checks_of(const ReplayedRequest& request) const {
    const std::span<const ReplayedCheck> all = all_checks_of(request);
    return !all.empty() && all[0].is_in_front && all[0].refused && !in_shadow(policy_of(all[0])) ? all.first(1) : all;
  }
  [[nodiscard]] const PolicyEntry& policy_of(const ReplayedCheck& check) const {
    return *buckets_[check.subscription].policy;
  }
  [[nodiscard]] std::string_view subscription_of(const ReplayedBucket& bucket) const {
    return (bucket.parent == kNoBucket ? bucket : buckets_[bucket.parent]).name;
  }
  [[nodiscard]] bool in_shadow(const PolicyEntry& policy) const {
    return rules_.policies.policies()[policy.index].shadow;
  }
  // About the first request that fitted a route and got no verdict. The cause is empty if all got one.
  struct FirstError {
    std::string cause;
    std::string file_name;
    size_t line = 0;
  };
  [[nodiscard]] const FirstError& first_error() const { return first_error_; }
  // Whether any request reached a policy's limits, or passed free of them.
  [[nodiscard]] bool judged_any() const { return judged_any_; }

 private:
  struct Decision;

  std::string add_checks(const std::optional<Check>& front, const RouteMatch& match, std::string_view region,
                         ReplayedRequest& request);
  Fault add_check(const Check& check);
  uint32_t number_of_bucket(const Check& check, const Task& task, uint32_t parent);
  uint32_t number_of_region(std::string_view name);
  [[nodiscard]] Task task_for(const ReplayedCheck& check) const;
  void with_new_shard(const std::function<void(Shard&)>& use) const;
  void decide_each(std::span<const Sending> log,
                   const std::function<void(const Sending&, const Decision&)>& take) const;
  [[nodiscard]] int64_t look_at(uint32_t bucket, int64_t time_ns, Shard& shard) const;
  void decide(std::span<const ReplayedCheck> checks, int64_t time_ns, Shard& shard, Decision& decision) const;
  GroupAnswer decide_next(std::span<const ReplayedCheck> checks, int64_t time_ns, Shard& shard,
                          Decision& decision) const;
  void record(ReplayedCheck& check, const Answer& answer, int64_t time_ns);

  std::string default_region_;
  bool has_arm_limits_;
  Rules rules_;
  // The same policies with shadow mode off, so that the engine reports what they would have refused.
  PolicyTable policies_;
  TenantTable tenants_;
  std::unordered_map<uint64_t, const std::string*> plan_by_hash_;
  std::unique_ptr<RouteScratch> scratch_ = std::make_unique<RouteScratch>();
  std::deque<ReplayedRequest> requests_;
  std::vector<ReplayedCheck> checks_;
  std::deque<ReplayedBucket> buckets_;
  std::unordered_map<uint64_t, uint32_t> bucket_by_key_;
  std::vector<std::string> regions_;
  std::unordered_map<uint64_t, uint32_t> region_by_hash_;
  bool judged_any_ = false;
  FirstError first_error_;
  std::vector<std::pair<size_t, FileTime>> unsettled_times_;  // by the request's index
};

}  // namespace sluice
