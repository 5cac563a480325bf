// A request changes the fleet in memory at once, but its answer is held back until the change has been written to the
// ledger. Changes that are made during one write go into the next. If a write fails, or an exception interrupts a
// change, the fleet is rebuilt from the ledger and the held requests are refused. So no client is told of a change that
// is not on disk, and a fleet that is half changed is neither used nor saved.
#include "io/pools/pool_service.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/pools/simulated_provisioner.h"
#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/journal/refusal.h"
#include "io/pools/held_requests.h"
#include "io/pools/ledger_thread.h"
#include "io/pools/machine_kind.h"
#include "io/pools/pool_statistics.h"
#include "io/pools/saved_json.h"
#include "io/pools/time_zones.h"

namespace sluice {

using namespace pools;

namespace {

// After a failed write, how long to put off writes that no request waits for.
constexpr uint64_t kQuietAfterFailureMs = 5000;
// The least time between two attempts to rebuild a fleet that was dropped.
constexpr uint64_t kRebuildEveryMs = 1000;
constexpr Durations kSimulatedDurations = {.create_ms = 2000, .start_ms = 1000, .resume_ms = 500, .stop_ms = 500};
constexpr const char* kSimulatedDetails =
    R"({"standIn":"no such machine exists: the server runs --simulate-machines"})";

// Empty unless the error is of that type.
template <class Error>
std::optional<Error> thrown_as(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& thrown) {
    return thrown;
  } catch (...) {
    return std::nullopt;
  }
}

std::optional<DatabaseError::Kind> kind_of(const std::exception_ptr& error) {
  const std::optional<DatabaseError> thrown = thrown_as<DatabaseError>(error);
  return thrown ? std::optional(thrown->kind) : std::nullopt;
}

}  // namespace

class PoolService::Parts {
 public:
  Parts(Options options, Post post, Decide decide)
      : options_(std::move(options)),
        post_(std::move(post)),
        throttle_(std::move(decide)),
        saves_changes_(!options_.state_dir.empty()) {
    if (saves_changes_) {
      open_ledger();
    } else if (options_.simulate_machines) {
      build_fleet({});
    } else {
      is_off_ = true;
      outage_ = admin_error(409, "PoolsNeedState",
                            "pools need a ledger: start the server with --state DIR, or try them out with "
                            "--simulate-machines");
    }
  }

  Parts(Options options, std::unique_ptr<RecordStore> store, Post post, Decide decide)
      : options_(std::move(options)), post_(std::move(post)), throttle_(std::move(decide)), saves_changes_(true) {
    build_fleet(store->read());
    start_ledger_thread(std::move(store));
  }

  ~Parts() {
    alive_.reset();
    guard([&] {
      if (is_ledger_busy()) finish_ledger_job();
      if (fleet_) start_write(false);
      if (is_ledger_busy()) finish_ledger_job();
    });
    run_contained("stopping the pools",
                  [&] { held_.refuse_all(admin_error(503, "ShuttingDown", "the server is stopping")); });
  }

  void handle(const AdminRequest& request, Respond respond, uint64_t server_ms) {
    guard([&] { advance(server_ms); });
    if (fleet_ && request.method == "GET") {
      return send(respond, [&] { return route(context(), request).response.value_or(AdminResponse{}); });
    }
    guard([&] {
      if (fleet_) change(request, respond);
    });
    if (respond)
      send(respond,
           [&] { return is_pool_path(request.path, options_.azure_shapes) ? outage_ : no_such_route(request.path); });
  }

  void answer_waiting_requests() {
    guard([&] {
      if (is_ledger_busy()) finish_ledger_job();
      while (fleet_ && held_.has_any()) {
        held_.poll(context(), true);
        start_write(false);
        if (is_ledger_busy()) finish_ledger_job();
      }
    });
  }

  void tick(uint64_t server_ms) {
    guard([&] {
      advance(server_ms);
      if (fleet_) fleet_->review_health();
      proceed();
    });
  }

  std::vector<PoolStatistics> statistics(uint64_t server_ms) {
    guard([&] { advance(server_ms); });
    return fleet_ ? statistics_of(context(), options_.prices) : std::vector<PoolStatistics>();
  }

  void set_prices(const Prices& prices) {
    options_.prices = prices;
    guard([&] {
      if (fleet_) fleet_->set_prices(prices);
    });
  }

 private:
  [[nodiscard]] uint64_t now_ms() const { return fleet_->fleet_state().now_ms(); }
  [[nodiscard]] uint64_t server_duration_ms(uint64_t real_ms) const {
    return static_cast<uint64_t>(static_cast<double>(real_ms) * options_.time_scale);
  }
  [[nodiscard]] std::string ledger_path() const { return fmt::format("{}/{}", options_.state_dir, kLedgerFileName); }
  [[nodiscard]] bool is_ledger_busy() const { return ledger_ && ledger_->is_busy(); }
  RouteContext context() {
    return {
        *fleet_, throttle_, options_.time_scale, options_.simulate_machines, ledger_trouble_, options_.azure_shapes};
  }

