#include "io/azure/pacer/regions.h"

#include <optional>

#include "io/azure/pacer/name_hash.h"
#include "tables/azure/region.h"
#include "tables/routes/url_path.h"

namespace sluice::pacer {
namespace {

// Past this all are forgotten, and learned again from the answers.
constexpr size_t kMostResources = 200'000;
constexpr size_t kMaxRegionBytes = 64;

struct ResourceHashes {
  uint64_t subscription;
  uint64_t resource;
};

// /subscriptions/S/resourceGroups/G/providers/Microsoft.Compute/TYPE/NAME[/...]
std::optional<ResourceHashes> resource_in(std::string_view url) {
  UrlPath path;
  if (!path.assign(url) || path.size() < 8 || !equal_folded(path[2], "resourceGroups") ||
      !equal_folded(path[5], "Microsoft.Compute")) {
    return std::nullopt;
  }
  return ResourceHashes{hash_names({path[1]}, true), hash_names({path[1], path[3], path[6], path[7]}, true)};
}

std::string_view find_in(const std::unordered_map<uint64_t, std::string>& regions, uint64_t hash) {
  const auto found = regions.find(hash);
  return found == regions.end() ? std::string_view() : found->second;
}

}  // namespace

bool Regions::names_resource(std::string_view path) { return resource_in(path).has_value(); }

std::string_view Regions::of_resource(std::string_view path) const {
  const std::optional<ResourceHashes> hashes = resource_in(path);
  return hashes ? find_in(by_resource_, hashes->resource) : std::string_view();
}

std::string_view Regions::usual_for(std::string_view subscription) const {
  return find_in(by_subscription_, hash_names({subscription}, true));
}

void Regions::learn_from(const https::Request& request) {
  if (request.method != "PUT" || !names_resource(request.path()) || !of_resource(request.path()).empty()) return;
  remember(request.path(), read_body_fields(request.body).resource.location);
}

void Regions::learn_from(const https::Request& request, const https::Response& response, const BodyFields& fields) {
  // /subscriptions/S/providers/Microsoft.Compute/locations/REGION/operations/ID
  UrlPath operation;
  if (operation.assign(response.header("Azure-AsyncOperation")) && operation.size() > 5 &&
      equal_folded(operation[4], "locations")) {
    remember(request.path(), operation[5]);
  }
  remember(fields.resource.id, fields.resource.location);
  for (const BodyFields::Resource& item : fields.listed) remember(item.id, item.location);
}

void Regions::remember(std::string_view path, std::string_view location) {
  if (location.empty() || location.size() > kMaxRegionBytes) return;
  const std::optional<ResourceHashes> hashes = resource_in(path);
  if (!hashes) return;
  if (by_resource_.size() >= kMostResources) by_resource_.clear();
  if (by_subscription_.size() >= kMostResources) by_subscription_.clear();
  by_subscription_.try_emplace(hashes->subscription, by_resource_[hashes->resource] = plain_location(location));
}

}  // namespace sluice::pacer
