#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/tenants/tenant_edit.h"
#include "io/tenants/tenant_host.h"
#include "io/tenants/tenant_store.h"

namespace sluice {

// Keeps the workers' table of tenants in step with the store. Only the control thread uses it.
//
// Names that differ only in case are different tenants. A policy that ignores case goes by the one in lower case, and
// if there is none, by the last in the store's order. So the order in which they were set does not matter.
class TenantService {
 public:
  // Fills the table from the store, before any worker reads it. Throws TenantStoreError.
  TenantService(std::unique_ptr<TenantStore> store, TenantTable& table, TenantHost host);

  // Saves the edits, in order, and then puts them in force. Returns how many tenants changed. If it throws
  // BadTenantRequest or TenantStoreError, none has.
  size_t change(std::vector<TenantEdit> edits);
  // Puts changes in force that another node has made, and that the store has already. It touches no bucket.
  void follow(std::span<const TenantChange> changes);
  // Fills the table anew from the store, for rules that have another seed.
  void rehash();
  // Does the upkeep that a change should not have to wait for. Call it once a change has been answered.
  void prepare_for_next_change();

  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] uint64_t count_with_plan(const std::string& plan) const;
  // Tells of the plans that tenants have, and the configuration lacks.
  [[nodiscard]] std::vector<std::string> warnings() const;

  [[nodiscard]] TenantStore& store() const { return *store_; }
  [[nodiscard]] const TenantTable& table() const { return table_; }
  [[nodiscard]] const TenantHost& host() const { return host_; }

 private:
  struct Work;

  [[nodiscard]] const PolicyTable& policies() const { return host_.rules().policies; }
  void work_out(std::span<const TenantEdit> edits, Work& work) const;
  void adjust_counts(std::span<const TenantChange> changes);
  void adjust_counts(const TenantSettings& settings, int64_t step);

  std::unique_ptr<TenantStore> store_;
  TenantTable& table_;
  TenantHost host_;
  uint64_t count_ = 0;
  std::map<std::string, uint64_t> counts_by_plan_;  // by its name in lower case
};

}  // namespace sluice
