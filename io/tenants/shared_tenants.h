#pragma once

#include <cstdint>
#include <deque>

#include "io/admin/exchange.h"
#include "io/journal/journal.h"
#include "io/tenants/tenant_service.h"

namespace sluice {

// A cluster node's tenants: it keeps the workers' table in step with the journal, and writes changes there. Only the
// control thread uses it.
class SharedTenants {
 public:
  // The journal's subject must be tenant_journal_subject().
  SharedTenants(journal::Journal& journal, TenantTable& table, TenantHost host);

  // Puts some of the journal's news in force, few enough to be quick. Returns whether that was all of it.
  bool follow();
  // Whether the table has held everything that etcd had, at least once.
  [[nodiscard]] bool is_loaded() const { return is_loaded_; }
  // Whether the latest follow() left nothing over.
  [[nodiscard]] bool is_current() const { return news_.changes.empty(); }

  // The path must be one that is_tenant_path() accepts. A change blocks until etcd has answered.
  void handle(const AdminRequest& request, const Respond& respond);
  void rehash();

  [[nodiscard]] const TenantService& service() const { return service_; }

 private:
  class Store;

  journal::Journal& journal_;
  journal::Journal::News news_;  // what is left of that which was last taken
  size_t followed_count_ = 0;    // of the first changes in it
  bool is_loaded_ = false;
  bool has_written_ = false;  // for the request in hand
  TenantService service_;
};

}  // namespace sluice
