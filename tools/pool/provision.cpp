// The main thread leases as many orders as there are free jobs. Each order gets a thread, which runs the program,
// renews the lease meanwhile, and reports the result.
#include <fmt/format.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <future>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "io/formats/log.h"
#include "io/formats/text.h"
#include "io/pools/bodies.h"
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
constexpr auto kGlance = 20ms;
constexpr auto kRetryPause = 500ms;
constexpr auto kRenewalTimeout = 5s;

// The first signal ends the leasing. The second ends the running programs too.
std::atomic<int> stop_signals = 0;

struct Options {
  AdminOptions admin;
  std::string program;
  std::optional<std::string> pool;
  uint64_t jobs = 8;
  double timeout_seconds = 1800;
};

struct LeasedOrder {
  std::string id;
  std::string title;  // "create web-7"
  std::string json;
  bool deletes;
  std::chrono::duration<double> lease;
};

// No answer, or a fault of the server's that may pass.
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

class Provisioner {
 public:
  explicit Provisioner(const Options& options)
      : options_(options),
        client_(options.admin.client()),
        program_(find_program(options.program)),
        timeout_(seconds_as_ms("--timeout", options.timeout_seconds)) {
    if (options.jobs == 0 || options.jobs > kMaxJobs) {
      throw std::runtime_error(fmt::format("--jobs must be from 1 to {}", kMaxJobs));
    }
    if (timeout_ == 0ms) throw std::runtime_error("--timeout must be above 0");
  }

  void run() {
    take_orders(false);  // a wrong address, token or pool is an error now, and an outage only later
    log_info(fmt::format("running {} for the orders of {}", program_, client_.address()));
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
    std::future<void> done;  // its destructor waits
  };

  bool forget_finished() {
    const auto is_done = [](const auto& entry) { return entry.second.done.wait_for(0s) == std::future_status::ready; };
    return std::erase_if(jobs_, is_done) != 0;
  }

  void take_orders(bool may_wait) {
    forget_finished();
    if (jobs_.size() >= options_.jobs) return std::this_thread::sleep_for(kGlance);
    // Deletes that hang must leave room for the machines that replace them.
    uint64_t free_deletes = (options_.jobs + 1) / 2;
    for (const auto& entry : jobs_) free_deletes -= entry.second.deletes ? 1 : 0;
    // The wait is short while a finishing delete would change the request.
    const double wait_seconds = free_deletes == 0 ? 0.1 : 1;
    const std::string body =
        fmt::format(R"({{"max":{},"maxDeletes":{},"waitSeconds":{},"pool":{}}})", options_.jobs - jobs_.size(),
                    free_deletes, may_wait ? wait_seconds : 0, options_.pool ? json_string(*options_.pool) : "null");
    const Json answer = Json::parse(client_.call({"POST", "/v1/orders/lease", body}));
    for (const Json& fields : answer.at("orders")) {
      const auto action = fields.at("action").get<std::string>();
      const LeasedOrder order{fields.at("id").get<std::string>(),
                              action + ' ' + fields.at("machine").get<std::string>(), fields.dump() + '\n',
                              action == "delete",
                              std::chrono::duration<double>(fields.at("leaseSeconds").get<double>())};
      // After an outage, an order that is still running here may be offered again.
      if (jobs_.contains(order.id)) continue;
      jobs_.emplace(order.id, Job{order.deletes, std::async(std::launch::async, [this, order] {
                                    if (const auto result = carry_out(order)) report(order, *result);
                                  })});
    }
  }

  // Nothing if it was abandoned: its lease then runs out, and it is offered again.
  [[nodiscard]] std::optional<OrderResult> carry_out(const LeasedOrder& order) const {
    try {
      ChildProcess child(program_, order.json);
      const auto started = Clock::now();
      for (auto renewed = started; stop_signals < 2;) {
        if (const auto status = child.wait(kGlance)) return result_of(*status, child);
        if (Clock::now() - started > timeout_) {
          return OrderResult{false, fmt::format("killed after the --timeout of {} s", options_.timeout_seconds)};
        }
        if (Clock::now() - renewed < order.lease / 4) continue;
        renewed = Clock::now();
        renew(order);
      }
      return std::nullopt;
    } catch (const std::system_error& error) {
      return OrderResult{false, error.what()};
    }
  }

  // The program goes on regardless: the server knows what to do with a late result, and not with half a machine.
  void renew(const LeasedOrder& order) const {
    try {
      client_.call({"POST", "/v1/orders/" + order.id + "/renew"}, kRenewalTimeout);
    } catch (const std::runtime_error& error) {
      log_warning(fmt::format("{}: the lease was not renewed: {}", order.title, error.what()));
    }
  }

  void report(const LeasedOrder& order, OrderResult result) const {
    while (true) {
      try {
        client_.call({"POST", "/v1/orders/" + order.id + "/result",
                      fmt::format(R"({{"ok":{},"reason":{},"details":{}}})", result.ok, json_string(result.reason),
                                  result.details.empty() ? "null" : result.details)});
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
       {"--timeout", &options->timeout_seconds, "Kill the program, and fail the order, after this long", "SECONDS"}}};
  options->admin.add_to(command.arguments);
  command.run = [options] {
    Provisioner provisioner(*options);
    std::signal(SIGCHLD, SIG_DFL);  // were it inherited as ignored, exit statuses would be lost
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { ++stop_signals; });
    provisioner.run();
    return kExitSuccess;
  };
  return command;
}

}  // namespace sluice::pools
