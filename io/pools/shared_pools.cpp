#include "io/pools/shared_pools.h"

#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/database/database_error.h"
#include "io/pools/journal_rows.h"
#include "io/pools/pool_statistics.h"
#include "io/pools/record_store.h"
#include "io/pools/saved_json.h"
#include "io/pools/time_zones.h"

namespace sluice {

using namespace pools;
using Access = journal::Status::Access;

namespace {

// Following another node's changes for readers may take one part in this many of the control thread's time.
constexpr int kViewTimeShare = 10;

Records records_of(const journal::Journal& journal) {
  return journal.copy().read([](const journal::State& state) { return records_in(state.rows); });
}

class JournalStore final : public RecordStore {
 public:
  JournalStore(journal::Journal& journal, uint64_t version, bool simulates_machines)
      : journal_(journal), version_(version), simulates_machines_(simulates_machines) {}

  Records read() override {
    Records records = records_of(journal_);
    // The simulated provisioner that took these orders has gone with its service, so nobody need wait for it.
    for (Machine& machine : records.machines) {
      if (simulates_machines_ && machine.lease_until_ms != 0) machine.lease_until_ms = records.counters.now_ms + 1;
    }
    return records;
  }

  void write(const Records& changes) override { journal_.write(rows_of(changes), version_); }

 private:
  journal::Journal& journal_;
  uint64_t version_;
  bool simulates_machines_;
};

journal::Refusal refusal_of_kind(bool simulates_machines) {
  return {
      "MachineKindMismatch",
      simulates_machines
          ? "the cluster's machines are real, so pools are off while this node leads; leave out --simulate-machines"
          : "the cluster's machines are simulated, so pools are off while this node leads; add --simulate-machines"};
}

AdminResponse response_for(const journal::Refusal& refusal) { return admin_error(503, refusal.code, refusal.what()); }

RouteContext reading_context(Fleet& fleet, const journal::Status& status, bool azure_shapes) {
  static const Throttle kNoThrottle;
  return {.fleet = fleet,
          .throttle = kNoThrottle,
          .ledger_trouble = status.has_trouble() ? status.cause : std::string_view(),
          .azure_shapes = azure_shapes};
}

}  // namespace

SharedPools::SharedPools(journal::Journal& journal, PoolService::Options options, PoolService::Post post,
                         PoolService::Decide decide)
    : journal_(journal), options_(std::move(options)), post_(std::move(post)), decide_(std::move(decide)) {}

journal::Status SharedPools::follow() {
  journal::Status status = journal_.status();
  if (status.access != Access::writable || status.version != service_version_) end_service();
  if (status.access == Access::writable && !service_) {
    view_.reset();
    service_version_ = status.version;
    try_building(status.version, [&] {
      service_.emplace(options_, std::make_unique<JournalStore>(journal_, status.version, options_.simulate_machines),
                       post_, decide_);
    });
  }
  if (view_ && view_->version != status.version && Clock::now() >= view_->rebuild_time) view_.reset();
  return status;
}

void SharedPools::end_service() {
  if (service_) service_->answer_waiting_requests();
  service_.reset();
}

bool SharedPools::try_building(uint64_t version, const std::function<void()>& build) {
  if (fault_ && fault_->version == version) return false;
  fault_.reset();
  try {
    build();
    return true;
  } catch (const std::runtime_error& error) {
    if (dynamic_cast<const std::system_error*>(&error) != nullptr) throw;  // as for want of a thread, which may pass
    const auto* const from_ledger = dynamic_cast<const DatabaseError*>(&error);
    const bool is_of_other_kind = from_ledger != nullptr && from_ledger->kind == DatabaseError::Kind::other;
    fault_ = {version, is_of_other_kind
                           ? refusal_of_kind(options_.simulate_machines)
                           : journal::Refusal("EtcdDataUnreadable",
                                              std::string("the pools in etcd are damaged: ") + error.what())};
    log_warning(fault_->refusal.what());
    return false;
  }
}

Fleet* SharedPools::viewed_fleet(const journal::Status& status, uint64_t now_ms) {
  const Clock::time_point start = Clock::now();
  // A fleet's time cannot go back, so one that has followed the clock too far is built again.
  if (view_ && now_ms < view_->asked_ms && start >= view_->rebuild_time) view_.reset();
  const auto build = [&] {
    Records records = records_of(journal_);
    require_saved_json(records);
    auto fleet = std::make_unique<Fleet>(Fleet::Options{.prices = options_.prices, .time_zones = system_time_zones},
                                         std::move(records));
    fleet->assume_polled();
    view_ = {std::move(fleet), status.version, now_ms, start + kViewTimeShare * (Clock::now() - start)};
  };
  if (fault_ && fault_->version == status.version) return nullptr;
  if (!view_ && !try_building(status.version, build)) return nullptr;
  view_->asked_ms = std::max(view_->asked_ms, now_ms);
  const uint64_t fleet_ms = std::max(now_ms, view_->fleet->fleet_state().now_ms());
  const int64_t offset_ms = options_.calendar_offset_ms ? options_.calendar_offset_ms() : 0;
  view_->fleet->set_calendar(fleet_ms, offset_ms - static_cast<int64_t>(fleet_ms - now_ms));
  view_->fleet->advance(now_ms);
  return view_->fleet.get();
}

void SharedPools::handle(const AdminRequest& request, const Respond& respond, uint64_t now_ms) {
  const journal::Status status = follow();
  if (service_) return service_->handle(request, respond, now_ms);
  if (!is_pool_path(request.path, options_.azure_shapes)) return respond(no_such_route(request.path));
  if (fault_ && fault_->version == status.version) return respond(response_for(fault_->refusal));
  const bool is_change = request.method != "GET";
  if (is_change || !status.is_loaded) return respond(response_for(status.refusal(is_change)));
  Fleet* const fleet = viewed_fleet(status, now_ms);
  if (fleet == nullptr) return respond(response_for(fault_.value().refusal));
  respond(route(reading_context(*fleet, status, options_.azure_shapes), request).response.value_or(AdminResponse{}));
}

void SharedPools::tick(uint64_t now_ms) {
  if (service_) service_->tick(now_ms);
}

void SharedPools::set_prices(const Prices& prices) {
  options_.prices = prices;
  if (service_) service_->set_prices(prices);
  if (view_) view_->fleet->set_prices(prices);
}

std::vector<PoolStatistics> SharedPools::statistics(uint64_t now_ms) {
  const journal::Status status = follow();
  if (!status.is_last_holder || !status.is_loaded) return {};
  if (service_) return service_->statistics(now_ms);
  Fleet* const fleet = viewed_fleet(status, now_ms);
  if (fleet == nullptr) return {};
  return statistics_of(reading_context(*fleet, status, options_.azure_shapes), options_.prices);
}

std::vector<std::string> SharedPools::warnings() const {
  if (!fault_ || fault_->version != journal_.status().version) return {};
  return {fault_->refusal.what()};
}

}  // namespace sluice
