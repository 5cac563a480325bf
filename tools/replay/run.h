#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/admission/task.h"
#include "tables/limits/tenant_table.h"
#include "tables/rules.h"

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
  bool is_secret = false;

  uint64_t requests = 0;  // stays 0 for an exempt tenant, and for a subscription whose policy limits only resources
  uint64_t refused = 0;   // requests that this bucket refused
  int64_t least_left = INT64_MAX;

  // The state that this bucket would have if its capacity were unlimited. The most tokens that it ever owes in that
  // state is the least capacity that would have refused nothing. A quota's anchor is the end of its window.
  uint64_t unbounded_anchor_ms = 0;
  uint64_t unbounded_spent = 0;
  uint64_t needed_capacity = 0;

  [[nodiscard]] uint8_t level() const { return parent == kNoBucket ? kSubscriptionLevel : kResourceLevel; }
};

struct ReplayedCheck {
  uint32_t subscription = kNoBucket;
  uint32_t resource = kNoBucket;
  uint32_t cost = 0;
  bool refused = false;  // also in shadow
};

struct ReplayedRequest {
  enum class Outcome : uint8_t { judged, unmatched, free, error };

  int64_t time_ns = 0;
  // These three are of one check: the one that refused, or else the one that has least left.
  uint64_t retry_after_ms = 0;
  int64_t subscription_left = -1;
  int64_t resource_left = -1;
  uint32_t first_check = 0;  // the checks in shadow come last
  uint8_t check_count = 0;
  uint8_t shown_check = 0;  // which one that is
  Outcome outcome = Outcome::error;
  Verdict verdict = Verdict::error;  // a refusal in shadow counts as one
};

// Runs a request log through the engine, on the log's own clock: set the tenants, add each request, then decide.
class Replay {
 public:
  explicit Replay(const Configuration& configuration);

  [[nodiscard]] std::span<const std::string> plan_names() const { return policies_.plan_names(); }
  void set_tenant(std::string_view name, const TenantSettings& settings);
  // A request with no method counts as unmatched. `line` is for messages.
  void add(RequestToRoute routed, int64_t time_ns, std::string_view region, size_t line);
  void decide();

  [[nodiscard]] const Rules& rules() const { return rules_; }
  [[nodiscard]] const std::deque<ReplayedRequest>& requests() const { return requests_; }  // in the order added
  [[nodiscard]] const std::deque<ReplayedBucket>& buckets() const { return buckets_; }
  [[nodiscard]] const std::vector<std::string>& regions() const { return regions_; }
  [[nodiscard]] std::span<const ReplayedCheck> checks_of(const ReplayedRequest& request) const {
    return std::span(checks_).subspan(request.first_check, request.check_count);
  }
  [[nodiscard]] const PolicyEntry& policy_of(const ReplayedCheck& check) const {
    return *buckets_[check.subscription].policy;
  }
  [[nodiscard]] bool in_shadow(const PolicyEntry& policy) const {
    return rules_.policies.policies()[policy.index].shadow;
  }
  // Why the first request that fitted a route got no verdict, with its line; empty if all got one.
  [[nodiscard]] const std::string& first_error() const { return first_error_; }
  // Whether any request reached a policy's limits, or passed free of them.
  [[nodiscard]] bool judged_any() const { return judged_any_; }
  // How often each "METHOD path" fitted no route. They explain a replay that judged nothing, and are kept only for one.
  [[nodiscard]] const std::unordered_map<std::string, uint64_t>& unmatched_paths() const { return unmatched_paths_; }

 private:
  std::string add_checks(const RouteMatch& match, std::string_view region, ReplayedRequest& request);
  uint32_t number_of_bucket(const Check& check, const Task& task, uint32_t parent);
  uint32_t number_of_region(std::string_view name);
  [[nodiscard]] Task task_for(const ReplayedCheck& check) const;
  void decide(ReplayedRequest& request, Shard& shard);
  GroupAnswer decide_together(std::span<ReplayedCheck> checks, std::span<Answer> answers, int64_t time_ns,
                              Shard& shard);
  void record(ReplayedCheck& check, const Answer& answer, int64_t time_ns);

  std::string default_region_;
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
  std::string first_error_;
  std::unordered_map<std::string, uint64_t> unmatched_paths_;
};

}  // namespace sluice
