#include "io/azure/pacer/proxy.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/azure/arm/throttling.h"
#include "io/azure/pacer/links.h"
#include "io/azure/pacer/readings.h"
#include "io/base/log.h"

namespace sluice::pacer {
namespace {

using pacing::CallId;
using pacing::Decision;
using pacing::Reading;

constexpr unsigned kClientLeftStatus = 499;  // as nginx logs it
constexpr size_t kMostKeptRefusalBytes = 8 << 10;
constexpr uint64_t kSecondUs = 1'000'000;

https::Response busy_response(unsigned status, std::string_view code, std::string_view message,
                              uint64_t retry_after_s) {
  https::Response response = https::error_response(status, code, message);
  response.headers.push_back({"Retry-After", std::to_string(retry_after_s)});
  return response;
}

https::Response stopping_response() {
  return busy_response(503, "ServerBusy", "The proxy is stopping. The request was not sent.", 1);
}

}  // namespace

Proxy::Proxy(https::EventLoop& loop, ProxyOptions options)
    : upstream_(options.upstream.url),
      on_call_ended_(std::move(options.on_call_ended)),
      clock_(options.time_scale),
      biller_(std::move(options.configuration), options.has_arm_limits),
      callers_(std::move(options.settings)),
      pacer_({.max_wait_us = options.max_wait_ms * 1000, .probe_time_us = 2 * kSecondUs * options.time_scale}),
      statistics_{upstream_.text()},
      loop_(loop),
      timer_(loop,
             [this] {
               wake_us_ = pacing::kNever;
               advance(clock_.now_us());
             }),
      client_(loop, std::move(options.upstream)) {}

void Proxy::handle(const std::shared_ptr<https::Exchange>& exchange) {
  https::Request& request = exchange->request;
  const uint64_t now_us = clock_.now_us();
  if (request.method == "GET" && request.path() == kStatsPath) {
    statistics_.uptime_ms = clock_.real_time_of(now_us - started_us_).count() / 1000;
    statistics_.waiting = pacer_.waiting_count();
    statistics_.in_flight = pacer_.in_flight_count();
    return exchange->respond(https::json_response(200, stats_page(statistics_)));
  }
  if (is_stopping_) return exchange->respond(stopping_response());

  arm::TokenIdentity identity = arm::identity_of(request);
  resources_.learn_from(request);
  Bill bill = biller_.bill_for(request, identity.principal, resources_);
  const Callers::Entry& caller = callers_.identify(request, identity);
  request.remove_header("Accept-Encoding");  // the links in a compressed body could not be changed

  std::vector<pacing::Charge> charges;
  charges.reserve(bill.items.size());
  for (const BillItem& item : bill.items) charges.push_back(item.charge);
  const CallId id = pacer_.submit(caller.second, charges, now_us);
  calls_.emplace(id, Call{exchange, &caller, std::move(identity.principal), std::move(bill), now_us, now_us});
  exchange->on_client_gone = [this, id] { on_client_gone(id); };
  advance(now_us);
  if (const auto call = calls_.find(id); call != calls_.end() && call->second.is_waiting)
    share_credential(call->second);
}

// A token is most of a request, and the thousands of calls that one caller has waiting mostly carry the same one.
void Proxy::share_credential(Call& call) {
  std::vector<https::Header>& headers = call.exchange->request.headers;
  const auto header = std::find_if(headers.begin(), headers.end(),
                                   [](const https::Header& each) { return equal_folded(each.name, "Authorization"); });
  if (header == headers.end()) return;
  std::weak_ptr<const std::string>& latest = latest_credentials_[call.caller];
  call.credential = latest.lock();
  if (!call.credential || *call.credential != header->value) {
    latest = call.credential = std::make_shared<const std::string>(header->value);
  }
  headers.erase(header);
}

void Proxy::stop_waiting() {
  is_stopping_ = true;
  const uint64_t now_us = clock_.now_us();
  for (const auto& [id, call] : calls_) {
    if (call.is_waiting) pacer_.cancel(id, now_us);
  }
  advance(now_us);
}

void Proxy::advance(uint64_t now_us) {
  for (const Decision& decision : pacer_.advance(now_us)) carry_out(decision, now_us);
  // A timer that fires too soon does no harm, so it is set only when it must come sooner.
  const uint64_t wake_us = pacer_.next_wake_us();
  if (wake_us >= wake_us_) return;
  wake_us_ = wake_us;
  timer_.start(clock_.real_time_of(wake_us - std::min(wake_us, clock_.now_us())));
}

void Proxy::carry_out(const Decision& decision, uint64_t now_us) {
  const CallId id = decision.call;
  Call& call = calls_.at(id);
  call.is_waiting = false;
  call.waited_us += now_us - call.waiting_since_us;
  count_waits(call, decision);
  if (decision.kind == Decision::Kind::send) {
    ++call.attempts;
    if (call.credential)
      call.exchange->request.headers.push_back({"Authorization", *std::exchange(call.credential, {})});
    client_.send(call.exchange->request, [this, id](https::Outcome outcome) { on_outcome(id, std::move(outcome)); });
  } else if (call.is_abandoned) {
    ++statistics_.dropped;
    end(id, {.status = kClientLeftStatus});
  } else {
    ++statistics_.refused;
    if (decision.charge) ++spending_of(call, *decision.charge).refused;
    end(id, refusal_for(call, decision));
  }
}

void Proxy::on_client_gone(CallId id) {
  const auto found = calls_.find(id);
  if (found == calls_.end()) return;
  found->second.is_abandoned = true;
  if (!found->second.is_waiting) return;
  const uint64_t now_us = clock_.now_us();
  pacer_.cancel(id, now_us);
  advance(now_us);
}

void Proxy::on_outcome(CallId id, https::Outcome outcome) {
  const uint64_t now_us = clock_.now_us();
  if (outcome.response) {
    on_response(id, std::move(*outcome.response), now_us);
    return advance(now_us);
  }
  const Call& call = calls_.at(id);
  const std::vector<Reading> readings(call.bill.items.size(),
                                      {outcome.may_have_arrived ? Reading::Kind::charged : Reading::Kind::not_charged});
  count_spending(call, readings);
  pacer_.finish(id, readings, 0, now_us);
  ++statistics_.failed;
  const std::string cause = fmt::format("no answer from {}: {}", upstream_.text(), outcome.failure);
  if (now_us >= next_warning_us_) {
    log_warning(cause);
    next_warning_us_ = now_us + 10 * kSecondUs * clock_.time_scale();
  }
  end(id,
      https::error_response(outcome.has_timed_out ? 504 : 502, outcome.has_timed_out ? "GatewayTimeout" : "BadGateway",
                            fmt::format("The proxy got {}. The request {}.", cause,
                                        outcome.may_have_arrived ? "may have been carried out" : "was not sent")));
  advance(now_us);
}

void Proxy::on_response(CallId id, https::Response response, uint64_t now_us) {
  Call& call = calls_.at(id);
  const https::Request& request = call.exchange->request;
  const BodyFields fields = read_body_fields(response.body);
  std::vector<Reading> readings = readings_of(call.bill, response, fields);
  count_spending(call, readings);

  resources_.learn_from(request, response, fields);
  if (const std::string_view region = resources_.region_of(request.path());
      !region.empty() && region != call.bill.region) {
    // The counts are those of the region that has now come to light, and must not correct another's buckets.
    const Bill true_bill = biller_.bill_for(request, call.principal, resources_);
    for (size_t at = 0; at < std::min(readings.size(), true_bill.items.size()); ++at) {
      if (true_bill.items[at].charge.bucket_key == call.bill.items[at].charge.bucket_key) continue;
      readings[at] = {Reading::Kind::not_charged};
    }
    call.bill.region = region;
  }

  const bool is_throttled = response.status == 429;
  const uint64_t wait_us = is_throttled ? retry_wait_us(response, call.attempts) : 0;
  statistics_.throttled += is_throttled ? 1 : 0;
  if (is_throttled && !call.is_abandoned && !is_stopping_) {
    const bool is_small = response.body.size() <= kMostKeptRefusalBytes;
    call.last_refusal = is_small ? std::make_unique<https::Response>(std::move(response)) : nullptr;
    call.is_waiting = true;
    call.waiting_since_us = now_us;
    return pacer_.retry(id, readings, wait_us, now_us);
  }
  pacer_.finish(id, readings, wait_us, now_us);
  ++statistics_.answered;
  point_links_at(request.origin, upstream_, fields, response);
  end(id, std::move(response));
}

// An upstream that names no wait, or one of nothing, is asked less and less often.
uint64_t Proxy::retry_wait_us(const https::Response& response, unsigned attempts) const {
  const uint64_t doubling = uint64_t{1} << std::min(attempts - 1, 6U);
  const std::optional<std::chrono::milliseconds> asked = retry_after_of(response, arm::ScaledClock::unix_ms());
  if (!asked) return doubling * kSecondUs;
  return std::max<uint64_t>(asked->count(), 10 * doubling) * 1000 * clock_.time_scale();
}

https::Response Proxy::refusal_for(const Call& call, const Decision& decision) const {
  if (decision.kind == Decision::Kind::cancelled) return stopping_response();
  const uint64_t retry_after_s = clock_.retry_after_s(decision.retry_after_us);
  if (call.last_refusal) {
    https::Response response = *call.last_refusal;
    for (const char* const name : {"Retry-After", "retry-after-ms", "x-ms-retry-after-ms"})
      response.remove_header(name);
    response.headers.push_back({"Retry-After", std::to_string(retry_after_s)});
    return response;
  }
  if (decision.kind == Decision::Kind::too_many) {
    return busy_response(429, "TooManyRequests",
                         fmt::format("{} requests wait in the proxy already.", pacing::PacerLimits().waiting_calls), 5);
  }
  if (!decision.charge) {
    return busy_response(429, "TooManyRequests", "The request would wait in the proxy past --max-wait.", retry_after_s);
  }
  const BillItem& item = call.bill.items[*decision.charge];
  const arm::Refusal refusal{item.policy, item.level, item.charge.terms.capacity,
                             decision.kind == Decision::Kind::too_costly ? 0 : retry_after_s};
  return item.arm != nullptr ? arm::arm_refusal(refusal) : arm::compute_refusal(refusal);
}

// Both levels of a policy are paid the same tokens, which count once.
void Proxy::count_spending(const Call& call, const std::vector<Reading>& readings) {
  const std::vector<BillItem>& items = call.bill.items;
  for (size_t at = 0; at < items.size(); ++at) {
    if (readings[at].kind == Reading::Kind::refused) ++spending_of(call, at).throttled;
    const auto has_same_policy = [&](const BillItem& item) { return item.policy == items[at].policy; };
    if (readings[at].kind == Reading::Kind::charged &&
        std::none_of(items.begin() + at + 1, items.end(), has_same_policy)) {
      spending_of(call, at).tokens += items[at].charge.cost;
    }
  }
}

void Proxy::count_waits(const Call& call, const Decision& decision) {
  for (size_t at = 0; at < decision.waited_us.size(); ++at) {
    if (decision.waited_us[at] == 0) continue;
    Spending& spending = spending_of(call, at);
    spending.waited_us += decision.waited_us[at];
    spending.longest_wait_us = std::max(spending.longest_wait_us, decision.waited_us[at]);
  }
}

Spending& Proxy::spending_of(const Call& call, size_t item) {
  return statistics_.spending[{call.caller->first, std::string(call.bill.items[item].policy)}];
}

void Proxy::end(CallId id, https::Response response) {
  const Call call = std::move(calls_.extract(id).mapped());
  const https::Request& request = call.exchange->request;
  if (on_call_ended_) {
    on_call_ended_({call.arrived_us / 1000, request.method, request.target, call.bill.region, call.caller->first,
                    call.principal, response.status, call.waited_us / 1000, call.attempts});
  }
  // Responding can read the client's next request, or end other connections. Neither may happen in the midst of
  // carrying out the pacer's decisions.
  loop_.post(
      [exchange = call.exchange, response = std::move(response)]() mutable { exchange->respond(std::move(response)); });
}

}  // namespace sluice::pacer
