// The main thread leases as many orders as there are free jobs. Each order gets a thread, which runs the program,
// renews the lease meanwhile, and reports the result.
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <future>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "io/base/json_writer.h"
#include "io/base/log.h"
#include "io/base/text.h"
#include "io/pools/bodies.h"
#include "tables/random_seed.h"
#include "tools/admin_options.h"
#include "tools/pool/arguments.h"
#include "tools/pool/child_process.h"
#include "tools/pool/subcommands.h"

namespace sluice::pools {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Json = nlohmann::json;

constexpr uint64_t kMaxJobs = 256;
constexpr size_t kReasonBytes = 800;
constexpr auto kPollInterval = 20ms;
constexpr auto kRetryPause = 500ms;
constexpr auto kRenewalTimeout = 5s;

// After the first signal, no more orders are leased. The second also kills the programs that are running.
std::atomic<int> stop_signals = 0;

struct Options {
  AdminOptions admin;
  std::string program;
  std::optional<std::string> pool;
  uint64_t jobs = 8;
  double timeout_seconds = 1800;
  bool probes = false;
  double probe_timeout_seconds = 30;
  std::optional<std::string> name;
};

struct LeasedOrder {
  std::string id;
  std::string title;  // "create web-7"
  std::string json;
  bool deletes;
  bool probes;
  std::chrono::duration<double> lease;
  Clock::time_point asked_at;  // the lease began no earlier than this
};

// True if the server did not answer, or answered with an error that may be temporary.
bool is_worth_retrying(const std::exception& error) {
  const auto* refusal = dynamic_cast<const AdminRefusal*>(&error);
  return refusal == nullptr || refusal->status >= 500 || refusal->status == 429;
}

OrderResult result_of(int status, const ChildProcess& child) {
  if (status == 0) {
    const std::string output(trimmed(child.output()));
    return {.details = output.empty() || Json::accept(output) ? output : json_string(output)};
  }
  std::string reason = WIFEXITED(status) ? fmt::format("exit status {}", WEXITSTATUS(status))
                                         : fmt::format("killed by signal {}", WTERMSIG(status));
  const std::string_view errors = trimmed(child.errors());
  if (!errors.empty()) reason.append(": ").append(errors.substr(errors.size() - std::min(errors.size(), kReasonBytes)));
  return {.ok = false, .reason = reason};
}

// The random part keeps two provisioners apart even if they have one name.
std::string holder_name(const std::optional<std::string>& given) {
  constexpr size_t kNameBytes = kMaxHolderNameBytes - 9;
  if (given && (given->empty() || given->size() > kNameBytes)) {
    throw std::runtime_error(fmt::format("--name must be 1 to {} bytes", kNameBytes));
  }
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{}/{:08x}", given.value_or(fmt::format("{:.40}:{}", host.data(), getpid())), random_seed() >> 32);
}

std::string body_of(const OrderResult& result) {
  if (result.interrupted) return R"({"interrupted":true})";
  return json_object([&](JsonWriter& json) {
    json.member("ok", result.ok);
    json.member("reason", result.reason);
    result.details.empty() ? json.member("details", nullptr) : json.member("details", JsonRaw{result.details});
  });
}

class Provisioner {
 public:
  explicit Provisioner(const Options& options)
      : options_(options),
        client_(options.admin.client()),
        program_(find_program(options.program)),
        timeout_(seconds_as_ms("--timeout", options.timeout_seconds)),
        probe_timeout_(seconds_as_ms("--probe-timeout", options.probe_timeout_seconds)),
        holder_(holder_name(options.name)) {
    if (options.jobs == 0 || options.jobs > kMaxJobs) {
      throw std::runtime_error(fmt::format("--jobs must be from 1 to {}", kMaxJobs));
    }
    if (timeout_ == 0ms) throw std::runtime_error("--timeout must be above 0");
    if (probe_timeout_ == 0ms) throw std::runtime_error("--probe-timeout must be above 0");
  }

