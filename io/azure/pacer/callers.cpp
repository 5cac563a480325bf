#include "io/azure/pacer/callers.h"

#include <algorithm>

#include "io/base/text.h"

namespace sluice::pacer {
namespace {

constexpr size_t kMaxCallerBytes = 256;

}  // namespace

bool Callers::IgnoringCase::operator()(const std::string& left, const std::string& right) const {
  return std::lexicographical_compare(left.begin(), left.end(), right.begin(), right.end(),
                                      [](char one, char other) { return fold_case(one) < fold_case(other); });
}

const Callers::Entry& Callers::identify(https::Request& request, const arm::TokenIdentity& identity) {
  std::string name;
  for (const std::string_view choice : {request.header(settings_.caller_header), std::string_view(identity.application),
                                        request.header("User-Agent"), std::string_view("(unnamed)")}) {
    if (name.empty()) name = trimmed(choice).substr(0, kMaxCallerBytes);
  }
  // A standard header that happens to name the callers is Azure's to read too.
  if (equal_folded(settings_.caller_header, PacerSettings().caller_header))
    request.remove_header(settings_.caller_header);
  if (const auto known = by_name_.find(name); known != by_name_.end()) return *known;

  const CallerSettings* const fitting = settings_for(name);
  const CallerSettings settings = fitting != nullptr ? *fitting : CallerSettings{"(others)"};
  const pacing::Caller caller{static_cast<uint32_t>(by_name_.size()), settings.priority, settings.reserve_percent};
  return *by_name_.try_emplace(by_name_.size() < kMostNames ? name : settings.name, caller).first;
}

// The one with this very name, or else the longest that ends in * and fits.
const CallerSettings* Callers::settings_for(std::string_view name) const {
  const CallerSettings* best = nullptr;
  for (const CallerSettings& caller : settings_.callers) {
    if (equal_folded(caller.name, name)) return &caller;
    const std::string_view start = std::string_view(caller.name).substr(0, caller.name.size() - 1);
    const bool fits = caller.name.ends_with('*') && equal_folded(start, name.substr(0, start.size()));
    if (fits && (best == nullptr || caller.name.size() > best->name.size())) best = &caller;
  }
  return best;
}

}  // namespace sluice::pacer
