// The admin port's requests, the checks on their callers, and the responses that the commands read.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "io/admin/http_message.h"
#include "io/stats/status_pages.h"

namespace sluice {
namespace {

// The fuzzer cannot guess this token, because it learns nothing from a comparison that takes constant time.
const AdminAccess kAccess{{"sluice.test"}, "b7e1c90a4f62d835-operator"};

void read_request(std::string_view bytes, size_t piece_size) {
  using Progress = RequestReader::Progress;
  RequestReader reader;
  std::string input;
  for (;;) {
    const Progress progress = reader.read(input);
    if (progress == Progress::kComplete) {
      if (reader.request.body.size() > kMaxAdminBodyBytes) std::abort();
      return;
    }
    if (progress == Progress::kRefused) {
      format_response(reader.refusal, {});
      return;
    }
    if (progress == Progress::kHeader) {
      if (!kAccess.refusal(reader.caller, reader.request)) std::abort();
      continue;
    }
    if (bytes.empty()) return;
    input += bytes.substr(0, piece_size);
    bytes.remove_prefix(std::min(piece_size, bytes.size()));
  }
}

}  // namespace
}  // namespace sluice

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::string_view bytes(reinterpret_cast<const char*>(data), size);
  sluice::read_request(bytes, size);
  sluice::read_request(bytes, 1 + size % 23);
  const auto response = sluice::read_response([&] { return std::exchange(bytes, {}); });
  if (response) sluice::read_stats_page(response->body);
  return 0;
}