  void run() {
    // An error in this first call is fatal, since the address, token or pool is probably wrong; later ones may be
    // outages.
    take_orders(false);
    log_info(fmt::format("running {} for the orders of {}, as {}", program_, client_.address(), holder_));
    for (bool in_outage = false; stop_signals == 0;) {
      try {
        take_orders(true);
        if (std::exchange(in_outage, false)) log_info("the server answers again");
      } catch (const std::runtime_error& error) {
        if (!is_worth_retrying(error)) throw;
        if (!std::exchange(in_outage, true)) log_warning(fmt::format("{}; still trying", error.what()));
        std::this_thread::sleep_for(kRetryPause);
      }
    }
    forget_finished();
    if (!jobs_.empty()) log_info(fmt::format("finishing {} orders; signal again to abandon them", jobs_.size()));
  }

 private:
  struct Job {
    bool deletes;
    bool probes;
    std::future<void> done;  // its destructor waits
  };

  // Each is the time at which a request was sent.
  struct Lease {
    Clock::time_point renewed_at;
    Clock::time_point tried_at;
  };

  bool forget_finished() {
    const auto is_done = [](const auto& entry) { return entry.second.done.wait_for(0s) == std::future_status::ready; };
    return std::erase_if(jobs_, is_done) != 0;
  }

  void take_orders(bool may_wait) {
    forget_finished();
    // Probes have as many jobs again, so that neither they nor slow creates hold up the other.
    const uint64_t probing =
        std::count_if(jobs_.begin(), jobs_.end(), [](const auto& job) { return job.second.probes; });
    const uint64_t free_jobs = options_.jobs - (jobs_.size() - probing);
    const uint64_t free_probes = options_.probes ? options_.jobs - probing : 0;
    if (free_jobs + free_probes == 0) return std::this_thread::sleep_for(kPollInterval);
    // Only half of the jobs may be deletes, so that deletes which hang cannot block the creation of new machines.
    uint64_t free_deletes = (options_.jobs + 1) / 2;
    for (const auto& entry : jobs_) free_deletes -= entry.second.deletes ? 1 : 0;
    // While some kind of order cannot be taken, the long poll is kept short, so that room for one is soon noticed.
    const double wait_seconds = free_deletes == 0 || free_jobs == 0 || (options_.probes && free_probes == 0) ? 0.1 : 1;
    const std::string body = json_object([&](JsonWriter& json) {
      json.member("max", free_jobs);
      if (options_.probes) json.member("maxProbes", free_probes);
      json.member("maxDeletes", free_deletes);
      json.member("holder", holder_);
      json.member("waitSeconds", may_wait ? wait_seconds : 0);
      options_.pool ? json.member("pool", *options_.pool) : json.member("pool", nullptr);
    });
    const auto asked_at = Clock::now();
    const Json answer = Json::parse(client_.call({"POST", "/v1/orders/lease", body}));
    for (const Json& fields : answer.at("orders")) {
      const auto action = fields.at("action").get<std::string>();
      const LeasedOrder order{fields.at("id").get<std::string>(),
                              action + ' ' + fields.at("machine").get<std::string>(),
                              fields.dump() + '\n',
                              action == "delete",
                              action == "probe",
                              std::chrono::duration<double>(fields.at("leaseSeconds").get<double>()),
                              asked_at};
      // After an outage, an order that is still running here may be offered again.
      if (jobs_.contains(order.id)) continue;
      jobs_.emplace(order.id, Job{order.deletes, order.probes, std::async(std::launch::async, [this, order] {
                                    if (const auto result = carry_out(order)) report(order, *result);
                                  })});
    }
  }

  // Runs the program for one order, for as long as the lease is ours. Returns nothing if the program was not started,
  // or a second signal abandoned the order; its lease then runs out, and the server offers it again.
  [[nodiscard]] std::optional<OrderResult> carry_out(const LeasedOrder& order) const {
    Lease lease{order.asked_at, order.asked_at};
    if (!keep(lease, order)) return std::nullopt;
    try {
      ChildProcess child(program_, order.json);
      const auto started = Clock::now();
      while (stop_signals < 2) {
        if (const auto status = child.wait(kPollInterval)) return result_of(*status, child);
        if (!keep(lease, order)) return OrderResult{.ok = false, .interrupted = true};
        if (order.probes && Clock::now() - started > probe_timeout_) {
          return OrderResult{
              false, fmt::format("no answer within the --probe-timeout of {} s", options_.probe_timeout_seconds)};
        }
        if (!order.probes && Clock::now() - started > timeout_) {
          return OrderResult{false, fmt::format("killed after the --timeout of {} s", options_.timeout_seconds)};
        }
      }
      return std::nullopt;
    } catch (const std::system_error& error) {
      if (!order.probes) return OrderResult{false, error.what()};
      // A probe that could not be run says nothing about the machine.
      log_warning(fmt::format("{}: {}", order.title, error.what()));
      return std::nullopt;
    }
  }