  // Everything that changes the fleet runs under this.
  void guard(const auto& work) noexcept {
    if (const std::exception_ptr error = thrown_by(work)) drop_fleet(error);
  }

  // Damage turns the pools off: an empty ledger would lose track of machines that cost money, and ending the process
  // would stop the rate limiter too. After any other error, `proceed` rebuilds the fleet.
  void drop_fleet(const std::exception_ptr& error) noexcept {
    fleet_.reset();
    simulated_provisioner_.reset();
    is_off_ = kind_of(error) == DatabaseError::Kind::damaged;
    run_contained("saying why the pools stopped", [&] {
      const std::string message =
          is_off_ ? fmt::format(
                        "the pool ledger {} is damaged ({}), so pools are off; restore it, or move pools.* "
                        "away to start afresh, and restart",
                        ledger_path(), cause_of(error))
                  : fmt::format("pools are paused ({}) until they are {}; the change was not made", cause_of(error),
                                ledger_ ? "read from their ledger again" : "emptied, since they have no ledger");
      outage_ = admin_error(503, is_off_ ? "LedgerDamaged" : "PoolsUnavailable", message);
      log_warning(message);
    });
    is_off_ ? held_.refuse_all(outage_) : held_.refuse_unsaved(outage_);
  }

  void open_ledger() {
    auto ledger = std::make_unique<Ledger>(ledger_path());
    const std::exception_ptr error = thrown_by([&] { build_fleet(ledger->read()); });
    if (error && kind_of(error) == DatabaseError::Kind::other) {
      throw std::runtime_error(fmt::format("cannot open the pool ledger {}: {}", ledger_path(), cause_of(error)));
    }
    start_ledger_thread(std::move(ledger));
    if (error) return drop_fleet(error);
    if (machine_kind_ == MachineKind::unknown) {
      log_warning(fmt::format("the pool ledger {} does not record whether its machines are real or simulated; {}",
                              ledger_path(),
                              options_.simulate_machines ? "--simulate-machines would lose track of real ones"
                                                         : "they are taken to be real"));
    }
    // This first write creates or converts the ledger, and shows whether it can be written.
    guard([&] {
      start_write(true);
      finish_ledger_job();
    });
  }

  void start_ledger_thread(std::unique_ptr<RecordStore> store) {
    ledger_ = std::make_unique<LedgerThread>(std::move(store), [this, alive = std::weak_ptr(alive_)] {
      post_([this, alive] {
        if (!alive.expired()) guard([&] { proceed(); });
      });
    });
  }

  void build_fleet(Records records) {
    fleet_.reset();
    const MachineKind kind = machine_kind_for(records, options_.simulate_machines);
    try {
      require_saved_json(records);
      fleet_ = std::make_unique<Fleet>(
          Fleet::Options{.prices = options_.prices, .note_changes = saves_changes_, .time_zones = system_time_zones},
          std::move(records));
    } catch (const std::runtime_error& contradiction) {
      throw DatabaseError(DatabaseError::Kind::damaged, contradiction.what());
    }
    machine_kind_ = kind;
    if (options_.simulate_machines) simulated_provisioner_.emplace(kSimulatedDurations, kSimulatedDetails);
    held_.answer_standing_claims(context());
  }

  void advance(uint64_t server_ms) {
    server_ms_ = server_ms;
    if (!fleet_) return;
    // If the clock has gone back since the ledger was written, time goes on from where the ledger left it.
    if (!clock_lead_ms_) clock_lead_ms_ = now_ms() - std::min(now_ms(), server_ms);
    set_calendar();
    if (simulated_provisioner_)
      return simulated_provisioner_->run_until(*fleet_, server_ms + *clock_lead_ms_, throttle_);
    fleet_->advance(server_ms + *clock_lead_ms_);
  }

  void set_calendar() {
    const int64_t offset_ms = options_.calendar_offset_ms ? options_.calendar_offset_ms() : 0;
    const uint64_t lead_ms = clock_lead_ms_.value_or(0);
    fleet_->set_calendar(server_ms_ + lead_ms, offset_ms - static_cast<int64_t>(lead_ms));
  }

  // Leaves `respond` empty once the request is answered or held.
  void change(const AdminRequest& request, Respond& respond) {
    RouteResult reply = held_.is_full()
                            ? RouteResult{admin_error(503, "TooManyPending", "too many changes wait for the ledger")}
                            : route(context(), request);
    if (reply.response && reply.response->status >= 400) {
      return send(std::exchange(respond, nullptr), [&error = *reply.response] { return std::move(error); });
    }
    if (reply.is_order_success && !options_.simulate_machines) machine_kind_ = MachineKind::real;
    const uint64_t deadline_ms = now_ms() + server_duration_ms(reply.wait_ms);
    held_.add(std::move(reply), respond, deadline_ms);
    advance(server_ms_);  // lets the simulated provisioner take the new orders
    proceed();
  }

