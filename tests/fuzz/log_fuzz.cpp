// The input is read both as a request log and as a single time.
#include <algorithm>
#include <cassert>
#include <cstdint>

#include "tools/input/parse_time.h"
#include "tools/input/request_log.h"
#include "tools/report/format_time.h"

namespace sluice {
namespace {

void require_round_trip(int64_t time_ns) {
  assert(time_ns >= 0 && parse_time_ns(format_time(time_ns)) == time_ns - time_ns % 1'000'000'000);
}

void fuzz(const std::string& input) {
  try {
    require_round_trip(parse_time_ns(input));
  } catch (const std::invalid_argument& error) {
    assert(std::string_view(error.what()).starts_with("the time"));
  }
  const size_t line_count = 1 + std::ranges::count(input, '\n') + std::ranges::count(input, '\r');
  for (const bool skips_bad_rows : {false, true}) {
    try {
      RequestLog log(LineReader("log", input), {.skips_bad_rows = skips_bad_rows});
      while (const auto request = log.next()) {
        assert(request->line >= 1 && request->line <= line_count);  // JSON can have many requests on one line
        require_round_trip(request->time.ns());
      }
      assert(log.unused_rows().passed_over <= input.size());
    } catch (const std::runtime_error& error) {
      assert(std::string_view(error.what()).starts_with("log:"));
    }
  }
}

}  // namespace
}  // namespace sluice

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sluice::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
