// Rules of Envoy's rate-limit service with one node of each kind, for the tests and fuzzers of /json and native frames.
#pragma once

#include <memory>

#include "tables/configuration.h"
#include "tables/rls/configuration.h"

namespace sluice {

inline RlsDomain shop_domain() {
  const RlsNode search{.key = "path", .value = "/search*", .limit = RlsLimit{RlsUnit::minute, 2}, .place = "shop:3"};
  const RlsNode exports{.key = "path",
                        .value = "/export",
                        .limit = RlsLimit{RlsUnit::hour, 1, "exports", {"wide"}},
                        .quota_mode = true,
                        .place = "shop:4"};
  const RlsNode trial{.key = "plan", .limit = RlsLimit{RlsUnit::second, 0}, .shadow_mode = true, .place = "shop:8"};
  return {"shop",
          {{.key = "account",
            .limit = RlsLimit{RlsUnit::minute, 1000, "wide"},
            .children = {search, exports},
            .place = "shop:2"},
           {.key = "account", .value = "internal", .limit = RlsLimit{}, .place = "shop:5"},
           {.key = "account", .value = "friend", .place = "shop:6"},
           {.key = "region", .value = "west", .children = {trial}, .place = "shop:7"},
           {.key = "closed", .limit = RlsLimit{RlsUnit::day, 0, "caf\u00e9 \"x\""}, .place = "shop:9"}}};
}

inline Configuration with_rls(Configuration configuration, RlsConfiguration rls = {{shop_domain()}}) {
  configuration.rls = std::make_shared<const RlsConfiguration>(std::move(rls));
  return configuration;
}

}  // namespace sluice
