#pragma once

#include <string_view>

#include "io/azure/https/message.h"
#include "io/azure/pacer/body_fields.h"
#include "io/net/url.h"

namespace sluice::pacer {

// Makes the polling and paging links that lead to the upstream lead to `origin`, so that clients follow them through
// the proxy. A link to any other host stays as it is. `fields` are those of the response's body.
void point_links_at(std::string_view origin, const Url& upstream, const BodyFields& fields, https::Response& response);

}  // namespace sluice::pacer
