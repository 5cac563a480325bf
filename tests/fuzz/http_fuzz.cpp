#include <algorithm>

#include "tests/fuzz/stream_fuzz.h"
#include "tests/support/api_configuration.h"
#include "tests/support/door_rules.h"

namespace sluice {
namespace {

// The input's length chooses the format of the body, and the settings of /json.
Configuration api_with_own_body(size_t input_bytes) {
  constexpr std::string_view kBodies[] = {"", R"({"for":"{subscription}/{resource}","wait":{retry_after}})",
                                          "<p>{subscription} {resource} {limit}",
                                          "{policy}: {subscription} {resource}"};
  Configuration configuration = api_configuration();
  configuration.refusal_body = parse_refusal_body(kBodies[input_bytes % std::size(kBodies)]);
  const RlsSettings settings{.refusals_are_free = input_bytes % 3 == 0, .headers = RlsHeaderNames{}};
  return with_rls(configuration, {{shop_domain()}, settings});
}

}  // namespace
}  // namespace sluice

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sluice;
  const std::string replies = fuzz_stream(make_sample_http_codec, data, size) +
                              fuzz_stream(make_sample_http_codec, data, size, api_with_own_body(size));
  // Whatever a request holds, a response is plain text.
  const auto is_plain = [](char byte) { return (byte >= ' ' && byte <= '~') || byte == '\r' || byte == '\n'; };
  if (!std::all_of(replies.begin(), replies.end(), is_plain)) std::abort();
  return 0;
}
