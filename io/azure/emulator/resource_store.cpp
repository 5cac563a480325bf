#include "io/azure/emulator/resource_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/azure/emulator/ids.h"
#include "io/base/text.h"

namespace sluice::emulator {

std::string_view name_of(Provisioning state) {
  constexpr std::string_view kNames[] = {"Succeeded", "Creating", "Updating", "Deleting"};
  return kNames[static_cast<size_t>(state)];
}

const Resource* ResourceStore::find(std::string_view id) const {
  const auto found = by_key_.find(lower_case(id));
  return found != by_key_.end() ? &found->second : nullptr;
}

const Resource& ResourceStore::at(std::string_view id) const {
  const Resource* found = find(id);
  if (found == nullptr) throw not_found(id);
  return *found;
}

void ResourceStore::visit_below(std::string_view id, const std::function<bool(const Resource&)>& visitor,
                                std::string_view after) const {
  const std::string prefix = lower_case(id) + '/';
  auto at = by_key_.upper_bound(std::max(prefix, lower_case(after)));
  while (at != by_key_.end() && at->first.starts_with(prefix) && visitor(at->second)) ++at;
}

void ResourceStore::require_room(const Resource& resource) const {
  if (resource.document.size() > kMostDocumentBytes) {
    throw ArmError(413, "RequestEntityTooLarge",
                   fmt::format("The emulator keeps at most {} KiB for one resource.", kMostDocumentBytes >> 10));
  }
  const Resource* old = find(resource.id);
  if (old == nullptr && by_key_.size() >= most_resources_) {
    throw ArmError(409, "QuotaExceeded",
                   fmt::format("The emulator keeps at most {} resources. Delete some, or raise max_resources in "
                               "[emulate].",
                               with_commas(most_resources_)));
  }
  if (bytes_ - (old != nullptr ? old->document.size() : 0) + resource.document.size() > kMostBytes) {
    throw ArmError(409, "QuotaExceeded",
                   fmt::format("The emulator keeps at most {} MiB of resources. Delete some.", kMostBytes >> 20));
  }
}

const Resource& ResourceStore::put(Resource resource) {
  const auto [place, is_new] = by_key_.try_emplace(lower_case(resource.id), Resource{.document = ""});
  if (!is_new) resource.id = place->second.id;
  bytes_ = bytes_ - place->second.document.size() + resource.document.size();
  changed_keys_.insert(place->first);
  return place->second = std::move(resource);
}

void ResourceStore::erase(std::string_view id) {
  const std::string key = lower_case(id);
  const auto erase_at = [&](auto place) {
    bytes_ -= place->second.document.size();
    changed_keys_.insert(place->first);
    return by_key_.erase(place);
  };
  if (const auto own = by_key_.find(key); own != by_key_.end()) erase_at(own);
  const std::string prefix = key + '/';
  for (auto at = by_key_.lower_bound(prefix); at != by_key_.end() && at->first.starts_with(prefix);) at = erase_at(at);
}

}  // namespace sluice::emulator
