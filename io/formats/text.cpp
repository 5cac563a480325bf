#include "io/formats/text.h"

#include <fmt/format.h>

namespace sluice {

std::string printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return quoted.substr(1, quoted.size() - 2);
}

std::string with_commas(uint64_t number) { return fmt::to_string(fmt::group_digits(number)); }

}  // namespace sluice
