#include "tables/rules.h"

#include <utility>

#include "tables/rls/rule_tree.h"

namespace sluice {

Rules::Rules(Configuration configuration, const LimitHistory& history, uint64_t now_ms, const TakeSurvey& take_survey)
    : policies(configuration.limits, history, now_ms, take_survey),
      ipv6_prefix_bits(configuration.clients.ipv6_prefix_bits),
      routes(std::move(configuration.routes), std::move(configuration.clients), &policies),
      unmatched(configuration.unmatched),
      headers(configuration.headers),
      shadow(configuration.shadow),
      x_ratelimit_headers(configuration.x_ratelimit_headers),
      speaks_azure(configuration.speaks_azure),
      refusal_body(std::move(configuration.refusal_body)),
      rls(configuration.rls ? std::make_unique<const RlsRuleTree>(std::move(configuration.rls), policies) : nullptr) {}

Rules::~Rules() = default;

}  // namespace sluice
