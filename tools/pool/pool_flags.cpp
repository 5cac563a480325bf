#include "tools/pool/pool_flags.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/pools/bodies.h"
#include "io/pools/names.h"
#include "tables/read_integer.h"
#include "tools/pool/arguments.h"
#include "tools/pool/json_values.h"
#include "tools/pool/mix_flag.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

std::string iso_duration(uint64_t duration_ms) { return fmt::format("PT{}S", static_cast<double>(duration_ms) / 1000); }

// A number with no unit is seconds.
std::string iso_duration_or_off(const std::string& flag, const std::string& text) {
  const std::string given = lower_case(trimmed(text));
  if (given == "off") return iso_duration(0);
  const bool is_number = !given.empty() && given.find_first_not_of("0123456789.") == std::string::npos;
  try {
    const uint64_t duration_ms = parse_duration_ms(is_number ? given + 's' : given);
    if (duration_ms == 0 || (duration_ms >= 1000 && duration_ms <= 366 * 86'400'000ULL))
      return iso_duration(duration_ms);
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(flag + ": " + error.what());
  }
  throw std::runtime_error(flag + " must be from 1s to 366d, or off");
}

}  // namespace

void PoolFlags::add_size_to(std::vector<Argument>& arguments) {
  arguments.push_back({"--max", &max, "Keep this many machines, less the instances in use", "N"});
  arguments.push_back({"--min", &min, "But aim for at least this many (0 in a new pool)", "N"});
  arguments.push_back({"--keep", &keep, "Aim for this many, however many are in use: --max N --min N", "N"});
  arguments.push_back({"--schedule", &schedules,
                       "Keep another number at certain times: 'Mon-Fri 08:00-18:00 Europe/Berlin keep=27'. Repeatable",
                       "TEXT"});
  arguments.push_back({"--no-schedule", &no_schedule, "Remove the schedules"});
  arguments.push_back({"--dynamic", &dynamic, "Keep what demand calls for, from --min to --max"});
  arguments.push_back({"--no-dynamic", &no_dynamic, "Stop following demand"});
  arguments.push_back({"--warm-percent", &warm_percent,
                       "The share of scale-outs that --dynamic aims to serve warm (99 in a new pool)", "P"});
}

void PoolFlags::add_behaviour_to(std::vector<Argument>& arguments) {
  arguments.push_back({"--power-state",
                       &power_state,
                       "How the machines wait (Running in a new pool; a simulation tries each)",
                       "STATE",
                       false,
                       {kPowerNames.begin(), kPowerNames.end()}});
  arguments.push_back({"--mix", &mix, "Or a percentage in each state: running=20,deallocated=80", "STATES"});
  arguments.push_back({"--max-unavailable", &max_unavailable,
                       "Roll a new model out this many machines at a time, such as 2 or 25%, or off", "N"});
  arguments.push_back({"--reuse-on-scale-in", &reuse_on_scale_in, "Return released instances to the pool"});
  arguments.push_back({"--no-reuse-on-scale-in", &no_reuse_on_scale_in, "Delete them, as a new pool does"});

  arguments.push_back({"--delay-seconds", &delay_seconds, "How long a new machine runs before it counts", "N"});

  arguments.push_back(
      {"--probe-every", &probe_every, "Have each pooled machine probed this often, as in 5m; or off", "DURATION"});
  arguments.push_back({"--probe-on-claim", &probe_on_claim, "Have a machine probed before it is handed out"});
  arguments.push_back({"--no-probe-on-claim", &no_probe_on_claim, "Turn that off again"});
  arguments.push_back({"--max-age", &max_age, "Replace pooled machines by this age, as in 7d; or off", "DURATION"});
  arguments.push_back(
      {"--overdue-after", &overdue_after, "An order that takes this long degrades the pool (15m); or off", "DURATION"});
}

