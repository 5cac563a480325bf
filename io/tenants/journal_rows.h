// Tenants as the rows of a cluster's journal; docs/journal.md describes them.
#pragma once

#include <span>
#include <vector>

#include "io/journal/options.h"
#include "io/tenants/tenant_store.h"

namespace sluice {

// Keys sort as a TenantStore orders its tenants.
std::string tenant_key(const std::string& name);
// Empty for default settings.
std::string tenant_value(const TenantSettings& settings);

// These throw journal::Unreadable.
NamedTenant tenant_in(std::string_view key, std::string_view value);
std::vector<TenantChange> tenant_changes_in(std::span<const journal::Change> changes);

journal::Subject tenant_journal_subject();

}  // namespace sluice
