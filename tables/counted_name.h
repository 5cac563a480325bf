#pragma once

#include <string>
#include <string_view>

namespace sluice {

// The key itself, or if it is too long for a name, the "xxh128:" name that a route makes of it.
std::string counted_name(std::string_view key, bool ignores_case);

}  // namespace sluice
