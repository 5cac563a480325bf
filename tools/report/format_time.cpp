#include "tools/report/format_time.h"

#include <fmt/chrono.h>

namespace sluice {

std::string format_time(int64_t unix_ns) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(unix_ns / 1'000'000'000));
}

}  // namespace sluice
