#include "tools/replay/ranking.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace sluice {
namespace {

// A number that tells spenders apart, and the spender with nothing spent yet.
std::pair<uint64_t, Spender> spender_of(const Origin& origin, const Origins& origins, RankedBy by) {
  if (by == RankedBy::caller) return {origin.caller, {origins.callers[origin.caller], {}}};
  if (by == RankedBy::operation) return {origin.operation, {origins.operations[origin.operation], {}}};
  return {uint64_t{origin.subscription} << 32 | origin.resource,
          {origins.resources[origin.resource], origins.subscriptions[origin.subscription]}};
}

void add_tokens(Spender& spender, const PolicyEntry& policy, uint64_t tokens) {
  spender.tokens += tokens;
  const auto known = std::ranges::find(spender.policies, &policy, &Spender::UnderPolicy::policy);
  if (known == spender.policies.end()) return spender.policies.push_back({&policy, tokens});
  known->tokens += tokens;
}

}  // namespace

Ranking rank_spenders(const Replay& replay, const Origins& origins, RankedBy by, uint32_t bucket, TimeRange during) {
  const auto counts = [&](const ReplayedCheck& check) { return bucket == kNoBucket || check.uses(bucket); };
  Ranking ranking{by};
  std::unordered_map<uint64_t, size_t> places;
  for (size_t at = 0; at < replay.requests().size(); ++at) {
    const ReplayedRequest& request = replay.requests()[at];
    if (request.outcome != ReplayedRequest::Outcome::judged || std::ranges::none_of(replay.checks_of(request), counts))
      continue;
    if (!during.contains(request.time_ns)) continue;
    auto [key, fresh] = spender_of(origins.of_requests[at], origins, by);
    const auto [place, is_new] = places.try_emplace(key, ranking.spenders.size());
    Spender& spender = is_new ? ranking.spenders.emplace_back(std::move(fresh)) : ranking.spenders[place->second];
    ++spender.requests;
    spender.refused += request.verdict != Verdict::admitted ? 1 : 0;
    for (const ReplayedCheck& check : replay.checks_of(request)) {
      if (counts(check)) add_tokens(spender, replay.policy_of(check), check.is_paid ? check.cost : 0);
    }
  }
  for (Spender& spender : ranking.spenders) {
    ranking.tokens += spender.tokens;
    ranking.requests += spender.requests;
    std::ranges::sort(spender.policies, {}, [](const Spender::UnderPolicy& under) {
      return std::tuple(~under.tokens, std::string_view(under.policy->name));
    });
  }
  std::ranges::sort(ranking.spenders, {}, [](const Spender& spender) {
    return std::tuple(~spender.tokens, ~spender.requests, spender.name, spender.subscription);
  });
  return ranking;
}

}  // namespace sluice
