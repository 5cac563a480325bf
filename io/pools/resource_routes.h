// What the routes do to scale sets and pools, with Sluice's own statuses. The bodies have the shapes of the context.
#pragma once

#include "io/pools/route_table.h"

namespace sluice::pools {

struct Views {
  std::string (*scale_set)(const ScaleSet&);
  std::string (*pool)(const ScaleSet&);
  std::string (*runtime)(const ScaleSet&, const FleetState&, const std::string& trouble);
  std::string (*instance)(const ScaleSet&, const Machine&);
  std::string (*pooled_machine)(const ScaleSet&, const Machine&);
};

const Views& views_for(const RouteContext& context);

RouteResult register_subscription(const Call& call);

// The first two list a subscription, or one of its resource groups.
RouteResult list_scale_sets(const Call& call);
RouteResult list_pools(const Call& call);
RouteResult list_scale_sets_in_location(const Call& call);
RouteResult list_every_pool(const Call& call);
RouteResult list_instances(const Call& call);
RouteResult list_pooled_machines(const Call& call);

RouteResult write_scale_set(const Call& call);
RouteResult write_pool(const Call& call);
RouteResult roll_back(const Call& call);

RouteResult get_scale_set(const Call& call);
RouteResult get_pool(const Call& call);
RouteResult get_runtime_view(const Call& call);
RouteResult get_instance(const Call& call);

RouteResult delete_scale_set(const Call& call);
RouteResult delete_pool(const Call& call);
RouteResult delete_instance(const Call& call);
RouteResult report_dead(const Call& call);

// Deletes the instance, or with ?reuse=true releases it. Returns true if its machine went back to the pool.
bool end_instance(const Call& call);

}  // namespace sluice::pools
