#include "io/server/shared_services.h"

#include <atomic>
#include <chrono>
#include <utility>

#include "io/base/contain.h"
#include "io/pools/journal_rows.h"
#include "io/pools/shared_pools.h"
#include "io/tenants/journal_rows.h"
#include "io/tenants/routes.h"
#include "io/tenants/shared_tenants.h"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;
using Access = journal::Status::Access;

// How long, and how many, requests may wait while the node catches up. After that they are answered as things stand.
constexpr std::chrono::milliseconds kLongestWait{2500};
constexpr size_t kMaxWaiting = 1000;

journal::Options journal_options_of(const SharedServices::Options& options) {
  return {options.etcd, options.cluster, options.pools.state_dir, options.tuning};
}

}  // namespace

class SharedServices::Parts {
 public:
  Parts(Options options, TenantTable& table, TenantHost host, PoolService::Post post, PoolService::Decide decide)
      : post_(std::move(post)),
        tenant_journal_(journal_options_of(options), tenant_journal_subject(), [this] { post_follow(); }),
        pool_journal_(journal_options_of(options), pools::journal_subject(), [this] { post_follow(); }),
        tenants_(tenant_journal_, table, std::move(host)),
        // Without the lease, the orders that a check would have paced cannot be saved either.
        pools_(pool_journal_, std::move(options.pools), post_,
               [this, paced = std::move(decide)](std::span<const Check> checks, std::span<Answer> answers) {
                 if (paced && has_lease_) paced(checks, answers);
               }) {}

  ~Parts() {
    *is_alive_ = has_lease_ = false;
    run_contained("stopping the pools and tenants", [&] {
      refuse_waiting(admin_error(503, "ShuttingDown", "the server is stopping"));
      pools_.stop_service();
    });
    tenant_journal_.begin_stopping();
    pool_journal_.begin_stopping();
  }

  [[nodiscard]] bool is_loaded() const { return tenants_.is_loaded(); }

  void set_lease(uint64_t lease) {
    has_lease_ = lease != 0;
    tenant_journal_.set_lease(lease);
    pool_journal_.set_lease(lease);
    if (has_lease_) return post_follow();
    run_contained("giving up the pools and tenants", [&] {
      refuse_waiting(admin_error(503, "LeaseNotHeld", "this node lost the lease in etcd before it had caught up"));
      pools_.follow();
    });
  }

  // Pools that cannot be read never become writable, which is no reason to hold up the tenants.
  [[nodiscard]] bool takes_changes() const {
    const Access pools = pool_journal_.status().access;
    return tenants_.is_loaded() && tenants_.is_current() && tenant_journal_.status().access == Access::writable &&
           (pools == Access::writable || pools == Access::unreadable);
  }

  [[nodiscard]] bool has_trouble() const {
    return tenant_journal_.status().has_trouble() || pool_journal_.status().has_trouble();
  }

  void handle(const AdminRequest& request, const Respond& respond, uint64_t now_ms) {
    now_ms_ = now_ms;
    answer_waiting(false);
    if (!is_catching_up(request) || waiting_.size() >= kMaxWaiting) return answer(request, respond);
    waiting_.push_back({request, respond, Clock::now() + kLongestWait});
  }

  void release() {
    answer_waiting(true);
    pools_.end_service();
    set_lease(0);
  }

  void rehash_tenants() { tenants_.rehash(); }

  void tick(uint64_t now_ms) {
    now_ms_ = now_ms;
    follow();
    pools_.tick(now_ms);
  }

  SharedPools& pools() { return pools_; }
  [[nodiscard]] uint64_t tenant_count() const { return tenants_.service().count(); }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> all;
    for (const std::vector<std::string>& some :
         {tenants_.service().warnings(), tenant_journal_.warnings(), pool_journal_.warnings(), pools_.warnings()})
      all.insert(all.end(), some.begin(), some.end());
    return all;
  }

 private:
  struct Waiting {
    AdminRequest request;
    Respond respond;
    Clock::time_point deadline;
  };

  // Any thread may call it.
  void post_follow() {
    if (is_follow_posted_.exchange(true)) return;
    post_([this, is_alive = is_alive_] {
      if (*is_alive) follow();
    });
  }

  void follow() {
    is_follow_posted_ = false;
    if (!tenants_.follow()) post_follow();
    pools_.follow();
    answer_waiting(false);
  }

  // Reads wait too, since the last leader may have answered changes that this node has not seen yet.
  [[nodiscard]] bool is_catching_up(const AdminRequest& request) const {
    if (!has_lease_) return false;
    if (!is_tenant_path(request.path)) return pool_journal_.status().access == Access::catching_up;
    return !tenants_.is_current() || tenant_journal_.status().access == Access::catching_up;
  }

  void answer_waiting(bool is_time_up) {
    for (Waiting& each : std::exchange(waiting_, {})) {
      if (!is_time_up && Clock::now() < each.deadline && is_catching_up(each.request)) {
        waiting_.push_back(std::move(each));
      } else {
        run_contained("answering a request that waited", [&] { answer(each.request, each.respond); });
      }
    }
  }

  void refuse_waiting(const AdminResponse& error) {
    for (const Waiting& each : std::exchange(waiting_, {})) each.respond(error);
  }

  void answer(const AdminRequest& request, const Respond& respond) {
    is_tenant_path(request.path) ? tenants_.handle(request, respond) : pools_.handle(request, respond, now_ms_);
  }

  // The journals' threads use these three.
  const PoolService::Post post_;
  const std::shared_ptr<bool> is_alive_ = std::make_shared<bool>(true);
  std::atomic<bool> is_follow_posted_ = false;

  bool has_lease_ = false;
  uint64_t now_ms_ = 0;
  std::vector<Waiting> waiting_;
  journal::Journal tenant_journal_;
  journal::Journal pool_journal_;
  SharedTenants tenants_;
  SharedPools pools_;
};

SharedServices::SharedServices(Options options, TenantTable& table, TenantHost host, PoolService::Post post,
                               PoolService::Decide decide)
    : parts_(std::make_unique<Parts>(std::move(options), table, std::move(host), std::move(post), std::move(decide))) {}

SharedServices::~SharedServices() = default;

bool SharedServices::is_loaded() const { return parts_->is_loaded(); }
void SharedServices::set_lease(uint64_t leader_key_create_revision) { parts_->set_lease(leader_key_create_revision); }
bool SharedServices::takes_changes() const { return parts_->takes_changes(); }
bool SharedServices::has_trouble() const { return parts_->has_trouble(); }

void SharedServices::handle(const AdminRequest& request, const Respond& respond, uint64_t now_ms) {
  parts_->handle(request, respond, now_ms);
}

void SharedServices::release() { parts_->release(); }
void SharedServices::rehash_tenants() { parts_->rehash_tenants(); }
void SharedServices::tick(uint64_t now_ms) { parts_->tick(now_ms); }
void SharedServices::set_prices(const Prices& prices) { parts_->pools().set_prices(prices); }
std::vector<PoolStatistics> SharedServices::pool_statistics(uint64_t now_ms) {
  return parts_->pools().statistics(now_ms);
}
uint64_t SharedServices::tenant_count() const { return parts_->tenant_count(); }
std::vector<std::string> SharedServices::warnings() const { return parts_->warnings(); }

}  // namespace sluice
