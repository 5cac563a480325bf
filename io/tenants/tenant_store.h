// Where the tenants' settings are kept by name. The workers' TenantTable has only hashes, and is filled from here.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "sluice/policy.h"

namespace sluice {

inline constexpr uint64_t kTenantSchemaVersion = 1;  // of tenants.db

struct NamedTenant {
  std::string name;
  TenantSettings settings = {};
};

// Default settings stand for a tenant that is not stored.
struct TenantChange {
  std::string name;
  TenantSettings before;
  TenantSettings after;
};

// The message names the cause and the cure.
struct TenantStoreError : std::runtime_error {
  TenantStoreError(const std::string& message, bool disk_is_full)
      : std::runtime_error(message), is_full(disk_is_full) {}

  bool is_full;
};

// Tenants are in the order of their names in lower case. Among the spellings of one name, the one in lower case comes
// first, and the others follow in the order of their bytes. One thread uses a store. A failure throws TenantStoreError.
class TenantStore {
 public:
  virtual ~TenantStore() = default;

  // Call it first, and once. It visits every tenant in order, and throws if any change that was saved is missing.
  virtual void load(const std::function<void(const NamedTenant&)>& visit) = 0;
  // Visits the tenants that come after this name, for as long as `visit` returns true.
  virtual void scan(const std::string& after, const std::function<bool(const NamedTenant&)>& visit) = 0;
  // The tenants that have this name in any letter case, in order.
  virtual std::vector<NamedTenant> spellings_of(const std::string& name) = 0;
  // Makes all the changes or none. They are safe from a crash by the time this returns.
  virtual void save(std::span<const TenantChange> changes) = 0;
};

// Keeps the tenants in the folder, which the caller has locked, or in memory if `state_dir` is empty. It creates no
// file before the first change.
std::unique_ptr<TenantStore> open_tenant_store(const std::string& state_dir);

}  // namespace sluice
