#include "io/config/setting_names.h"
#include "tools/replay/summary.h"
#include "tools/report/format_time.h"

namespace sluice {
namespace {

void write_limit(const LimitName& name, const LimitTotals& limit, const PolicyEntry& policy, JsonWriter& json) {
  json.begin_object();
  json.member("level", name.is_subscription ? "subscription" : "resource");
  if (!name.plan.empty()) json.member("plan", name.plan);
  if (name.is_override) json.member("override", true);
  if (policy.kind == PolicyKind::quota) {
    json.member("window", name_of(policy.window));
  } else {
    json.member("refill", name.refill);
    json.member("period_ms", policy.period_ms);
  }
  json.member("capacity", name.capacity);
  json.member("least_left", limit.least_left);
  json.member("capacity_needed", limit.needed_capacity);
  json.end_object();
}

void write_offender(const ReplayedBucket& bucket, const Replay& replay, JsonWriter& json) {
  const bool is_resource = bucket.parent != kNoBucket;
  json.begin_object();
  json.member("region", replay.regions()[bucket.region]);
  json.member("subscription", replay.subscription_of(bucket));
  if (is_resource) json.member("resource", bucket.name);
  json.member("requests", bucket.requests);
  json.member("refused", bucket.refused);
  json.member("capacity_needed", bucket.needed_capacity);
  json.end_object();
}

void write_policy(const PolicyTotals& of, const Replay& replay, JsonWriter& json) {
  json.begin_object();
  json.member("policy", of.policy->name);
  json.member("shadow", replay.in_shadow(*of.policy));
  json.member("requests", of.requests);
  json.member("refused", of.refused);
  json.begin_array("limits");
  for (const auto& [name, limit] : of.limits) write_limit(name, limit, *of.policy, json);
  json.end_array();
  json.begin_array("offenders");
  for (const ReplayedBucket* bucket : of.offenders) write_offender(*bucket, replay, json);
  json.end_array();
  json.end_object();
}

}  // namespace

std::string summary_json(const Findings& findings) {
  const Replay& replay = findings.replay;
  Totals totals = findings.totals;
  const auto write_members = [&](JsonWriter& json) {
    json.member("requests", replay.requests().size());
    if (!replay.requests().empty()) {
      json.member("from", format_time(totals.first_ns));
      json.member("to", format_time(totals.last_ns));
    }
    json.member("admitted", totals.by_verdict[Verdict::admitted]);
    json.member("throttled", totals.by_verdict[Verdict::throttled]);
    json.member("too_costly", totals.by_verdict[Verdict::too_costly]);
    json.member("blocked", totals.by_verdict[Verdict::blocked]);
    json.member("errors", totals.by_verdict[Verdict::error]);
    json.member("unmatched", totals.unmatched);
    if (findings.unused.passed_over > 0) json.member("passed_over", findings.unused.passed_over);
    if (findings.unused.skipped > 0) json.member("skipped_rows", findings.unused.skipped);
    json.begin_array("policies");
    for (const PolicyTotals& of : totals.policies) write_policy(of, replay, json);
    json.end_array();
    if (findings.spending) write_spending_members(*findings.spending, json);
  };
  return json_object(write_members, JsonEscapes::ascii) + '\n';
}

}  // namespace sluice
