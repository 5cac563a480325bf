#include "io/azure/pacer/regions.h"

#include <optional>

#include "io/azure/pacer/name_hash.h"
#include "tables/azure/region.h"
#include "tables/routes/url_path.h"

namespace sluice::pacer {
namespace {

// Past this all are forgotten, and learned again from the answers.
constexpr size_t kMostEntries = 200'000;
constexpr size_t kMaxRegionBytes = 64;

struct Place {
  uint64_t subscription;
  uint64_t group;
  std::optional<uint64_t> resource;
  bool is_group_itself;
};

// /subscriptions/S/resourceGroups/G[/providers/Microsoft.Compute/TYPE[/NAME[/...]]]
std::optional<Place> place_of(std::string_view url) {
  UrlPath path;
  if (!path.assign(url) || path.size() < 4 || !equal_folded(path[2], "resourceGroups")) return std::nullopt;
  if (path.size() > 4 && (path.size() < 7 || !equal_folded(path[5], "Microsoft.Compute"))) return std::nullopt;
  Place place{hash_names({path[1]}, true), hash_names({path[1], path[3]}, true), std::nullopt, path.size() == 4};
  if (path.size() >= 8) place.resource = hash_names({path[1], path[3], path[6], path[7]}, true);
  return place;
}

}  // namespace

bool Regions::is_in_group(std::string_view path) { return place_of(path).has_value(); }

std::string_view Regions::of(std::string_view path) const {
  const std::optional<Place> place = place_of(path);
  return place ? find(place->resource.value_or(place->group)) : std::string_view();
}

std::string_view Regions::usual_for(std::string_view subscription) const {
  return find(hash_names({subscription}, true));
}

std::string_view Regions::find(uint64_t hash) const {
  const auto found = by_hash_.find(hash);
  return found == by_hash_.end() ? std::string_view() : found->second;
}

void Regions::learn_from(const https::Request& request) {
  if (request.method != "PUT" || !is_in_group(request.path()) || !of(request.path()).empty()) return;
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

// Until a group itself is seen, it is taken to be where its first resource is.
void Regions::remember(std::string_view id, std::string_view location) {
  if (location.empty() || location.size() > kMaxRegionBytes) return;
  const std::optional<Place> place = place_of(id);
  if (!place || (!place->resource && !place->is_group_itself)) return;
  if (by_hash_.size() >= kMostEntries) by_hash_.clear();
  const std::string region = plain_location(location);
  by_hash_[place->resource.value_or(place->group)] = region;
  by_hash_.try_emplace(place->group, region);
  by_hash_.try_emplace(place->subscription, region);
}

}  // namespace sluice::pacer
