#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "io/etcd/client.h"
#include "io/journal/options.h"
#include "io/pools/pool_service.h"
#include "io/tenants/tenant_host.h"
#include "tables/limits/tenant_table.h"

namespace sluice {

// A cluster node's pools and tenants, which etcd keeps. Every node follows them, and only the holder of the leader key
// changes them. The control thread calls every method. `now_ms` is the cluster's clock, which may step either way.
class SharedServices {
 public:
  struct Options {
    etcd::Options etcd;
    std::string cluster;
    PoolService::Options pools;  // its state_dir, which may be empty, gets a mirror of both pools and tenants
    journal::Tuning tuning = {};
  };

  // It never waits for etcd, and calls no function of the host but rules(). Later on, `for_each_task` and `decide` are
  // called only within handle(), or while this node has the lease. Throws, naming the cause, for bad options of etcd.
  SharedServices(Options options, TenantTable& table, TenantHost host, PoolService::Post post,
                 PoolService::Decide decide);
  // Answers the requests that still wait, and completes the mirror. It calls no function of the host.
  ~SharedServices();

  // Whether the table of tenants has held everything that etcd had, at least once.
  [[nodiscard]] bool is_loaded() const;
  // 0 if this node does not hold the leader key.
  void set_lease(uint64_t leader_key_create_revision);
  // Whether it has the lease, and has caught up with everything that was written before that.
  [[nodiscard]] bool takes_changes() const;
  // Whether etcd is failing it, as when that is full, so that waiting for takes_changes() would be of no use.
  [[nodiscard]] bool has_trouble() const;

  // The routes of tenants and pools; 404 for any other. Without the lease, reads are answered from the latest copy, and
  // changes get 503. With it, a request may wait a little while the node catches up.
  void handle(const AdminRequest& request, const Respond& respond, uint64_t now_ms);
  // Call it before a handover. It finishes the writes under way, answers long polls as if their time were up, and then
  // behaves as after set_lease(0).
  void release();
  // Fills the table of tenants anew. Call it when the rules in force have got another seed.
  void rehash_tenants();

  // Call it every 50 ms or so.
  void tick(uint64_t now_ms);
  void set_prices(const Prices& prices);
  // Empty unless this node is the last that had the lease.
  [[nodiscard]] std::vector<PoolStatistics> pool_statistics(uint64_t now_ms);
  [[nodiscard]] uint64_t tenant_count() const;
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice
