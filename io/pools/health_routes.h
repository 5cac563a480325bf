// The routes that show what a pool waits for and what has happened to it. They also know a pool that is being deleted.
#pragma once

#include "io/pools/route_table.h"

namespace sluice::pools {

RouteResult list_every_order(const Call& call);
RouteResult list_orders(const Call& call);
RouteResult list_events(const Call& call);
RouteResult list_ages(const Call& call);
RouteResult get_waits(const Call& call);

}  // namespace sluice::pools
