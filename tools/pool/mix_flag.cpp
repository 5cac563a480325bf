#include "tools/pool/mix_flag.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "engine/pools/records.h"
#include "tables/read_integer.h"

namespace sluice::pools {

std::array<uint64_t, 3> percents_in_mix(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, [](char c) { return c == ' ' || c == '%'; });
  std::array<uint64_t, 3> percents = {};
  std::array<bool, 3> is_given = {};
  for (std::string_view rest = compact; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    const size_t equals = part.find('=');
    const size_t state =
        std::find_if(kPowerNames.begin(), kPowerNames.end(),
                     [&](std::string_view name) { return equal_folded(name, part.substr(0, equals)); }) -
        kPowerNames.begin();
    if (equals == std::string_view::npos || state == kPowerNames.size() || std::exchange(is_given[state], true) ||
        !read_integer(part.substr(equals + 1), percents[state]) || percents[state] > 100) {
      throw std::runtime_error(
          "--mix gives running, deallocated and hibernated at most one whole percentage each, such as "
          "running=20,deallocated=80");
    }
  }
  const uint64_t sum = percents[0] + percents[1] + percents[2];
  if (sum != 100) throw std::runtime_error("the percentages of --mix add up to " + std::to_string(sum) + ", not 100");
  return percents;
}

}  // namespace sluice::pools
