#include <algorithm>

#include "tests/fuzz/stream_fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string replies = sluice::fuzz_stream(sluice::make_sample_http_codec, data, size);
  // Whatever a request holds, a response is plain text.
  const auto is_plain = [](char byte) { return (byte >= ' ' && byte <= '~') || byte == '\r' || byte == '\n'; };
  if (!std::all_of(replies.begin(), replies.end(), is_plain)) std::abort();
  return 0;
}
