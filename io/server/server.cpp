#include "io/server/server.h"

#include <fcntl.h>
#include <malloc.h>

#include <csignal>

#include "io/base/contain.h"
#include "io/base/host.h"
#include "io/base/json_writer.h"
#include "io/base/log.h"
#include "io/server/drain.h"
#include "io/state/file_format.h"
#include "io/state/saved_rules.h"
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

Server::Server(std::string config_path, ServerSettings flags, std::string version)
    : config_path_(std::move(config_path)),
      flags_(std::move(flags)),
      file_(load_config(config_path_)),
      options_(flags_, file_.server),
      rls_(options_.rls),
      configuration_(first_configuration()),
      ports_(open_decision_ports(options_)),
      admin_port_(options_.admin),
      store_(open_bucket_store({.state_dir = options_.state_dir,
                                .shard_count = options_.shard_count,
                                .bucket_count = options_.bucket_count,
                                .wall_ns = ServerClock::wall_ns(),
                                .time_scale = options_.workers.time_scale,
                                .live_dir = options_.live_dir})),
      clock_(require_time_left({store_->opening_time_ns(), options_.workers.time_scale, latest_time_ns(options_)})),
      started_ms_(clock_.now().real_ms),
      own_statistics_{std::move(version), "", 0, store_->table_bytes()},
      rules_(first_rules()),
      group_(tables_of(*store_, options_.shard_count), options_.workers, *rules_),
      calendar_(group_, clock_, *store_),
      tenants_(open_tenant_store(options_.state_dir), group_.tenants, tenant_host()),
      workers_(group_, options_.io, ports_, clock_),
      pools_(
          {options_.state_dir, options_.simulate_machines, static_cast<double>(options_.workers.time_scale),
           file_.prices},
          [this](std::function<void()> job) { control_.post(std::move(job)); },
          [this](std::span<const Check> checks, std::span<Answer> answers) { workers_.decide(checks, answers); }) {
  own_statistics_.io = workers_.uses_uring() ? "uring" : "epoll";
  for (const std::string& warning : file_.warnings) log_warning(warning);
  for (const std::string& warning : tenants_.warnings()) log_warning(warning);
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

Configuration Server::take_configuration(ConfigFile& file) const {
  Configuration configuration = std::move(file.configuration);
  if (flags_.shadow.value_or(file.server.shadow.value_or(false))) {
    for (Policy& policy : configuration.limits.policies) policy.shadow = true;
    configuration.shadow = true;
  }
  return configuration;
}

Configuration Server::first_configuration() {
  Configuration configuration = take_configuration(file_);
  if (!rls_) return configuration;
  const auto keep = [&](std::shared_ptr<const RlsConfiguration> rls) { configuration.rls = std::move(rls); };
  for (const std::string& warning : rls_->load(rls_->read(), keep)) log_warning(warning);
  return configuration;
}

std::unique_ptr<const Rules> Server::first_rules() {
  std::unique_ptr<const Rules> rules = make_first_rules(*store_, options_.shard_count, configuration_, log_warning);
  if (!rls_) configuration_ = {};
  return rules;
}

TenantHost Server::tenant_host() {
  return {.rules = [this]() -> const Rules& { return *rules_; },
          .for_each_task = [this](std::span<const Task> tasks,
                                  const TaskVisitor& visit) { workers_.for_each_task(tasks, visit); },
          .await_readers = [this] { workers_.await_turns(); }};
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
  next_pass_ms_ = now_ms() + kPassEveryMs;
  while (tick(kTickMs)) {
  }
  is_stopping_ = true;
  announce_stopping();
  log_info("stopping");
  Drain drain(workers_, ports_, admin_ ? &*admin_ : nullptr, admin_port_);
  while (!drain.advance() && tick(Drain::kStepMs)) {
  }
}

bool Server::tick(int wait_ms) {
  const int signal = control_.wait(wait_ms);
  calendar_.keep();
  if (signal == SIGHUP) run_contained("the reload", [&] { reload(); });
  const ClockReading now = require_time_left(clock_).now();
  if (rls_) run_contained("following --rls-config", [&] { follow_rls_folder(now.real_ms); });
  run_contained("the upkeep of pools", [&] { pools_.tick(now.server_ns / kNsPerMs); });
  run_contained("logging closed connections", [&] {
    for (const std::string& line : group_.cuts.take_lines(now.real_ms)) log_warning(line);
  });
  if (now.server_ns / kNsPerMs >= next_pass_ms_) {
    next_pass_ms_ = now.server_ns / kNsPerMs + kPassEveryMs;
    run_contained("starting the refill pass", [&] { workers_.start_pass(); });
  }
  // HTTP/2 streams are small blocks, whose pages malloc would otherwise keep after a burst.
  if (rls_ && now.real_ms >= next_trim_ms_) {
    next_trim_ms_ = now.real_ms + kTrimEveryMs;
    malloc_trim(0);
  }
  if (now.real_ms >= next_note_ms_) {
    next_note_ms_ = now.real_ms + kNoteTimeEveryMs;
    store_->note_time(clock_.now().server_ns, ServerClock::wall_ns());
  }
  return signal != SIGTERM && signal != SIGINT;
}

std::string Server::why_not_ready() const { return is_stopping_ ? "the server is stopping" : ""; }

std::vector<std::string> Server::reload() {
  std::vector<std::string> warnings;
  try {
    ConfigFile file = load_config(config_path_);
    const auto apply = [&](std::shared_ptr<const RlsConfiguration> rls) {
      Configuration configuration = take_configuration(file);
      configuration.rls = std::move(rls);
      std::unique_ptr<const Rules> rules = make_revised_rules(
          *store_, configuration, rules_->policies.history(), now_ms(),
          [&](LimitSurvey& survey) { workers_.take_survey(survey); }, log_warning);
      put_in_force(std::move(rules), std::move(configuration));
    };
    if (rls_) {
      warnings = rls_->load(rls_->read(), apply);
    } else {
      apply(nullptr);
    }
    pools_.set_prices(file.prices);
    own_statistics_.reload_error.clear();
    log_info("reloaded the configuration");
    warnings.insert(warnings.begin(), file.warnings.begin(), file.warnings.end());
    for (std::string& warning : tenants_.warnings()) warnings.push_back(std::move(warning));
    file.server.shadow = file_.server.shadow;
    if (file.server != file_.server) warnings.emplace_back("the [server] table has changed, which takes a restart");
    for (const std::string& warning : warnings) log_warning(warning);
  } catch (const std::exception& error) {
    note_failed_reload(error);
  }
  malloc_trim(0);
  return warnings;
}

// The policies stay as they are, and so does their history. So the tables need no survey, and nothing is saved.
void Server::follow_rls_folder(uint64_t real_ms) {
  std::optional<RlsFolder> folder = rls_->take_change(real_ms);
  if (!folder) return;
  const auto apply = [&](std::shared_ptr<const RlsConfiguration> rls) {
    Configuration configuration = configuration_;
    configuration.rls = std::move(rls);
    auto rules = std::make_unique<const Rules>(configuration, rules_->policies.history(), now_ms());
    put_in_force(std::move(rules), std::move(configuration));
  };
  try {
    // A fault of the TOML file is not mended by a change of the folder.
    const bool blames_folder = own_statistics_.reload_error == rls_->error();
    const std::vector<std::string> warnings = rls_->load(*folder, apply);
    if (blames_folder) own_statistics_.reload_error.clear();
    log_info("reloaded the rules in " + options_.rls->path);
    for (const std::string& warning : warnings) log_warning(warning);
  } catch (const std::exception& error) {
    note_failed_reload(error);
  }
  folder.reset();
  malloc_trim(0);
}

void Server::put_in_force(std::unique_ptr<const Rules> rules, Configuration configuration) {
  group_.begin_reload(*rules);
  group_.reload.await();
  rules_ = std::move(rules);
  if (rls_) configuration_ = std::move(configuration);
  ++own_statistics_.reloads;
}

void Server::note_failed_reload(const std::exception& error) {
  ++own_statistics_.reload_failures;
  own_statistics_.reload_error = error.what();
  log_warning(own_statistics_.reload_error + "; the old configuration stays in force");
}

Statistics Server::statistics() {
  Statistics statistics = own_statistics_;
  statistics.uptime_ms = clock_.now().real_ms - started_ms_;
  statistics.resident_bytes = resident_bytes();
  statistics.tenants = tenants_.count();
  if (rls_) {
    statistics.rls_config_loads = rls_->load_count();
    statistics.rls_config_errors = rls_->error_count();
  }
  workers_.add_counts_to(statistics);
  return statistics;
}

void Server::answer(const AdminRequest& request, const Respond& respond) {
  if (is_tenant_path(request.path)) return answer_tenant_request(tenants_, request, respond);
  const bool is_reload = request.path == "/v1/reload";
  if (!is_reload && request.path != "/v1/stats" && request.path != "/metrics") {
    return pools_.handle(request, respond, now_ms());
  }
  const std::string_view method = is_reload ? "POST" : "GET";
  if (request.method != method) return respond(method_not_allowed({method}));
  if (request.path == "/metrics") {
    return respond({200, metrics_page(statistics(), pools_.statistics(now_ms())), std::string(kMetricsContentType)});
  }
  if (!is_reload) return respond({200, stats_page(statistics(), pools_.statistics(now_ms()))});
  const std::vector<std::string> warnings = reload();
  const std::string& error = own_statistics_.reload_error;
  respond(error.empty() ? AdminResponse{200, reloaded_page(warnings)}
                        : admin_error(400, "InvalidConfiguration", error));
}

}  // namespace sluice
