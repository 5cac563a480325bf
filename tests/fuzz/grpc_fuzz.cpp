// The first byte of an input chooses how the rest is cut up, how fast time passes, and when the server stops.
#include <cstdlib>

#include "io/protocol/grpc/codec.h"
#include "io/protocol/grpc/limits.h"
#include "tests/support/codec_driver.h"
#include "tests/support/door_rules.h"
#include "tests/support/grpc_frames.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sluice;
  if (size == 0) return 0;
  const size_t piece_bytes = (size_t{1} << (data[0] & 15)) + size / 256;
  const uint64_t piece_ns = (data[0] & 16) != 0 ? 1'000 * kNsPerMs : 0;
  const size_t stop_at = (data[0] & 32) != 0 ? size / 2 : SIZE_MAX;
  const bool is_greeted = (data[0] & 64) == 0;
  const std::string_view input(reinterpret_cast<const char*>(data) + 1, size - 1);

  CodecDriver driver(with_rls({}), 64);
  CodecConnection connection(driver, make_grpc_codec());
  std::string output = connection.send(is_greeted ? h2::preface() : "");
  for (size_t at = 0; at < input.size() && connection.is_open(); at += piece_bytes) {
    if (at >= stop_at && !connection.codec().on_stop()) std::abort();
    output += connection.send(input.substr(at, piece_bytes));
    driver.elapsed_ns += piece_ns;
    if (connection.codec().held_bytes() > grpc::kMaxConnectionBytes) std::abort();
  }

  // Whatever state the client has left it in, the connection ends after a stop.
  if (!connection.codec().on_stop()) std::abort();
  for (int second = 0; connection.is_open(); ++second) {
    if (second > 2 * grpc::kPatienceS) std::abort();
    driver.elapsed_ns += 1'000 * kNsPerMs;
    output += connection.send("");
  }
  if (output.starts_with("HTTP/1.1 505") && !is_greeted) return 0;

  h2::Transcript heard;
  heard.add(output);
  if (heard.is_within_frame()) std::abort();
  for (auto& [id, stream] : heard.streams) {
    if (stream.has_ended == stream.headers["grpc-status"].empty()) std::abort();
    const bool has_succeeded = stream.headers["grpc-status"] == "0";
    if (has_succeeded && h2::number_in(stream.body.substr(0, 5)) != stream.body.size() - 5) std::abort();
  }
  return 0;
}
