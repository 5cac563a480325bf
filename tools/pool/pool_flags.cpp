#include "tools/pool/pool_flags.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "io/pools/bodies.h"
#include "io/pools/names.h"
#include "tools/pool/arguments.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

std::string iso_duration(uint64_t duration_ms) { return fmt::format("PT{}S", static_cast<double>(duration_ms) / 1000); }

}  // namespace

void PoolFlags::add_size_to(std::vector<Argument>& arguments) {
  arguments.push_back({"--max", &max, "Keep this many machines, less the instances in use", "N"});
  arguments.push_back({"--min", &min, "But aim for at least this many (0 in a new pool)", "N"});
  arguments.push_back({"--keep", &keep, "Aim for this many, however many are in use: --max N --min N", "N"});
}

void PoolFlags::add_behaviour_to(std::vector<Argument>& arguments) {
  arguments.push_back({"--power-state",
                       &power_state,
                       "How the machines wait (Running in a new pool; a simulation tries each)",
                       "STATE",
                       false,
                       {kPowerNames.begin(), kPowerNames.end()}});

  arguments.push_back({"--delay-seconds", &delay_seconds, "How long a new machine runs before it counts", "N"});
}

Json PoolFlags::pool_changes() const {
  Json body;
  const auto properties = [&]() -> Json& { return body["properties"]; };
  const auto elasticity = [&]() -> Json& { return properties()["elasticityProfile"]; };

  if (keep && (max || min)) throw std::runtime_error("--keep sets both --max and --min; give it alone");
  if (keep || max) elasticity()["maxReadyCapacity"] = keep ? *keep : *max;
  if (keep || min) elasticity()["minReadyCapacity"] = keep ? *keep : *min;

  if (power_state) properties()["virtualMachineState"] = *power_state;

  if (delay_seconds) {
    elasticity()["postProvisioningDelay"] = iso_duration(seconds_as_ms("--delay-seconds", *delay_seconds));
  }
  return body;
}

Json PoolFlags::scale_set_changes() const {
  Json body;
  if (power_state == "Hibernated") body["properties"]["additionalCapabilities"]["hibernationEnabled"] = true;
  return body;
}

void PoolFlags::require_size() const {
  if (!keep && !max) throw std::runtime_error("give the pool's size: --keep N, or --max N");
}

PoolSpec PoolFlags::pool_spec() const {
  const ResourceId id{"default", "default", "pool"};
  Json pool;
  pool["location"] = "default";
  pool["properties"]["attachedVirtualMachineScaleSetId"] = id_text(id, kScaleSetType);
  pool["properties"]["elasticityProfile"]["maxReadyCapacity"] = 0;
  if (const Json changes = pool_changes(); !changes.is_null()) pool.merge_patch(changes);
  return read_pool(id, pool.dump(-1, ' ', false, Json::error_handler_t::replace), "").spec;
}

}  // namespace sluice::pools
