#include "tools/run/hold_keeper.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <utility>

#include "io/base/text.h"

namespace sluice {
namespace {

using std::chrono::milliseconds;

// A hold is renewed when a third of it has passed, which leaves two thirds for a server to come back in.
constexpr int kRenewalsPerHold = 3;
constexpr int kRetriesPerHold = 10;
constexpr milliseconds kLongestRetryPause(1000);
constexpr milliseconds kReleasePause(50);

// Unlike fmt::print, this does not throw if standard error is closed.
void warn(const Check& check, std::string_view news) {
  std::fputs(fmt::format("sluice: the hold under {} {}\n", printable(check.policy), news).c_str(), stderr);
}

}  // namespace

void HoldKeeper::Place::take(const Hold& hold, Clock::time_point asked_at) {
  const milliseconds length(hold.ends_in_ms);
  id = hold.id;
  ends_at = asked_at + length;
  next_call_at = asked_at + std::max(length / kRenewalsPerHold, milliseconds(1));
  retry_pause = std::clamp(length / kRetriesPerHold, milliseconds(1), kLongestRetryPause);
}

HoldKeeper::HoldKeeper(Client& client, std::span<const Check> checks, const RoutedAnswer& admission,
                       Clock::time_point asked_at, Options options)
    : client_(client), options_(options) {
  for (size_t at = 0; at < checks.size(); ++at) {
    const Hold& hold = admission.checks[at].answer.hold;
    if (hold.id == 0 && checks[at].operation != Operation::acquire) continue;
    Place& place = places_.emplace_back(Place{checks[at]});
    place.check.group_size = 0;
    if (hold.id != 0) {
      place.take(hold, asked_at);
    } else {
      place.is_in_doubt = true;
      warn(place.check, "could not be taken, so the command starts without one");
    }
  }
}

HoldKeeper::~HoldKeeper() {
  renewer_ = {};
  const Clock::time_point give_up_at = Clock::now() + options_.release_within;
  for (const Place& place : places_) {
    if (place.id != 0) release(place, give_up_at);
  }
}

void HoldKeeper::start_renewing() {
  renewer_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any only_stop_wakes;
    for (;;) {
      Place& next = *std::ranges::min_element(places_, {}, &Place::next_call_at);
      only_stop_wakes.wait_until(lock, stop, next.next_call_at, [] { return false; });
      if (stop.stop_requested()) return;
      renew_or_acquire(next);
    }
  });
}

void HoldKeeper::renew_or_acquire(Place& place) {
  const Clock::time_point asked_at = Clock::now();
  const Answer answer = place.id != 0 ? client_.renew(place.id) : client_.acquire(place.check);
  if (answer.hold.id != 0) {
    place.take(answer.hold, asked_at);
    if (std::exchange(place.is_in_doubt, false)) warn(place.check, "is in force again");
    return;
  }
  place.next_call_at = Clock::now() + place.retry_pause;
  if (answer.fault == Fault::not_held) {
    place.id = 0;
    report_loss(place, "the server no longer has it");
    place.next_call_at = options_.stops_on_loss ? Clock::time_point::max() : asked_at;
  } else if (Clock::now() >= place.ends_at) {
    report_loss(place, "it could not be renewed in time: " + printable(client_.last_error()));
  }
}

void HoldKeeper::report_loss(Place& place, std::string_view cause) const {
  if (std::exchange(place.is_in_doubt, true)) return;
  warn(place.check, fmt::format("is lost, because {}; {}", cause,
                                options_.stops_on_loss ? "stopping the command"
                                                       : "the command goes on, and takes a new one when it can"));
  if (options_.stops_on_loss) kill(getpid(), SIGTERM);
}

void HoldKeeper::release(const Place& place, Clock::time_point give_up_at) {
  bool is_first_try = true;
  Answer answer;
  for (; (answer = client_.release(place.id)).fault == Fault::no_answer; is_first_try = false) {
    if (Clock::now() >= give_up_at) {
      return warn(place.check, "could not be released, and will end by itself: " + printable(client_.last_error()));
    }
    std::this_thread::sleep_for(kReleasePause);
  }
  // After a silence, it may be the earlier try that has released it.
  if (answer.fault == Fault::not_held && is_first_try && !place.is_in_doubt)
    warn(place.check, "was lost before the command ended");
}

}  // namespace sluice
