#include "io/server/server.h"

#include <fcntl.h>
#include <malloc.h>

#include <csignal>

#include "io/base/contain.h"
#include "io/base/host.h"
#include "io/base/json_writer.h"
#include "io/base/log.h"
#include "io/base/systemd_notices.h"
#include "io/pools/routes.h"
#include "io/server/drain.h"
#include "io/state/file_format.h"
#include "io/stats/status_pages.h"
#include "io/tenants/routes.h"

namespace sluice {
namespace {

constexpr int kTickMs = 50;
constexpr int kLargeBlockBytes = 512 << 10;  // malloc gives a block of this size back to the kernel when it is freed
constexpr uint64_t kPassEveryMs = 60'000;
constexpr uint64_t kNoteTimeEveryMs = 1'000;
constexpr uint64_t kTrimEveryMs = 10'000;

// The instant that a clock under --time-scale may not pass. In memory it has only to stay clear of wrapping.
uint64_t latest_time_ns(const ServerOptions& options) {
  if (options.workers.time_scale == 1) return UINT64_MAX;
  return options.state_dir.empty() ? UINT64_MAX - 2 * kMaxThrottleSpanNs : kLatestScaledNs;
}

DecisionPorts open_decision_ports(const ServerOptions& options) {
  DecisionPorts ports;
  for (const Protocol& protocol : protocols()) ports.emplace_back(protocol, options.decision_ports[ports.size()]);
  return ports;
}

std::string reloaded_page(const std::vector<std::string>& warnings) {
  return json_object([&](JsonWriter& json) {
    json.member("reloaded", true);
    if (warnings.empty()) return;
    json.begin_array("warnings");
    for (const std::string& warning : warnings) json.value(warning);
    json.end_array();
  });
}

}  // namespace

Server::Server(std::string config_path, const ServerSettings& flags, std::string version)
    : rules_(std::move(config_path), flags.shadow.value_or(false)),
      options_(flags, rules_.first_file().server),
      cluster_options_(cluster_options_of(flags, rules_.first_file().server)),
      ports_(open_ports_once_rules_load()),
      admin_port_(options_.admin),
      peer_port_(cluster_options_ ? cluster_options_->peer_port : Listeners::Options{.port = "off"}),
      store_(open_bucket_store({.state_dir = options_.state_dir,
                                .shard_count = options_.shard_count,
                                .bucket_count = options_.bucket_count,
                                .wall_ns = ServerClock::wall_ns(),
                                .time_scale = options_.workers.time_scale,
                                .live_dir = options_.live_dir})),
      clock_(require_time_left({store_->opening_time_ns(), options_.workers.time_scale, latest_time_ns(options_)})),
      started_ms_(clock_.now().real_ms),
      own_statistics_{std::move(version), "", 0, store_->table_bytes()},
      group_(start_rules()),
      calendar_(group_, clock_, *store_),
      tenants_(cluster_options_ ? nullptr
                                : std::make_unique<TenantService>(open_tenant_store(options_.state_dir), group_.tenants,
                                                                  tenant_host())),
      workers_(group_, options_.io, ports_, clock_) {
  start_services();
  own_statistics_.io = workers_.uses_uring() ? "uring" : "epoll";
  for (const std::string& warning : rules_.first_file().warnings) log_warning(warning);
  for (const std::string& warning : tenant_warnings()) log_warning(warning);
  // By default malloc raises this threshold whenever a large block is freed, and keeps later ones in its heap. The
  // buffers of connections that were cut for holding too much would then stay resident.
  mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);
  if (admin_port_.is_on()) {
    admin_.emplace(
        Descriptor(fcntl(admin_port_.stream(0), F_DUPFD_CLOEXEC, 0), "fcntl").release(), options_.admin_access,
        [this](const AdminRequest& request, const Respond& respond) { answer(request, respond); }, AdminLimits{},
        AdminHost{.post = [this](std::function<void()> job) { control_.post(std::move(job)); },
                  .has_stuck_worker = [this] { return group_.has_stuck_worker(); },
                  .why_not_ready = [this] { return why_not_ready(); }});
  }
  malloc_trim(0);
}