Json PoolFlags::pool_changes() const {
  Json body;
  const auto properties = [&]() -> Json& { return body["properties"]; };
  const auto elasticity = [&]() -> Json& { return properties()["elasticityProfile"]; };

  if (keep && (max || min)) throw std::runtime_error("--keep sets both --max and --min; give it alone");
  if (keep || max) elasticity()["maxReadyCapacity"] = keep ? *keep : *max;
  if (keep || min) elasticity()["minReadyCapacity"] = keep ? *keep : *min;

  if (no_schedule && !schedules.empty()) throw std::runtime_error("give --schedule or --no-schedule, not both");
  if (no_schedule || !schedules.empty()) elasticity()["schedules"] = schedules;
  if (dynamic && no_dynamic) throw std::runtime_error("give --dynamic or --no-dynamic, not both");
  if (dynamic && keep) throw std::runtime_error("--keep leaves --dynamic no room; give --max, and --min if you like");
  if (dynamic || no_dynamic) elasticity()["dynamicSizing"]["enabled"] = dynamic;
  if (warm_percent) {
    if (!(*warm_percent >= kLeastWarmPercent && *warm_percent <= kMostWarmPercent)) {
      throw std::runtime_error(
          fmt::format("--warm-percent must be from {} to {}", kLeastWarmPercent, kMostWarmPercent));
    }
    elasticity()["dynamicSizing"]["warmPercent"] = *warm_percent;
  }

  if (power_state) properties()["virtualMachineState"] = *power_state;
  if (mix) {
    if (power_state) throw std::runtime_error("give --power-state or --mix, not both");
    properties()["virtualMachineState"] = kMixedStateName;
    const std::array<uint64_t, 3> percents = percents_in_mix(*mix);
    for (size_t state = 0; state < percents.size(); ++state) {
      properties()["vmStateDistribution"][kPercentNames[state]] = percents[state];
    }
  }
  if (max_unavailable) {
    Json& most = properties()["rolloutPolicy"]["maxUnavailable"];
    if (uint64_t count = 0; read_integer(*max_unavailable, count)) {
      most = count;
    } else if (!equal_folded(*max_unavailable, "off")) {
      most = *max_unavailable;
    }
  }
  if (reuse_on_scale_in && no_reuse_on_scale_in) {
    throw std::runtime_error("give --reuse-on-scale-in or --no-reuse-on-scale-in, not both");
  }
  if (reuse_on_scale_in || no_reuse_on_scale_in)
    properties()["instanceReusePolicy"]["reuseOnScaleIn"] = reuse_on_scale_in;

  if (delay_seconds) {
    elasticity()["postProvisioningDelay"] = iso_duration(seconds_as_ms("--delay-seconds", *delay_seconds));
  }

  const auto health = [&]() -> Json& { return properties()["healthProfile"]; };
  if (probe_on_claim && no_probe_on_claim) throw std::runtime_error("give --probe-on-claim or --no-probe-on-claim");
  if (probe_on_claim || no_probe_on_claim) health()["probeOnClaim"] = probe_on_claim;
  if (probe_every) health()["probeInterval"] = iso_duration_or_off("--probe-every", *probe_every);
  if (max_age) health()["maxAge"] = iso_duration_or_off("--max-age", *max_age);
  if (overdue_after) health()["overdueAfter"] = iso_duration_or_off("--overdue-after", *overdue_after);
  return body;
}

Json PoolFlags::scale_set_changes() const {
  Json body;
  const bool mixes_hibernated = mix && percents_in_mix(*mix)[static_cast<size_t>(Power::hibernated)] != 0;
  if (power_state == "Hibernated" || mixes_hibernated)
    body["properties"]["additionalCapabilities"]["hibernationEnabled"] = true;
  return body;
}

void PoolFlags::require_size() const {
  if (warm_percent && !dynamic) throw std::runtime_error("--warm-percent needs --dynamic");
  if (dynamic && !keep && !max) throw std::runtime_error("--dynamic needs --max N, the most machines to keep");
  if (!keep && !max && (schedules.empty() || min))
    throw std::runtime_error("give the pool's size: --keep N, or --max N");
}

PoolSpec PoolFlags::pool_spec() const {
  const ResourceId id{"default", "default", "pool"};
  Json pool;
  pool["location"] = "default";
  pool["properties"]["attachedVirtualMachineScaleSetId"] = id_text(id, kScaleSetType);
  pool["properties"]["elasticityProfile"]["maxReadyCapacity"] = 0;
  if (const Json changes = pool_changes(); !changes.is_null()) pool.merge_patch(changes);
  return read_pool(id, body_of(pool), "").spec;
}

}  // namespace sluice::pools
