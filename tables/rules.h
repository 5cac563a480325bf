#pragma once

#include <cstdint>
#include <utility>

#include "tables/configuration.h"
#include "tables/policy_table.h"
#include "tables/route_table.h"

namespace sluice {

// A configuration made ready for deciding: an immutable snapshot that every worker reads.
struct Rules {
  // The last three are PolicyTable's. Throws std::invalid_argument, naming the cause.
  Rules(Configuration configuration, const LimitBook& book, uint64_t now_ms, uint64_t swept_ms = 0)
      : policies(configuration.limits, book, now_ms, swept_ms),
        routes(std::move(configuration.routes)),
        unmatched(configuration.unmatched),
        headers(configuration.headers) {}

  PolicyTable policies;
  RouteTable routes;
  Unmatched unmatched;
  LimitHeaders headers;
};

}  // namespace sluice