DecisionPorts Server::open_ports_once_rules_load() {
  rules_.load_rls(options_.rls);
  return open_decision_ports(options_);
}

WorkerGroup Server::start_rules() {
  RuleKeeper::Host host{.now_ms = [this] { return now_ms(); },
                        .take_survey = [this](LimitSurvey& survey) { workers_.take_survey(survey); },
                        .switch_to =
                            [this](const Rules& rules) {
                              group_.begin_reload(rules);
                              group_.reload.await();
                              if (cluster_) cluster_->await_turn();
                            },
                        .set_prices =
                            [this](const Prices& prices) {
                              cluster_ ? cluster_->services().set_prices(prices) : pools_->set_prices(prices);
                            },
                        .tenant_warnings = [this] { return tenant_warnings(); }};
  if (cluster_options_) host.publish = [this](std::string rules) { cluster_->publish_rules(std::move(rules)); };
  const Rules& rules = rules_.start(*store_, options_.shard_count, std::move(host));
  WorkerSettings settings = options_.workers;
  settings.is_in_cluster = cluster_options_.has_value();
  return {tables_of(*store_, options_.shard_count), std::move(settings), rules};
}

void Server::start_services() {
  const PoolService::Options pools{
      options_.state_dir,         options_.simulate_machines, static_cast<double>(options_.workers.time_scale),
      rules_.first_file().prices, options_.azure_shapes,      [this] { return group_.calendar_offset_ms.load(); }};
  const auto decide = [this](std::span<const Check> checks, std::span<Answer> answers) {
    workers_.decide(checks, answers);
  };
  if (!cluster_options_) {
    pools_ = std::make_unique<PoolService>(
        pools, [this](std::function<void()> job) { control_.post(std::move(job)); }, decide);
    return;
  }
  if (cluster_options_->token.empty() && options_.admin_access.has_tokens()) {
    log_warning(
        "the admin port has tokens, but any local user can do as much through the peer port; give --peer-token-file");
  }
  cluster_ = std::make_unique<ClusterMember>(
      *cluster_options_, peer_port_,
      ClusterMember::Host{control_, group_, clock_, *store_, rules_, tenant_host(), pools, decide});
  why_cluster_not_ready_ = cluster_->readiness_probe();
}

std::vector<std::string> Server::tenant_warnings() const {
  return cluster_ ? cluster_->services().warnings() : tenants_->warnings();
}

TenantHost Server::tenant_host() {
  return {.rules = [this]() -> const Rules& { return rules_.rules(); },
          .for_each_task = [this](std::span<const Task> tasks,
                                  const TaskVisitor& visit) { workers_.for_each_task(tasks, visit); },
          .await_readers =
              [this] {
                workers_.await_turns();
                if (cluster_) cluster_->await_turn();
              }};
}

// Returns its argument, so that the constructor can refuse before any port is answered.
const ServerClock& Server::require_time_left(const ServerClock& clock) const {
  if (!clock.has_run_out()) return clock;
  throw std::runtime_error(
      options_.state_dir.empty()
          ? "--time-scale has run the clock as far as it can go; start the server again"
          : "--time-scale has run the saved clock to the year 2230, which is as far as it can go; start without "
            "--time-scale, or with a new --state folder");
}

void Server::run() {
  announce_ready();
  last_pass_ms_ = now_ms();
  while (tick(cluster_ && cluster_->is_busy() ? Drain::kStepMs : kTickMs)) {
  }
  is_stopping_ = true;
  announce_stopping();
  log_info("stopping");
  // A second signal cuts all that is left short.
  const auto tick_until = [this](const auto& is_done) {
    while (!is_done()) {
      if (!tick(Drain::kStepMs)) return false;
    }
    return true;
  };
  const auto is_relieved = [this] { return !cluster_ || cluster_->is_relieved(); };
  if (cluster_) cluster_->begin_leaving();
  if (!tick_until(is_relieved)) return;
  Drain drain(workers_, ports_, admin_ ? &*admin_ : nullptr, admin_port_);
  if (!tick_until([&] { return drain.advance(); })) return;
  if (cluster_) cluster_->retire();
  tick_until(is_relieved);
}

