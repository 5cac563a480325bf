// How Azure Resource Manager, and our own routes, spell paths, ids and durations.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/pools/fleet.h"

namespace sluice::pools {

inline constexpr std::string_view kScaleSetType = "Microsoft.Compute/virtualMachineScaleSets";
inline constexpr std::string_view kPoolType = "Microsoft.StandbyPool/standbyVirtualMachinePools";

// "/subscriptions/…/resourceGroups/…/providers/TYPE/NAME"
std::string id_text(const ResourceId& id, std::string_view type);
std::string percent_encoded(std::string_view segment);

// The non-empty segments of a path. A request's are percent-decoded; a resource id's are not.
std::vector<std::string> segments_of(std::string_view path, bool decode);

// If the segments fit the pattern, those that stand at its `*`s. Its words ignore case.
std::optional<std::vector<std::string>> match(std::string_view pattern, const std::vector<std::string>& segments);

// Throws a Refusal if a part is too long or holds a slash or a control character.
ResourceId checked_id(std::string subscription, std::string group, std::string name);

// "West US" is "westus".
std::string plain_location(std::string_view location);

std::string order_id_text(OrderId id);
OrderId order_id_in(std::string_view text);  // all zeros if it is none

// An ISO 8601 duration in days, hours, minutes and seconds, such as PT30S or P1DT0.5H, of up to a year.
std::optional<uint64_t> duration_ms_in(std::string_view text);

}  // namespace sluice::pools
