// The replies that the load generator and the client read.
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "io/protocol/native/long_frames.h"
#include "io/protocol/native/rls_frames.h"
#include "tools/load/replies.h"

namespace {

// A reader may refuse the input, but must not use more than it was given, nor nothing.
template <class Read>
void try_reader(std::string_view input, Read read) {
  try {
    const auto reply = read(input);
    if (reply && (reply->size == 0 || reply->size > input.size())) std::abort();
  } catch (const std::runtime_error&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  std::array<sluice::Verdict, 1> verdicts{};
  try_reader(input, [&](std::string_view bytes) { return sluice::load::read_native(bytes, verdicts); });
  try_reader(input, sluice::load::read_redis);
  // The second half may be recognised by the layout that the first call remembers.
  sluice::load::HttpVerdictReader http;
  for (const std::string_view part : {input, input.substr(size / 2)}) {
    try_reader(part, [&](std::string_view bytes) { return http.read(bytes); });
  }

  const auto require_inside = [&](std::string_view text) {
    if (!text.empty() && text.data() + text.size() > input.data() + size) std::abort();
  };
  require_inside(sluice::wire::read_error(input).cause);
  if (const auto routed = sluice::wire::read_routed(input)) require_inside(routed->resource);
  if (const auto routed = sluice::wire::read_long_routed(input, size % (sluice::kMaxGroupSize + 2))) {
    if (routed->count > 0 && routed->leading_check >= routed->count) std::abort();
    for (const auto& check : routed->checks()) require_inside(check.resource);
  }
  for (const size_t count : {1, 2}) {
    const auto body = sluice::wire::read_rls_explained(input, count).value_or(sluice::wire::RlsExplainedBody{});
    for (const sluice::RlsExplanation& explanation : body.explanations) {
      for (const sluice::RlsEntry& node : explanation.path()) require_inside(node.value);
      for (const std::string_view choice : explanation.choices()) require_inside(choice);
    }
  }
  sluice::wire::Reader reader(input);
  reader.answer();
  while (!reader.failed()) require_inside(reader.text());
  return 0;
}