  // Renews the lease if that is due. Returns false if it is lost: the server says so, or it ran out with no answer.
  [[nodiscard]] bool keep(Lease& lease, const LeasedOrder& order) const {
    const auto now = Clock::now();
    const auto left = order.lease - (now - lease.renewed_at);
    if (now - lease.tried_at < order.lease / 4 && left > 0s) return true;
    lease.tried_at = now;
    try {
      client_.call({"POST", "/v1/orders/" + order.id + "/renew",
                    json_object([&](JsonWriter& json) { json.member("holder", holder_); })},
                   std::clamp(std::chrono::floor<std::chrono::seconds>(left), 1s, kRenewalTimeout));
      lease.renewed_at = now;
      return true;
    } catch (const std::runtime_error& error) {
      const bool is_lost = !is_worth_retrying(error) || Clock::now() - lease.renewed_at >= order.lease;
      log_warning(fmt::format("{}: the lease {}: {}", order.title,
                              is_lost ? "is lost, so its program is stopped" : "was not renewed", error.what()));
      return !is_lost;
    }
  }

  void report(const LeasedOrder& order, OrderResult result) const {
    if (order.probes) result.details.clear();
    while (true) {
      try {
        client_.call({"POST", "/v1/orders/" + order.id + "/result", body_of(result)});
        if (result.interrupted || (order.probes && result.ok)) return;
        return result.ok ? log_info(order.title + ": done") : log_warning(order.title + ": " + result.reason);
      } catch (const std::runtime_error& error) {
        const auto* refusal = dynamic_cast<const AdminRefusal*>(&error);
        if (refusal != nullptr && refusal->status == 400 && result.ok) {
          result = {false, fmt::format("its output cannot be kept as details: {}", error.what())};
        } else if (is_worth_retrying(error) && stop_signals == 0) {
          std::this_thread::sleep_for(kRetryPause);
        } else {
          return log_warning(fmt::format("{}: the result was not taken: {}", order.title, error.what()));
        }
      }
    }
  }

  const Options& options_;
  AdminClient client_;
  std::string program_;
  std::chrono::milliseconds timeout_;
  std::chrono::milliseconds probe_timeout_;
  std::string holder_;
  std::map<std::string, Job> jobs_;  // by order id; last, so that the threads end first
};

}  // namespace

Command provision_command() {
  const auto options = std::make_shared<Options>();
  Command command{
      "provision",
      "Carry out the pools' orders, by running a program for each",
      {{"--exec", &options->program, "Reads an order as JSON, exits 0 on success, prints the details", "PROGRAM", true},
       {"--pool", &options->pool, "Only for the pools of this name, or the one of this id", "NAME"},
       {"--jobs", &options->jobs, "How many orders run at once; at most half of them are deletes", "N"},
       {"--timeout", &options->timeout_seconds, "Kill the program, and fail the order, after this long", "SECONDS"},
       {"--probes", &options->probes, "PROGRAM knows the action probe; as many probes as --jobs run besides"},
       {"--probe-timeout", &options->probe_timeout_seconds, "A probe that takes this long has failed", "SECONDS"},
       {"--name", &options->name, "How `sluice pool orders` names this provisioner (default: HOST:PID)", "TEXT"}}};
  options->admin.add_to(command.arguments);
  command.run = [options] {
    Provisioner provisioner(*options);
    std::signal(SIGCHLD, SIG_DFL);  // if the parent had left SIGCHLD ignored, the programs' exit statuses would be lost
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { ++stop_signals; });
    provisioner.run();
    return kExitSuccess;
  };
  return command;
}

}  // namespace sluice::pools
