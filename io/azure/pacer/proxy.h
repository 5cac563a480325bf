// `sluice proxy`: holds each request until Azure will admit it, sends it on, and learns from the answer.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>

#include "engine/pacing/pacer.h"
#include "io/azure/arm/scaled_clock.h"
#include "io/azure/https/client.h"
#include "io/azure/https/server.h"
#include "io/azure/pacer/bill.h"
#include "io/azure/pacer/callers.h"
#include "io/azure/pacer/statistics.h"

namespace sluice::pacer {

inline constexpr std::string_view kStatsPath = "/v1/stats";

// A call that has ended. Times are on Azure's clock.
struct CallRecord {
  uint64_t arrived_unix_ms;
  std::string_view method;
  std::string_view target;  // as it came, so its query may hold a credential
  std::string_view region;
  std::string_view caller;
  std::string_view principal;
  unsigned status;  // 499 if the caller left before the call was sent
  uint64_t waited_ms;
  unsigned attempts;
};

struct ProxyOptions {
  https::ClientOptions upstream;
  Configuration configuration;
  PacerSettings settings = {};
  bool has_arm_limits = true;
  uint64_t time_scale = 1;
  uint64_t max_wait_ms = 0;
  std::function<void(const CallRecord&)> on_call_ended = {};
};

class Proxy {
 public:
  // Throws std::invalid_argument for options that cannot be used.
  Proxy(https::EventLoop& loop, ProxyOptions options);

  void handle(const std::shared_ptr<https::Exchange>& exchange);

  // Answers 503 to the calls that wait, and to any that come. Those in flight go on.
  void stop_waiting();

 private:
  struct Call {
    std::shared_ptr<https::Exchange> exchange;
    const Callers::Entry* caller;
    std::string principal;
    Bill bill;
    uint64_t arrived_us;
    uint64_t waiting_since_us;
    uint64_t waited_us = 0;
    std::shared_ptr<const std::string> credential = {};  // its Authorization header, while it first waits
    std::unique_ptr<https::Response> last_refusal = {};  // the upstream's
    unsigned attempts = 0;
    bool is_waiting = true;  // as far as the pacer has said
    bool is_abandoned = false;
  };

  void advance(uint64_t now_us);
  void share_credential(Call& call);
  void carry_out(const pacing::Decision& decision, uint64_t now_us);
  void on_client_gone(pacing::CallId id);
  void on_outcome(pacing::CallId id, https::Outcome outcome);
  void on_response(pacing::CallId id, https::Response response, uint64_t now_us);
  [[nodiscard]] uint64_t retry_wait_us(const https::Response& response, unsigned attempts) const;
  [[nodiscard]] https::Response refusal_for(const Call& call, const pacing::Decision& decision) const;
  void count_spending(const Call& call, const std::vector<pacing::Reading>& readings);
  void count_waits(const Call& call, const pacing::Decision& decision);
  Spending& spending_of(const Call& call, size_t item);
  void end(pacing::CallId id, https::Response response);

  Url upstream_;
  std::function<void(const CallRecord&)> on_call_ended_;
  arm::ScaledClock clock_;
  uint64_t started_us_ = clock_.now_us();
  Biller biller_;
  Callers callers_;
  KnownResources resources_;
  pacing::Pacer pacer_;
  Statistics statistics_;
  std::unordered_map<pacing::CallId, Call> calls_;
  std::unordered_map<const Callers::Entry*, std::weak_ptr<const std::string>> latest_credentials_;
  bool is_stopping_ = false;
  uint64_t next_warning_us_ = 0;
  uint64_t wake_us_ = pacing::kNever;
  https::EventLoop& loop_;
  https::Timer timer_;
  https::Client client_;
};

}  // namespace sluice::pacer
