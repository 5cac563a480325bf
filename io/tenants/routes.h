// The admin port's routes for tenants and plans; see docs/tenants.md.
#pragma once

#include <string_view>

#include "io/admin/exchange.h"
#include "io/tenants/tenant_service.h"

namespace sluice {

bool is_tenant_path(std::string_view path);
// Whether the request is one that sets or forgets settings.
bool changes_tenants(const AdminRequest& request);

// Answers before it returns. The request's path must be one that is_tenant_path() accepts.
void answer_tenant_request(TenantService& tenants, const AdminRequest& request, const Respond& respond);

}  // namespace sluice
