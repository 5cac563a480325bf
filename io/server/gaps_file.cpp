#include "io/server/gaps_file.h"

#include <fmt/format.h>

#include <fstream>

#include "io/base/contain.h"
#include "io/base/replace_file.h"

namespace sluice {
namespace {

constexpr std::string_view kFirstLine = "sluice gaps 1";

std::string path_in(const std::string& state_dir) { return state_dir + "/cluster.gaps"; }

}  // namespace

cluster::Gaps read_gaps(const std::string& state_dir) {
  cluster::Gaps gaps;
  if (state_dir.empty()) return gaps;
  std::ifstream file(path_in(state_dir));
  if (std::string line; !std::getline(file, line) || line != kFirstLine) return gaps;
  for (cluster::Gaps::Gap gap; file >> gap.saved_ns >> gap.resumed_ns;) gaps.add(gap);
  return gaps;
}

void write_gaps(const std::string& state_dir, const cluster::Gaps& gaps) {
  if (state_dir.empty()) return;
  run_contained("writing cluster.gaps", [&] {
    std::string text = fmt::format("{}\n", kFirstLine);
    for (auto gap = gaps.all.rbegin(); gap != gaps.all.rend(); ++gap) {
      if (gap->resumed_ns != 0) text += fmt::format("{} {}\n", gap->saved_ns, gap->resumed_ns);
    }
    replace_file(path_in(state_dir), text);
  });
}

}  // namespace sluice