  // Answers the requests that can now be answered, and gives the ledger its next job if one is due.
  void proceed() {
    if (ledger_ && ledger_->has_finished()) finish_ledger_job();
    if (!fleet_) return start_rebuilding();
    held_.poll(context());
    const bool is_quiet = server_ms_ < quiet_until_ms_;
    // While writes fail, one is tried now and then even with no changes, so that the pools get healthy by themselves.
    if (held_.has_unsaved() || !is_quiet) start_write(!is_quiet && !ledger_trouble_.empty());
  }

  void start_rebuilding() {
    if (is_off_ || is_ledger_busy() || server_ms_ < rebuild_at_ms_) return;
    rebuild_at_ms_ = server_ms_ + server_duration_ms(kRebuildEveryMs);
    ledger_ ? ledger_->start_reading() : build_fleet({});
  }

  void start_write(bool even_if_unchanged) {
    if (is_ledger_busy()) return;
    if (!fleet_->fleet_state().has_changes()) {
      held_.on_nothing_to_write();
      if (!even_if_unchanged) return;
    }
    Records changes = fleet_->take_changes();
    changes.machine_kind = machine_kind_;
    ledger_->start(std::move(changes));
    held_.on_write_started();
  }

  void finish_ledger_job() {
    LedgerThread::Outcome outcome = ledger_->finish();
    if (outcome.write_error) held_.on_write_failed();
    if (outcome.read_error) std::rethrow_exception(outcome.read_error);
    if (!outcome.saved) {
      ledger_trouble_.clear();
      return held_.on_write_succeeded();
    }
    if (outcome.write_error) refuse_after(outcome.write_error);
    build_fleet(std::move(*outcome.saved));
    if (!clock_lead_ms_) return;
    set_calendar();
    fleet_->advance(server_ms_ + *clock_lead_ms_);
  }

  void refuse_after(const std::exception_ptr& write_error) {
    quiet_until_ms_ = server_ms_ + server_duration_ms(kQuietAfterFailureMs);
    if (const auto refused = thrown_as<journal::Refusal>(write_error)) {
      return held_.refuse_unsaved(admin_error(503, refused->code, refused->what()));
    }
    const std::string trouble =
        fmt::format("cannot write the pool ledger {}: {}", ledger_path(), cause_of(write_error));
    if (ledger_trouble_.empty()) log_warning(trouble);
    ledger_trouble_ = trouble;
    const bool is_full = kind_of(write_error) == DatabaseError::Kind::full;
    held_.refuse_unsaved(admin_error(is_full ? 507 : 503, "LedgerWriteFailed", trouble + "; the change was not made"));
  }

  Options options_;
  Post post_;
  Throttle throttle_;
  const bool saves_changes_;
  std::unique_ptr<Fleet> fleet_;
  MachineKind machine_kind_ = MachineKind::unknown;
  std::optional<SimulatedProvisioner> simulated_provisioner_;
  uint64_t server_ms_ = 0;  // the latest that any method was given
  std::optional<uint64_t> clock_lead_ms_;
  HeldRequests held_;

  // The response to every pool route while there is no fleet. This first one stays if there is no memory for a better.
  AdminResponse outage_ = admin_error(503, "PoolsUnavailable", "pools are paused (out of memory)");
  bool is_off_ = false;  // there will be no fleet until a restart
  uint64_t rebuild_at_ms_ = 0;
  std::string ledger_trouble_;  // why the latest write failed, if it did
  uint64_t quiet_until_ms_ = 0;

  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::unique_ptr<LedgerThread> ledger_;  // last, so that its thread ends first
};

PoolService::PoolService(Options options, Post post, Decide decide)
    : parts_(std::make_unique<Parts>(std::move(options), std::move(post), std::move(decide))) {}

PoolService::PoolService(Options options, std::unique_ptr<RecordStore> store, Post post, Decide decide)
    : parts_(std::make_unique<Parts>(std::move(options), std::move(store), std::move(post), std::move(decide))) {}

PoolService::~PoolService() = default;

void PoolService::handle(const AdminRequest& request, Respond respond, uint64_t now_ms) {
  parts_->handle(request, std::move(respond), now_ms);
}

void PoolService::answer_waiting_requests() { parts_->answer_waiting_requests(); }
void PoolService::tick(uint64_t now_ms) { parts_->tick(now_ms); }
std::vector<PoolStatistics> PoolService::statistics(uint64_t now_ms) { return parts_->statistics(now_ms); }
void PoolService::set_prices(const Prices& prices) { parts_->set_prices(prices); }

}  // namespace sluice
