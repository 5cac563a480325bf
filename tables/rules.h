#pragma once

#include <cstdint>
#include <memory>

#include "tables/configuration.h"
#include "tables/limits/policy_table.h"
#include "tables/routes/route_table.h"

namespace sluice {

class RlsRuleTree;

// A configuration made ready for deciding: an immutable snapshot that every worker reads.
struct Rules {
  // `history`, `now_ms` and `take_survey` are passed on to PolicyTable. Throws std::invalid_argument, naming the cause.
  Rules(Configuration configuration, const LimitHistory& history, uint64_t now_ms, const TakeSurvey& take_survey = {});
  ~Rules();

  PolicyTable policies;
  uint8_t ipv6_prefix_bits;  // of the network that {client} gives for an IPv6 address
  RouteTable routes;
  Unmatched unmatched;
  LimitHeaders headers;
  bool shadow;
  bool x_ratelimit_headers;
  bool speaks_azure;
  RefusalBody refusal_body;
  std::unique_ptr<const RlsRuleTree> rls;  // null without --rls-config
};

}  // namespace sluice
