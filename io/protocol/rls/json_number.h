#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice {

// The value of a JSON number that is whole and fits 64 bits without a sign, however it is spelled: 100, 100.0 or 1e2.
// It is exact, as it uses no floating point. Any other text gives nothing.
std::optional<uint64_t> read_whole_json_number(std::string_view text);

}  // namespace sluice
