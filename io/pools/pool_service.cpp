// A request changes the fleet in memory at once, and its answer is held until the ledger has that change. What changes
// during one write goes into the next. If a write fails, the fleet is rebuilt from the ledger and every held request is
// refused, so memory never stays ahead of the disk.
#include "io/pools/pool_service.h"

#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "engine/pools/stand_in.h"
#include "io/formats/text.h"
#include "io/pools/ledger_thread.h"
#include "io/pools/names.h"
#include "io/pools/routes.h"

namespace sluice {

using namespace pools;

namespace {

constexpr size_t kMaxWaiting = 1000;
constexpr uint64_t kQuietAfterFailureMs = 5000;  // until changes that nobody waits for are written again
constexpr Durations kStandInDurations = {.create_ms = 2000, .start_ms = 1000, .resume_ms = 500, .stop_ms = 500};
constexpr const char* kStandInDetails = R"({"standIn":"no such machine exists: the server runs --simulate-machines"})";

struct Exchange {
  Reply reply;
  Respond respond;
  uint64_t deadline_ms = 0;
  bool saved = false;  // the request's own change is in the ledger, and it has gone on to wait
};

}  // namespace

class PoolService::Parts {
 public:
  Parts(Options options, Post post, Decide decide)
      : options_(std::move(options)), post_(std::move(post)), throttle_(std::move(decide)) {
    if (!options_.state_dir.empty()) {
      open_ledger();
    } else if (options_.simulate_machines) {
      build_fleet({});
    } else {
      outage_ = admin_error(409, "PoolsNeedState",
                            "pools need a ledger: start the server with --state DIR, or try them out with "
                            "--simulate-machines");
    }
  }

  ~Parts() {
    alive_.reset();
    if (writing_) finish_write();
    if (fleet_) start_write();
    if (writing_) finish_write();
    refuse(waiting_, admin_error(503, "ShuttingDown", "the server is stopping"));
  }

  void handle(const AdminRequest& request, Respond respond, uint64_t server_ms) {
    if (!fleet_) return respond(is_pool_path(request.path) ? outage_ : no_such_route(request.path));
    advance(server_ms);
    Reply reply = route(context(), request);
    if (reply.response && (request.method == "GET" || reply.response->status >= 400)) {
      return respond(std::move(*reply.response));
    }
    const uint64_t deadline_ms = now_ms() + server_duration_ms(reply.wait_ms);
    unsaved_.push_back({std::move(reply), std::move(respond), deadline_ms});
    advance(server_ms);  // the stand-in takes the new orders
    proceed();
  }

  void tick(uint64_t server_ms) {
    if (!fleet_) return;
    advance(server_ms);
    proceed();
  }

  std::vector<PoolStatistics> statistics(uint64_t server_ms) {
    std::vector<PoolStatistics> pools;
    if (!fleet_) return pools;
    advance(server_ms);
    for (const ScaleSet* set : fleet_->books().pools_by_name()) {
      pools.push_back({id_text(set->pool.id, kPoolType), set->pool.id.name, set->healthy(), set->target(),
                       set->ready_count(), set->pooled_count(), set->instances.size(), set->tally.warm, set->tally.cold,
                       set->cost_per_hour(options_.prices), set->usage_at(now_ms(), options_.prices).cost});
    }
    return pools;
  }

  void set_prices(const Prices& prices) {
    options_.prices = prices;
    if (fleet_) fleet_->set_prices(prices);
  }

 private:
  [[nodiscard]] uint64_t now_ms() const { return fleet_->books().now_ms(); }
  [[nodiscard]] uint64_t server_duration_ms(uint64_t real_ms) const {
    return static_cast<uint64_t>(static_cast<double>(real_ms) * options_.time_scale);
  }
  [[nodiscard]] std::string ledger_path() const { return fmt::format("{}/{}", options_.state_dir, kLedgerFileName); }
  RouteContext context() { return {*fleet_, throttle_, options_.time_scale, options_.simulate_machines}; }

  void open_ledger() {
    std::unique_ptr<Ledger> ledger;
    try {
      ledger = std::make_unique<Ledger>(ledger_path());
      build_fleet(ledger->read());
    } catch (const LedgerError& error) {
      if (error.kind == LedgerError::Kind::damaged) return give_up(error.what());
      throw std::runtime_error(fmt::format("cannot open the pool ledger {}: {}", ledger_path(), error.what()));
    } catch (const std::runtime_error& contradiction) {
      return give_up(contradiction.what());
    }
    ledger_.emplace(std::move(ledger), [this, alive = std::weak_ptr(alive_)] {
      post_([this, alive] {
        if (alive.expired()) return;
        finish_write();
        if (fleet_) proceed();
      });
    });
  }

  void build_fleet(Records records) {
    fleet_.emplace(Fleet::Options{options_.prices, !options_.state_dir.empty()}, std::move(records));
    if (options_.simulate_machines) stand_in_.emplace(kStandInDurations, kStandInDetails);
  }

