#pragma once

#include "io/pools/route_table.h"

namespace sluice::pools {

// The routes that Azure has too, with its statuses, operations and errors. They need a context with `azure_shapes`.
const RouteTable& azure_routes();

}  // namespace sluice::pools
