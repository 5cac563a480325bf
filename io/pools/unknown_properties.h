// Unknown properties are accepted, so that any template loads. But a misspelt setting does nothing, so each is named.
#pragma once

#include <string>
#include <string_view>

namespace sluice::pools {

enum class BodyKind : uint8_t { pool, scale_set, claim };

// A warning about the members of a JSON object that neither Sluice nor Azure knows, or an empty string.
std::string unknown_properties_in(std::string_view document, BodyKind kind);

}  // namespace sluice::pools
