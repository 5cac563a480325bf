#include "engine/pools/refusal.h"

#include <algorithm>

#include "engine/pools/pool_target.h"

namespace sluice::pools {
namespace {

bool is_letter_or_digit(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9'); }

bool is_name(std::string_view name, size_t shortest, size_t longest, std::string_view punctuation) {
  return name.size() >= shortest && name.size() <= longest && std::all_of(name.begin(), name.end(), [&](char c) {
           return is_letter_or_digit(c) || punctuation.find(c) != std::string_view::npos;
         });
}

}  // namespace

void require_room(uint64_t held, uint64_t added, uint64_t limit, const char* what) {
  if (added == 0 || held + added <= limit) return;
  throw Refusal("ServerLimitReached", "a server holds at most " + std::to_string(limit) + ' ' + what + "; it has " +
                                          std::to_string(held) + ", and this needs " + std::to_string(added) + " more");
}

void require_valid(const ScaleSetSpec& scale_set) {
  // Machines are named after their scale set, and provisioners put those names in paths and command lines.
  const std::string& name = scale_set.id.name;
  if (!is_name(name, 1, 64, "-_.") || !is_letter_or_digit(name.front())) {
    throw Refusal("InvalidScaleSetName",
                  "a scale set's name is 1 to 64 letters, digits, '-', '_' or '.', and starts with a letter or digit");
  }
  const std::vector<std::string>& zones = scale_set.zones;
  if (zones.size() > kMaxZones) {
    throw Refusal("InvalidZone", "zones has more than " + std::to_string(kMaxZones) + " entries");
  }
  for (const std::string& zone : zones) {
    if (!is_name(zone, 1, 64, "-_.")) {
      throw Refusal("InvalidZone", "each of zones is 1 to 64 letters, digits, '-', '_' or '.'");
    }
    if (std::count(zones.begin(), zones.end(), zone) > 1) throw Refusal("InvalidZone", "zones repeats " + zone);
  }
}

void require_valid(const PoolSpec& pool) {
  if (!is_name(pool.id.name, 3, 24, "-")) {
    throw Refusal("InvalidPoolName", "a pool's name is 3 to 24 letters, digits or hyphens");
  }
  if (pool.max_ready > kMaxPoolSize) {
    throw Refusal("MaxReadyCapacityTooLarge", "maxReadyCapacity is at most " + std::to_string(kMaxPoolSize));
  }
  if (pool.min_ready > pool.max_ready) {
    throw Refusal("MinAboveMax", "minReadyCapacity (" + std::to_string(pool.min_ready) +
                                     ") is above maxReadyCapacity (" + std::to_string(pool.max_ready) + ")");
  }
  if (pool.max_unavailable > (pool.max_unavailable_is_percent ? 100 : kMaxPoolSize)) {
    throw Refusal("InvalidParameter", "maxUnavailable is at most " + std::to_string(kMaxPoolSize) + ", or 100%");
  }
  const uint64_t percent = pool.state_percents[0] + pool.state_percents[1] + pool.state_percents[2];
  if (pool.is_mixed() && percent != 100) {
    throw Refusal("InvalidStateDistribution",
                  "the percentages of vmStateDistribution add up to " + std::to_string(percent) + ", and must be 100");
  }
  require_valid_target(pool);
}

void require_compatible(const ScaleSetSpec& scale_set, const PoolSpec& pool) {
  const auto refuse_if = [&](bool broken, const char* code, const std::string& cause) {
    if (broken)
      throw Refusal(code, "pool " + pool.id.name + " cannot serve scale set " + scale_set.id.name + ": " + cause);
  };
  const auto keeps = [&](Power power) {
    return pool.is_mixed() ? pool.state_percents.at(static_cast<size_t>(power)) != 0 : pool.power == power;
  };
  refuse_if(scale_set.location != pool.location, "RegionMismatch",
            "the pool's location is " + pool.location + " and the scale set's is " + scale_set.location);
  refuse_if(scale_set.autoscale, "AutoscaleNotSupported", "autoscaleEnabled must be false");
  refuse_if(scale_set.uniform, "UniformOrchestrationNotSupported", "orchestrationMode must be Flexible");
  refuse_if(scale_set.fault_domains > 1, "FaultDomainCountNotSupported", "platformFaultDomainCount must be 1");
  refuse_if(keeps(Power::deallocated) && scale_set.ephemeral_disk, "EphemeralDiskNotSupported",
            "a machine with an ephemeral OS disk (diffDiskSettings) cannot be Deallocated");
  refuse_if(keeps(Power::hibernated) && !scale_set.hibernation, "HibernationNotEnabled",
            "Hibernated needs additionalCapabilities.hibernationEnabled");
}

}  // namespace sluice::pools
