// Callers, a pacer, a network with delays, and the real engine as the service, all on one fake clock.
#pragma once

#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "engine/pacing/pacer.h"
#include "sluice/limiter.h"

namespace sluice::test {

inline constexpr uint64_t kSecond = 1'000'000;
inline constexpr uint64_t kMinute = 60 * kSecond;

class PacingSimulation {
 public:
  struct Setup {
    Policy policy = {.name = "p", .resource = Limit{4, 12}, .subscription = Limit{500, 1500}};  // as the pacer has it
    std::optional<Policy> true_policy = {};
    uint64_t most_jitter_us = 0;  // each way
    bool sends_counts = true;
    pacing::PacerLimits limits = {};
    uint64_t seed = 1;
  };
  struct Call {
    pacing::Caller caller;
    std::string resource;
    uint64_t submitted_us;
    std::function<void()> on_end;
    uint64_t first_sent_us = pacing::kNever;
    uint64_t sent_us = pacing::kNever;
    uint64_t ended_us = pacing::kNever;
    std::optional<pacing::Decision> refusal = {};

    [[nodiscard]] uint64_t waited_us() const { return sent_us - submitted_us; }
  };
  static constexpr uint64_t kStartUs = 1'000 * kMinute;
  static constexpr uint64_t kLatencyUs = 5'000;  // each way

  explicit PacingSimulation(const Setup& setup)
      : pacer(setup.limits),
        random(setup.seed),
        setup_(setup),
        service_({.policies = {setup.true_policy.value_or(setup.policy)}}, 10'000) {}

  void after(uint64_t delay_us, std::function<void()> action) { events_.emplace(now_us + delay_us, std::move(action)); }

  pacing::CallId call(const pacing::Caller& caller, const std::string& resource, std::function<void()> on_end = {}) {
    std::vector<pacing::Charge> charges;
    const Policy& policy = setup_.policy;
    const auto terms = [&](const Limit& limit) {
      return Terms{limit.capacity, limit.refill, policy.period_ms, policy.refill};
    };
    if (!resource.empty()) charges.push_back({std::hash<std::string>()(resource), terms(*policy.resource)});
    charges.push_back({1, terms(*policy.subscription), 1, 1, true});
    const pacing::CallId id = pacer.submit(caller, charges, now_us);
    calls.emplace(id, Call{caller, resource, now_us, std::move(on_end)});
    settle();
    return id;
  }

  // A call that goes round the pacer.
  Answer call_directly(const std::string& resource, uint64_t cost = 1) {
    return service_.decide({.policy = "p", .subscription = "s", .resource = resource, .cost = cost}, now_us * 1000);
  }

  // Runs until nothing is left to do, or until `end_us`.
  void run(uint64_t end_us = pacing::kNever) {
    for (settle();; settle()) {
      const uint64_t event_us = events_.empty() ? pacing::kNever : events_.begin()->first;
      const uint64_t next_us = std::min(event_us, pacer.next_wake_us());
      if (next_us >= end_us) break;
      now_us = next_us;
      if (event_us == next_us) events_.extract(events_.begin()).mapped()();
    }
    if (end_us != pacing::kNever) now_us = end_us;
  }

  pacing::Pacer pacer;
  std::mt19937_64 random;
  uint64_t now_us = kStartUs;
  std::map<pacing::CallId, Call> calls;
  uint64_t admitted = 0;
  uint64_t throttled = 0;

 private:
  uint64_t delay_us() { return kLatencyUs + random() % (setup_.most_jitter_us + 1); }

  void settle() {
    for (const pacing::Decision& decision : pacer.advance(now_us)) {
      Call& call = calls.at(decision.call);
      if (decision.kind != pacing::Decision::Kind::send) {
        call.refusal = decision;
        call.ended_us = now_us;
        continue;
      }
      call.sent_us = now_us;
      call.first_sent_us = std::min(call.first_sent_us, now_us);
      after(delay_us(), [this, id = decision.call] {
        after(delay_us(), [this, id, answer = call_directly(calls.at(id).resource)] { take(id, answer); });
      });
    }
  }

  void take(pacing::CallId id, const Answer& answer) {
    using Kind = pacing::Reading::Kind;
    std::vector<pacing::Reading> readings;
    for (const auto& [level, left] :
         {std::pair{kResourceLevel, answer.resource}, {kSubscriptionLevel, answer.subscription}}) {
      if (left.remaining < 0) continue;
      readings.push_back({answer.admitted()              ? Kind::charged
                          : level == answer.longest_wait ? Kind::refused
                                                         : Kind::not_charged});
      if (setup_.sends_counts) readings.back().tokens_left = left.remaining;
    }
    ++(answer.admitted() ? admitted : throttled);
    if (!answer.admitted()) return pacer.retry(id, readings, (answer.retry_after_ms + 999) / 1000 * kSecond, now_us);
    pacer.finish(id, readings, 0, now_us);
    Call& call = calls.at(id);
    call.ended_us = now_us;
    if (call.on_end) after(0, call.on_end);
  }

  Setup setup_;
  Limiter service_;
  std::multimap<uint64_t, std::function<void()>> events_;
};

}  // namespace sluice::test
