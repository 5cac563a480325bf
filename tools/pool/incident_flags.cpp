#include "tools/pool/incident_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "tools/input/parse_time.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kShortestDeathPeriodMs = 60'000;

std::optional<uint64_t> duration_ms_of(const std::string& text) {
  if (text == "0") return 0;
  try {
    return parse_duration_ms(text);
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

std::pair<uint64_t, uint64_t> period_of(const std::string& flag, const std::string& from, const std::string& until,
                                        const TraceClock& clock) {
  const std::pair period(clock.time_within_ms(flag, from), clock.time_ms(flag, until));
  if (period.first < period.second) return period;
  throw std::runtime_error(
      fmt::format("{} ends at {}, which is not after {}", flag, in_quotes(until), in_quotes(from)));
}

}  // namespace

uint64_t TraceClock::time_ms(const std::string& flag, const std::string& text) const {
  if (const std::optional<uint64_t> since_start_ms = duration_ms_of(text)) return *since_start_ms;
  uint64_t unix_ms = 0;
  try {
    unix_ms = static_cast<uint64_t>(parse_time_ns(text) / 1'000'000);
  } catch (const std::invalid_argument&) {
    unix_ms = 0;
  }
  if (unix_ms >= start_unix_ms) return unix_ms - start_unix_ms;
  throw std::runtime_error(fmt::format("{}: {} is neither a time since the start, such as 2d12h, nor a date after it",
                                       flag, in_quotes(text)));
}

uint64_t TraceClock::time_within_ms(const std::string& flag, const std::string& text) const {
  if (const uint64_t at_ms = time_ms(flag, text); at_ms <= length_ms) return at_ms;
  throw std::runtime_error(fmt::format("{}: {} is after the demand ends, {} from its start", flag, in_quotes(text),
                                       format_duration(length_ms)));
}

void IncidentFlags::add_to(std::vector<Argument>& arguments) {
  arguments.push_back(
      {.name = "--zone-outage",
       .target = &outages,
       .help = "Creates and starts fail there between these times: dates, or such as 2d12h from the start",
       .value_name = "ZONE FROM UNTIL",
       .value_count = 3});
  arguments.push_back({"--rollout", &rollout, "The model changes at this time", "TIME"});
  arguments.push_back({.name = "--bad-rollout",
                       .target = &bad_rollouts,
                       .help = "The model changes to one whose creates fail, and is later taken back",
                       .value_name = "FROM UNTIL",
                       .value_count = 2});
  arguments.push_back({"--death-every", &death_every, "A ready machine dies unnoticed this often", "DURATION"});
}

Incidents IncidentFlags::incidents(const std::vector<std::string>& zones, const TraceClock& clock) const {
  Incidents found;
  for (const std::vector<std::string>& words : outages) {
    if (words.size() != 3) throw std::runtime_error("--zone-outage needs a zone and two times");
    if (std::find(zones.begin(), zones.end(), words[0]) == zones.end()) {
      throw std::runtime_error(
          fmt::format("--zone-outage names zone {}; give each of the pool's zones with --zone", in_quotes(words[0])));
    }
    const auto [from_ms, until_ms] = period_of("--zone-outage", words[1], words[2], clock);
    found.outages.push_back({words[0], from_ms, until_ms});
  }
  if (bad_rollouts.size() + (rollout ? 1 : 0) > 1) throw std::runtime_error("give one --rollout or --bad-rollout");
  if (rollout) found.model_change = {clock.time_within_ms("--rollout", *rollout)};
  for (const std::vector<std::string>& words : bad_rollouts) {
    if (words.size() != 2) throw std::runtime_error("--bad-rollout needs two times");
    const auto [from_ms, until_ms] = period_of("--bad-rollout", words[0], words[1], clock);
    found.model_change = {from_ms, until_ms};
  }
  if (death_every) {
    found.death_every_ms = duration_ms_of(*death_every).value_or(0);
    if (found.death_every_ms < kShortestDeathPeriodMs) {
      throw std::runtime_error("--death-every must be a duration of at least 1m, such as 6h");
    }
  }
  return found;
}

}  // namespace sluice::pools
