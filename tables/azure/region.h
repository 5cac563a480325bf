#pragma once

#include <string>
#include <string_view>

#include "tables/ascii_case.h"

namespace sluice {

// Normalises a location: "West US" becomes "westus".
inline std::string plain_location(std::string_view location) {
  std::string plain = lower_case(location);
  std::erase(plain, ' ');
  return plain;
}

}  // namespace sluice
