#include "io/pools/saved_json.h"

#include <fmt/core.h>

#include <stdexcept>

#include "io/base/json_in_place.h"

namespace sluice::pools {
namespace {

constexpr size_t kMaxDepth = 256;  // far deeper than a body may be

// This runs for every machine at start-up, so it uses RapidJSON, which is several times quicker here than nlohmann.
bool is_json(const std::string& text, std::string& scratch) {
  scratch.resize(text.size() + kJsonPaddingBytes);
  JsonDepthLimit<kMaxDepth> handler;
  return read_json_in_place(text, scratch, handler) == text.size();
}

}  // namespace

void require_saved_json(const Records& records) {
  std::string scratch;
  const auto require = [&](const char* kind, uint64_t serial, const char* part, const std::string& text) {
    if (text.empty() || is_json(text, scratch)) return;
    throw std::runtime_error(fmt::format("{} {} has {} that is not JSON", kind, serial, part));
  };
  for (const Definition& set : records.definitions) {
    require("scale set", set.serial, "a document", set.spec.document);
    require("scale set", set.serial, "a model", set.spec.model);
    for (const EarlierModel& earlier : set.models.earlier) require("scale set", set.serial, "a model", earlier.model);
    require("scale set", set.serial, "a pool's document", set.pool.document);
  }
  for (const Machine& machine : records.machines)
    require("machine", machine.serial, "a details field", machine.details);
}

}  // namespace sluice::pools
