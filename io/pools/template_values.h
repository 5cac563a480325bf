// Deployment templates write numbers and booleans as strings, such as "1" and "false".
#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string_view>

namespace sluice::pools {

std::optional<bool> boolean_in(std::string_view text);
std::optional<double> number_in(std::string_view text);

enum class MemberType : uint8_t { unknown, number, boolean, free_form };
MemberType type_of_member(std::string_view name);

// Gives such strings the types that Azure's specification has for their members, as Azure does when it answers.
void restore_types(nlohmann::json& document);

}  // namespace sluice::pools
