#include "io/server/server.h"

#include <fcntl.h>
#include <malloc.h>

#include <csignal>

#include "io/admin/status_pages.h"
#include "io/formats/log.h"
#include "io/server/host.h"

namespace sluice {
namespace {

constexpr int kTickMs = 50;
constexpr uint64_t kPassEveryMs = 60'000;
constexpr uint64_t kNoteTimeEveryMs = 1'000;

uint64_t swept_ms_of(const BucketStore& store, uint32_t shard_count) {
  uint64_t oldest_ms = UINT64_MAX;
  for (uint32_t shard = 0; shard < shard_count; ++shard) {
    oldest_ms = std::min(oldest_ms, store.table(shard).header().swept_ms);
  }
  return oldest_ms;
}

}  // namespace

Server::Server(std::string config_path, ServerSettings flags, std::string version)
    : config_path_(std::move(config_path)),
      flags_(std::move(flags)),
      file_(load_config(config_path_)),
      options_(flags_, file_.server),
      backend_(choose_backend(options_.io)),
      ports_{Listeners(options_.native), Listeners(options_.http), Listeners(options_.redis)},
      admin_port_(options_.admin),
      store_(open_bucket_store({.state_dir = options_.state_dir,
                                .shard_count = options_.shard_count,
                                .bucket_count = options_.bucket_count,
                                .wall_ns = ServerClock::wall_ns(),
                                .time_scale = options_.workers.time_scale})),
      clock_(store_->opening_time_ns(), options_.workers.time_scale),
      started_ms_(clock_.now().real_ms),
      own_statistics_{std::move(version), backend_ == Backend::uring ? "uring" : "epoll", 0, store_->table_bytes()},
      rules_(make_rules(file_, store_->opening_book(), swept_ms_of(*store_, options_.shard_count))),
      crew_(options_.shard_count, options_.workers, *rules_),
      workers_(crew_, backend_, *store_, ports_, clock_),
      pools_(
          {options_.state_dir, options_.simulate_machines, static_cast<double>(options_.workers.time_scale),
           file_.prices},
          [this](std::function<void()> job) { control_.post(std::move(job)); },
          [this](std::span<const Check> checks, std::span<Answer> answers) { workers_.decide(checks, answers); }) {
  if (admin_port_.is_on()) {
    admin_.emplace(Descriptor(fcntl(admin_port_.stream(0), F_DUPFD_CLOEXEC, 0), "fcntl").release(),
                   options_.admin_access, [this](AdminRequest request, Respond respond) {
                     control_.post([this, request = std::move(request), respond = std::move(respond)]() {
                       answer(request, respond);
                     });
                   });
  }
  malloc_trim(0);
}

std::unique_ptr<const Rules> Server::make_rules(ConfigFile& file, const LimitBook& book, uint64_t swept_ms) {
  if (flags_.shadow.value_or(file.server.shadow.value_or(false))) {
    for (Policy& policy : file.configuration.limits.policies) policy.shadow = true;
  }
  auto rules = std::make_unique<const Rules>(std::move(file.configuration), book, now_ms(), swept_ms);
  store_->save_book(rules->policies.book());
  return rules;
}

void Server::run() {
  announce_ready();
  uint64_t next_pass_ms = now_ms() + kPassEveryMs;
  uint64_t next_note_ms = 0;
  for (int signal = 0; signal != SIGTERM && signal != SIGINT;) {
    signal = control_.wait(kTickMs);
    if (signal == SIGHUP) reload();
    const Moment now = clock_.now();
    pools_.tick(now.server_ns / kNsPerMs);
    if (now.server_ns / kNsPerMs >= next_pass_ms) {
      next_pass_ms = now.server_ns / kNsPerMs + kPassEveryMs;
      workers_.start_pass();
    }
    if (now.real_ms >= next_note_ms) {
      next_note_ms = now.real_ms + kNoteTimeEveryMs;
      store_->note_time(clock_.now().server_ns, ServerClock::wall_ns());
    }
  }
  log_info("stopping");
}

void Server::reload() {
  try {
    ConfigFile file = load_config(config_path_);
    std::unique_ptr<const Rules> rules = make_rules(file, rules_->policies.book(), workers_.swept_ms());
    crew_.begin_change(*rules);
    crew_.await_change();
    rules_ = std::move(rules);
    pools_.set_prices(file.prices);
    ++own_statistics_.reloads;
    own_statistics_.reload_error.clear();
    log_info("reloaded the configuration");
    file.server.shadow = file_.server.shadow;
    if (file.server != file_.server) log_warning("the [server] table has changed, which takes a restart");
  } catch (const std::exception& error) {
    ++own_statistics_.reload_failures;
    own_statistics_.reload_error = error.what();
    log_warning(own_statistics_.reload_error + "; the old configuration stays in force");
  }
  malloc_trim(0);
}

Statistics Server::statistics() {
  Statistics statistics = own_statistics_;
  statistics.uptime_ms = clock_.now().real_ms - started_ms_;
  statistics.resident_bytes = resident_bytes();
  workers_.add_counts_to(statistics);
  return statistics;
}

void Server::answer(const AdminRequest& request, const Respond& respond) {
  const bool is_reload = request.path == "/v1/reload";
  if (!is_reload && request.path != "/v1/stats" && request.path != "/metrics") {
    return pools_.handle(request, respond, now_ms());
  }
  const std::string method = is_reload ? "POST" : "GET";
  if (request.method != method) return respond(admin_error(405, "MethodNotAllowed", request.path + " takes " + method));
  if (!is_reload) {
    return respond((request.path == "/metrics" ? metrics_page : stats_page)(statistics(), pools_.statistics(now_ms())));
  }
  reload();
  const std::string& error = own_statistics_.reload_error;
  respond(error.empty() ? AdminResponse{200, R"({"reloaded":true})"} : admin_error(400, "InvalidConfiguration", error));
}

}  // namespace sluice
