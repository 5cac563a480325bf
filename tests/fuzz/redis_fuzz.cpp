#include "tests/fuzz/stream_fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sluice::fuzz_stream(sluice::make_redis_codec, data, size);
  return 0;
}