  // Starting afresh would lose track of machines that cost money, and refusing to start would stop all decisions.
  void give_up(std::string_view cause) {
    fleet_.reset();
    const std::string message =
        fmt::format("the pool ledger {} is damaged ({}), so pools are off; restore it or move it away, and restart",
                    ledger_path(), printable(cause));
    fmt::print(stderr, "sluice: {}\n", message);
    outage_ = admin_error(503, "LedgerDamaged", message);
  }

  void advance(uint64_t server_ms) {
    // If the clock has gone back since the ledger was written, time goes on from where the ledger left it.
    if (!clock_lead_ms_) clock_lead_ms_ = now_ms() - std::min(now_ms(), server_ms);
    if (stand_in_) return stand_in_->run_until(*fleet_, server_ms + *clock_lead_ms_, throttle_);
    fleet_->advance(server_ms + *clock_lead_ms_);
  }

  // Takes every held request as far as it can go.
  void proceed() {
    poll_waiting();
    if (!unsaved_.empty() || now_ms() >= quiet_until_ms_) start_write();
  }

  // Newest first: a provisioner that has gone away leaves an old request behind, and orders would be lost on it.
  void poll_waiting() {
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto exchange = next++;
      const bool one_too_many = next == waiting_.end() && waiting_.size() > kMaxWaiting;
      exchange->reply.response = exchange->reply.poll(context(), now_ms() >= exchange->deadline_ms || one_too_many);
      if (exchange->reply.response) unsaved_.splice(unsaved_.end(), waiting_, exchange);
    }
  }

  void start_write() {
    if (writing_) return;
    if (!fleet_->books().has_changes()) return release(unsaved_);
    ledger_->start(fleet_->take_changes());
    writing_ = true;
    being_saved_.splice(being_saved_.end(), unsaved_);
  }

  void finish_write() {
    LedgerThread::Outcome outcome = ledger_->finish();
    writing_ = false;
    if (!outcome.error) return release(being_saved_);

    being_saved_.splice(being_saved_.end(), unsaved_);
    if (!outcome.saved) {
      give_up(outcome.error->what());
      being_saved_.splice(being_saved_.end(), waiting_);
      return refuse(being_saved_, outage_);
    }
    const std::string message = fmt::format("cannot write the pool ledger {}: {}; the change was not made",
                                            ledger_path(), outcome.error->what());
    if (now_ms() >= quiet_until_ms_) fmt::print(stderr, "sluice: {}\n", message);
    const uint64_t failed_at_ms = now_ms();
    quiet_until_ms_ = failed_at_ms + server_duration_ms(kQuietAfterFailureMs);
    build_fleet(std::move(*outcome.saved));
    fleet_->advance(failed_at_ms);
    const bool full = outcome.error->kind == LedgerError::Kind::full;
    refuse(being_saved_, admin_error(full ? 507 : 503, "LedgerWriteFailed", message));
  }

  // All that these requests changed or saw is in the ledger.
  void release(std::list<Exchange>& exchanges) {
    while (!exchanges.empty()) {
      Exchange& exchange = exchanges.front();
      if (exchange.reply.response) {
        exchange.respond(std::move(*exchange.reply.response));
        exchanges.pop_front();
      } else {
        exchange.saved = true;
        waiting_.splice(waiting_.begin(), exchanges, exchanges.begin());
      }
    }
  }

  // A claim that is in the ledger stands, so its maker gets the instance as it is, and not the error.
  void refuse(std::list<Exchange>& exchanges, const AdminResponse& error) {
    for (const Exchange& exchange : std::exchange(exchanges, {})) {
      const bool stands = fleet_ && exchange.saved && exchange.reply.poll_only_looks;
      exchange.respond(stands ? *exchange.reply.poll(context(), true) : error);
    }
  }

  Options options_;
  Post post_;
  Throttle throttle_;
  std::optional<Fleet> fleet_;
  AdminResponse outage_;  // why there is no fleet
  std::optional<StandIn> stand_in_;
  std::optional<uint64_t> clock_lead_ms_;

  std::list<Exchange> unsaved_;
  std::list<Exchange> being_saved_;
  std::list<Exchange> waiting_;
  bool writing_ = false;
  uint64_t quiet_until_ms_ = 0;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::optional<LedgerThread> ledger_;  // last, so that its thread ends first
};

PoolService::PoolService(Options options, Post post, Decide decide)
    : parts_(std::make_unique<Parts>(std::move(options), std::move(post), std::move(decide))) {}

PoolService::~PoolService() = default;

void PoolService::handle(const AdminRequest& request, Respond respond, uint64_t now_ms) {
  parts_->handle(request, std::move(respond), now_ms);
}

void PoolService::tick(uint64_t now_ms) { parts_->tick(now_ms); }
std::vector<PoolStatistics> PoolService::statistics(uint64_t now_ms) { return parts_->statistics(now_ms); }
void PoolService::set_prices(const Prices& prices) { parts_->set_prices(prices); }

}  // namespace sluice
