#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "sluice/client.h"

namespace sluice {

// Renews holds until it is destroyed, and then releases them. It reports trouble on standard error, and takes a new
// hold in place of one that is lost as soon as there is room.
class HoldKeeper {
 public:
  using Clock = std::chrono::steady_clock;

  struct Options {
    std::chrono::milliseconds release_within;  // how long to keep trying a server that is silent at the end
    bool stops_on_loss = false;                // send this process SIGTERM, instead of taking a new hold
  };

  // `admission` is the answer to `checks`, which were sent at `asked_at`. The client and the checks' names outlive the
  // keeper, and nobody else uses the client meanwhile.
  HoldKeeper(Client& client, std::span<const Check> checks, const RoutedAnswer& admission, Clock::time_point asked_at,
             Options options);
  HoldKeeper(const HoldKeeper&) = delete;
  HoldKeeper& operator=(const HoldKeeper&) = delete;
  ~HoldKeeper();

  // Renewing has its own thread, so that a silent server never delays a signal on its way to the command.
  void start_renewing();

 private:
  struct Place {
    Check check;                     // that acquires it
    uint64_t id = 0;                 // 0 while there is no hold
    Clock::time_point ends_at = {};  // at the earliest
    Clock::time_point next_call_at = {};
    std::chrono::milliseconds retry_pause{250};
    bool is_in_doubt = false;  // the user has been told that it may be, or is, no longer held

    void take(const Hold& hold, Clock::time_point asked_at);
  };

  void renew_or_acquire(Place& place);
  void report_loss(Place& place, std::string_view cause) const;
  void release(const Place& place, Clock::time_point give_up_at);

  Client& client_;
  Options options_;
  std::vector<Place> places_;
  std::jthread renewer_;
};

}  // namespace sluice
