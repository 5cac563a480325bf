#include "tools/replay/unmatched_paths.h"

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "io/base/text.h"
#include "tables/routes/url_path.h"
#include "tools/input/masked_url.h"

namespace sluice {
namespace {

constexpr size_t kPathsShown = 10;
// With more than this, /users/1, /users/2 and so on could crowd each other out of the list.
constexpr size_t kMostPathsWithIds = 100;
constexpr size_t kMostPaths = 50'000;
constexpr size_t kMostPathBytes = 300;
constexpr std::string_view kDigits = "0123456789";

// A segment with a digit is taken for an id, unless it is a version such as v2.
std::string with_ids_folded(std::string_view path) {
  std::string folded;
  while (!path.empty()) {
    const std::string_view part = path.substr(0, path.find('/', 1));
    const bool is_version =
        part.size() <= 4 && part.starts_with("/v") && part.find_first_not_of(kDigits, 2) == part.npos;
    const bool is_id = part.starts_with('/') && part.find_first_of(kDigits) != part.npos && !is_version;
    folded += is_id ? "/*" : part;
    path.remove_prefix(part.size());
  }
  return folded;
}

}  // namespace

void UnmatchedPaths::add(const RequestToRoute& request) {
  if (request.method.empty()) return;
  const std::string_view path = without_scheme_and_host(request.url.substr(0, request.url.find_first_of("?#")));
  std::string name = masked_url(request.method) + ' ' + (path.empty() ? "/" : masked_url(path));
  if (name.size() > kMostPathBytes) name = name.substr(0, kMostPathBytes) + "...";
  ++counts_[folds_ids_ ? with_ids_folded(name) : std::move(name)];
  if (!folds_ids_ && counts_.size() > kMostPathsWithIds) start_folding_ids();
  if (counts_.size() > kMostPaths) forget_rare_paths();
}

void UnmatchedPaths::start_folding_ids() {
  folds_ids_ = true;
  for (const auto& [name, count] : std::exchange(counts_, {})) counts_[with_ids_folded(name)] += count;
}

// Forgets at least half, so that this happens seldom.
void UnmatchedPaths::forget_rare_paths() {
  for (uint64_t rare = 1; counts_.size() > kMostPaths / 2; rare *= 2) {
    std::erase_if(counts_, [&](const auto& counted) { return counted.second <= rare; });
  }
}

TextTable UnmatchedPaths::commonest() const {
  using Counted = std::pair<std::string_view, uint64_t>;
  std::vector<Counted> paths(counts_.begin(), counts_.end());
  std::ranges::sort(paths, {}, [](const Counted& path) { return std::tuple(~path.second, path.first); });
  paths.resize(std::min(paths.size(), kPathsShown));
  TextTable table{{{"requests", Align::right}, {"method and path"}}};
  for (const auto& [path, count] : paths) table.rows.push_back({with_commas(count), std::string(path)});
  return table;
}

}  // namespace sluice
