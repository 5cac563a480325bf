#include "io/protocol/native/codec.h"
#include "tests/fuzz/stream_fuzz.h"
#include "tests/support/api_configuration.h"
#include "tests/support/door_rules.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sluice::fuzz_stream(sluice::make_native_codec, data, size);
  sluice::fuzz_stream(sluice::make_native_codec, data, size, sluice::with_rls(sluice::api_configuration()));

  const std::string_view datagram(reinterpret_cast<const char*>(data), size);
  if (!sluice::deserves_answer(datagram)) return 0;
  static sluice::CodecDriver driver(sluice::api_configuration());
  sluice::read_datagram(datagram, driver.batch);
  if (driver.batch.replies().size() != 1) std::abort();
  sluice::Buffer reply;
  driver.finish(reply);
  if (sluice::deserves_answer(reply.view())) std::abort();
  return 0;
}
