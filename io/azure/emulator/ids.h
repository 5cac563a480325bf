// Ids such as "/subscriptions/S/resourceGroups/G/providers/Microsoft.Compute/virtualMachines/NAME/extensions/CHILD",
// and other values as Azure writes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "io/azure/emulator/arm_error.h"

namespace sluice::emulator {

// How many segments each kind of id has.
inline constexpr size_t kSubscriptionDepth = 2;
inline constexpr size_t kGroupDepth = 4;
inline constexpr size_t kResourceDepth = 8;

// The id's first segments, or all of it if it has no more than that.
std::string ancestor_of(std::string_view id, size_t depth);
std::string name_of(std::string_view id);
// "Microsoft.Compute/virtualMachines/extensions"; empty for a group.
std::string type_of(std::string_view id);

// Azure's 404 for a group, a top-level resource or a child.
ArmError not_found(std::string_view id);

// "West US" as "westus". Throws ArmError unless that is a few letters and digits.
std::string checked_location(std::string_view location);

// Throws a 400 with that code if the name has more characters than that, has a barred one, or ends in a period.
void require_name(std::string_view name, size_t most_characters, std::string_view barred, const char* code);
size_t count_characters(std::string_view utf8);

std::string new_guid();
std::string time_text(uint64_t unix_ms);

}  // namespace sluice::emulator
