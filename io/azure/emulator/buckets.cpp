#include "io/azure/emulator/buckets.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "engine/admission/shard.h"
#include "io/azure/arm/route_headers.h"
#include "io/azure/arm/scaled_clock.h"
#include "io/azure/arm/throttling.h"
#include "io/azure/arm/token.h"
#include "io/azure/emulator/ids.h"
#include "io/base/text.h"
#include "io/state/saved_rules.h"

namespace sluice::emulator {
namespace {

constexpr uint64_t kBucketCount = 500'000;

Configuration configuration_of(const EmulatorOptions& options) {
  Configuration configuration = options.config.configuration;
  if (options.has_arm_limits) add_arm_policies(configuration.limits);
  return configuration;
}

std::string bucket_name(std::string_view resource, uint64_t serial) {
  return resource.empty() ? "" : fmt::format("{}/{}", resource, serial);
}

// A route of the user's may name a bucket by something else, such as a header, which no resource's creation refills.
bool names_resource(std::string_view bucket, const UrlPath& path) {
  return path.size() >= kResourceDepth &&
         ('/' + lower_case(bucket) + '/').find('/' + lower_case(path[kResourceDepth - 1]) + '/') != std::string::npos;
}

}  // namespace

Buckets::Buckets(const EmulatorOptions& options)
    : has_arm_limits_(options.has_arm_limits),
      time_scale_(options.time_scale),
      store_(open_bucket_store({.state_dir = options.state_dir.empty() ? "" : options.state_dir + "/buckets",
                                .bucket_count = kBucketCount,
                                .wall_ns = options.start_ms * kNsPerMs})),
      rules_(make_first_rules(*store_, 1, configuration_of(options), warn_on_stderr)),
      shard_(std::make_unique<Shard>(store_->table(0), rules_->policies)) {}

Buckets::~Buckets() = default;

uint64_t Buckets::opening_ms() const { return store_->opening_time_ns() / kNsPerMs; }

std::optional<https::Response> Buckets::pay_resource_manager(const https::Request& request, uint64_t now_ms,
                                                             https::Response& token_counts) {
  if (!has_arm_limits_ || !scratch_->path.assign(request.target)) return std::nullopt;
  const std::string principal = arm::identity_of(request).principal;
  const std::optional<Check> check = arm_check(request.method, scratch_->path, principal);
  if (!check) return std::nullopt;
  const Answer answer = decide_one(*check, now_ms);
  arm::add_arm_headers(token_counts, arm_policy_for(request.method), answer);
  if (answer.admitted()) return std::nullopt;
  return refusal_of(*check, answer, true);
}

std::optional<https::Response> Buckets::pay_provider(const https::Request& request, const Home& home, uint64_t now_ms,
                                                     https::Response& token_counts) {
  const std::vector<Header> headers = arm::route_headers_of(request);
  const std::string url = request.origin + request.target;
  const RouteMatch match = rules_->routes.match(
      {.method = request.method, .url = url, .headers = headers, .caller = parse_ip_address("127.0.0.1")}, *scratch_);
  if (match.status == RouteMatch::Status::unmatched || match.status == RouteMatch::Status::free) return std::nullopt;
  if (match.status != RouteMatch::Status::matched) return https::error_response(400, "BadRequest", match.cause);

  std::vector<Check> checks(match.checks().begin(), match.checks().end());
  std::vector<std::string> names(checks.size());
  for (size_t at = 0; at < checks.size(); ++at) {
    checks[at].region = home.region;
    if (!names_resource(checks[at].resource, scratch_->path)) continue;
    checks[at].resource = names[at] = bucket_name(checks[at].resource, home.serial);
  }
  std::vector<Answer> answers(checks.size());
  shard_->decide(checks, answers, now_ms * kNsPerMs);
  for (size_t at = 0; at < checks.size(); ++at) arm::add_compute_header(token_counts, checks[at].policy, answers[at]);
  const GroupAnswer group = group_answer(answers);
  if (group.admitted()) return std::nullopt;
  return refusal_of(checks[group.deciding_check], answers[group.deciding_check], false);
}

void Buckets::sweep_if_due(uint64_t now_ms) {
  if (now_ms < next_sweep_ms_) return;
  shard_->run_pass(now_ms * kNsPerMs);
  next_sweep_ms_ = now_ms + std::max<uint64_t>(60'000, 1000 * time_scale_);  // at most once a real second
}

Answer Buckets::decide_one(const Check& check, uint64_t now_ms) {
  Answer answer;
  shard_->decide({&check, 1}, {&answer, 1}, now_ms * kNsPerMs);
  return answer;
}

https::Response Buckets::refusal_of(const Check& check, const Answer& answer, bool is_resource_manager) const {
  if (answer.verdict == Verdict::overloaded) {
    return https::error_response(503, "ServerBusy",
                                 fmt::format("The emulator's {} buckets are all in use.", with_commas(kBucketCount)));
  }
  if (answer.verdict == Verdict::error) return https::error_response(400, "BadRequest", describe(answer.fault));
  const uint8_t refusing = answer.longest_wait != 0 ? answer.longest_wait : answer.refused_by;
  const uint8_t level = (refusing & kResourceLevel) != 0 ? kResourceLevel : kSubscriptionLevel;
  const PolicyEntry& policy = *rules_->policies.find(check.policy);
  const arm::Refusal refusal{policy.name, level, rules_->policies.limits_for(policy, check.subscription).most_at(level),
                             answer.verdict == Verdict::throttled
                                 ? arm::ScaledClock(time_scale_).retry_after_s(answer.retry_after_ms * 1000)
                                 : 0};
  return is_resource_manager ? arm::arm_refusal(refusal) : arm::compute_refusal(refusal);
}

}  // namespace sluice::emulator
