#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/admission/task.h"
#include "tables/rules.h"
#include "tools/input/request_log.h"

namespace sluice {

inline constexpr uint32_t kNoBucket = ~uint32_t{0};

// One subscription or resource of a log, under one policy and in one region.
struct ReplayedBucket {
  std::string name;
  uint32_t parent;  // a resource's subscription, or kNoBucket
  uint32_t region;
  const PolicyEntry* policy;
  const LimitVersion* version;  // null for a subscription whose policy limits only resources
  uint64_t key;
  uint64_t subscription_hash;

  uint64_t requests = 0;
  uint64_t refused = 0;  // requests that this bucket refused
  int64_t least_left = INT64_MAX;

  // The state that this bucket would have if its capacity were unlimited. The most tokens that it ever owes in that
  // state is the least capacity that would have refused nothing.
  uint64_t unbounded_anchor_ms = 0;
  uint64_t unbounded_spent = 0;
  uint64_t needed_capacity = 0;
};

struct ReplayedRequest {
  int64_t time_ns = 0;
  uint64_t retry_after_ms = 0;
  uint32_t subscription = kNoBucket;  // stays kNoBucket if no route fits, or on an error
  uint32_t resource = kNoBucket;
  uint32_t cost = 0;
  int32_t subscription_left = -1;
  int32_t resource_left = -1;
  Verdict verdict = Verdict::error;  // as if no policy were in shadow mode
  bool unmatched = false;
};

// Runs a request log through the engine, on the log's own clock: add each request, then decide.
class Replay {
 public:
  explicit Replay(Configuration configuration);

  // `row` supplies the headers that routes ask for, from the columns of those names. It may be null.
  void add(const LoggedRequest& logged, const TableReader* row);
  void decide();

  [[nodiscard]] const std::deque<ReplayedRequest>& requests() const { return requests_; }  // in the order added
  [[nodiscard]] const std::deque<ReplayedBucket>& buckets() const { return buckets_; }
  [[nodiscard]] const std::vector<std::string>& regions() const { return regions_; }
  // Null for a request that reached no bucket.
  [[nodiscard]] const PolicyEntry* policy_of(const ReplayedRequest& request) const {
    return request.subscription == kNoBucket ? nullptr : buckets_[request.subscription].policy;
  }
  [[nodiscard]] bool in_shadow(const PolicyEntry& policy) const { return shadows_[policy.index]; }
  // Why the first request that fitted a route got no verdict, with its line; empty if all got one.
  [[nodiscard]] const std::string& first_error() const { return first_error_; }
  // Whether any request reached a policy's limits.
  [[nodiscard]] bool judged_any() const { return !buckets_.empty(); }
  // How often each "METHOD path" fitted no route. They explain a replay that judged nothing, and are kept only for one.
  [[nodiscard]] const std::unordered_map<std::string, uint64_t>& unmatched_paths() const { return unmatched_paths_; }

 private:
  std::string find_buckets(const RouteMatch& match, std::string_view region, ReplayedRequest& request);
  uint32_t number_of_region(std::string_view name);
  [[nodiscard]] Task task_for(const ReplayedRequest& request) const;
  void record(ReplayedRequest& request, const Answer& answer);

  std::string default_region_;
  std::vector<bool> shadows_;
  Rules rules_;
  std::unique_ptr<RouteScratch> scratch_ = std::make_unique<RouteScratch>();
  std::vector<Header> headers_;
  std::deque<ReplayedRequest> requests_;
  std::deque<ReplayedBucket> buckets_;
  std::unordered_map<uint64_t, uint32_t> bucket_by_key_;
  std::vector<std::string> regions_;
  std::unordered_map<uint64_t, uint32_t> region_by_hash_;
  std::string first_error_;
  std::unordered_map<std::string, uint64_t> unmatched_paths_;
};

}  // namespace sluice
