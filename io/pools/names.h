// How ids, locations and durations are written, in Azure Resource Manager and in our own routes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/pools/fleet.h"
#include "tables/azure/region.h"

namespace sluice::pools {

inline constexpr std::string_view kScaleSetType = "Microsoft.Compute/virtualMachineScaleSets";
inline constexpr std::string_view kPoolType = "Microsoft.StandbyPool/standbyVirtualMachinePools";

// "/subscriptions/…/resourceGroups/…/providers/TYPE/NAME"
std::string id_text(const ResourceId& id, std::string_view type);

// Reads a scale set's id as id_text writes it, in any letter case. An id is not a URL, so it is not percent-decoded.
std::optional<ResourceId> scale_set_id_in(std::string_view text);

// Throws a Refusal if a part is too long or holds a slash or a control character.
ResourceId checked_id(std::string subscription, std::string group, std::string name);

// 128 bits as 8-4-4-4-12 hexadecimal digits.
std::string guid_text(uint64_t high, uint64_t low);

// "2027-01-31T08:00:00Z"
std::string time_text(uint64_t unix_ms);

std::string order_id_text(OrderId id);
OrderId order_id_in(std::string_view text);  // all zeros if the text is not an order's id

// Reads an ISO 8601 duration in days, hours, minutes and seconds, such as PT30S or P1DT0.5H, of up to 366 days.
std::optional<uint64_t> duration_ms_in(std::string_view text);

}  // namespace sluice::pools