bool Server::tick(int wait_ms) {
  const int signal = control_.wait(wait_ms);
  if (!cluster_ || cluster_->leads()) calendar_.keep();
  if (signal == SIGHUP) run_contained("the reload", [&] { reload(); });
  const ClockReading now = require_time_left(clock_).now();
  run_contained("following --rls-config",
                [&] { cluster_ ? cluster_->follow_rls_folder(now.real_ms) : rules_.follow_rls_folder(now.real_ms); });
  run_contained("the upkeep of pools", [&] { cluster_ ? cluster_->tick() : pools_->tick(now.server_ns / kNsPerMs); });
  run_contained("logging closed connections", [&] {
    for (const std::string& line : group_.cuts.take_lines(now.real_ms)) log_warning(line);
  });
  // A node's clock can be set back to its leader's, and then the difference wraps.
  if (now.server_ns / kNsPerMs - last_pass_ms_ >= kPassEveryMs) {
    last_pass_ms_ = now.server_ns / kNsPerMs;
    run_contained("starting the refill pass", [&] { workers_.start_pass(); });
  }
  // HTTP/2 streams are small blocks, whose pages malloc would otherwise keep after a burst.
  if (options_.rls && now.real_ms >= next_trim_ms_) {
    next_trim_ms_ = now.real_ms + kTrimEveryMs;
    malloc_trim(0);
  }
  if (now.real_ms >= next_note_ms_) {
    next_note_ms_ = now.real_ms + kNoteTimeEveryMs;
    store_->note_time(clock_.now().server_ns, ServerClock::wall_ns());
  }
  return signal != SIGTERM && signal != SIGINT;
}

std::string Server::why_not_ready() const {
  if (is_stopping_) return "the server is stopping";
  return why_cluster_not_ready_ ? why_cluster_not_ready_() : "";
}

std::vector<std::string> Server::reload() { return cluster_ ? cluster_->reload() : rules_.reload(); }

Statistics Server::statistics() {
  Statistics statistics = own_statistics_;
  statistics.uptime_ms = clock_.now().real_ms - started_ms_;
  statistics.resident_bytes = resident_bytes();
  statistics.stalled_ms = stall_meter_.stalled_ms();
  statistics.tenants = cluster_ ? cluster_->services().tenant_count() : tenants_->count();
  if (cluster_) statistics.cluster = cluster_->statistics();
  rules_.add_counts_to(statistics);
  workers_.add_counts_to(statistics);
  return statistics;
}

std::vector<PoolStatistics> Server::pool_statistics() {
  return cluster_ ? cluster_->services().pool_statistics(now_ms()) : pools_->statistics(now_ms());
}

void Server::answer(const AdminRequest& request, const Respond& respond) {
  if (cluster_ && ClusterMember::is_for_leader(request)) return cluster_->answer(request, respond);
  if (is_tenant_path(request.path)) return answer_tenant_request(*tenants_, request, respond);
  const bool is_reload = request.path == "/v1/reload";
  if (!is_reload && request.path != "/v1/stats" && request.path != "/metrics") {
    return pools_ ? pools_->handle(request, respond, now_ms()) : respond(pools::no_such_route(request.path));
  }
  const std::string_view method = is_reload ? "POST" : "GET";
  if (request.method != method) return respond(method_not_allowed({method}));
  if (request.path == "/metrics") {
    return respond({200, metrics_page(statistics(), pool_statistics()), std::string(kMetricsContentType)});
  }
  if (!is_reload) return respond({200, stats_page(statistics(), pool_statistics())});
  const std::vector<std::string> warnings = reload();
  const std::string& error = rules_.error();
  respond(error.empty() ? AdminResponse{200, reloaded_page(warnings)}
                        : admin_error(400, "InvalidConfiguration", error));
}

}  // namespace sluice
