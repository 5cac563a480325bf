#include "io/azure/pacer/known_resources.h"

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
  size_t depth;
};

// /subscriptions/S/resourceGroups/G[/providers/Microsoft.Compute/TYPE[/NAME[/...]]]
std::optional<Place> place_of(std::string_view url) {
  UrlPath path;
  if (!path.assign(url) || path.size() < 4 || !equal_folded(path[2], "resourceGroups")) return std::nullopt;
  if (path.size() > 4 && (path.size() < 7 || !equal_folded(path[5], "Microsoft.Compute"))) return std::nullopt;
  Place place{hash_names({path[1]}, true), hash_names({path[1], path[3]}, true), std::nullopt, path.size()};
  if (path.size() >= 8) place.resource = hash_names({path[1], path[3], path[6], path[7]}, true);
  return place;
}

}  // namespace

bool KnownResources::is_in_group(std::string_view path) { return place_of(path).has_value(); }

std::string_view KnownResources::region_of(std::string_view path) const {
  const std::optional<Place> place = place_of(path);
  if (!place) return {};
  return find(place->resource.value_or(place->group)).region;
}

std::string_view KnownResources::usual_region_for(std::string_view subscription) const {
  return find(hash_names({subscription}, true)).region;
}

uint32_t KnownResources::creations_of(std::string_view path) const {
  const std::optional<Place> place = place_of(path);
  return place && place->resource ? find(*place->resource).creations : 0;
}

const KnownResources::Entry& KnownResources::find(uint64_t hash) const {
  static const Entry kUnknown{"", 0};
  const auto found = by_hash_.find(hash);
  return found == by_hash_.end() ? kUnknown : found->second;
}

KnownResources::Entry& KnownResources::edit(uint64_t hash) {
  if (by_hash_.size() >= kMostEntries) by_hash_.clear();
  return by_hash_[hash];
}

void KnownResources::learn_from(const https::Request& request) {
  if (request.method != "PUT" || !is_in_group(request.path()) || !region_of(request.path()).empty()) return;
  remember(request.path(), read_body_fields(request.body).resource.location);
}

void KnownResources::learn_from(const https::Request& request, const https::Response& response,
                                const BodyFields& fields) {
  if (request.method == "PUT" && response.status == 201) {
    const std::optional<Place> place = place_of(request.path());
    if (place && place->depth == 8) ++edit(*place->resource).creations;
  }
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
void KnownResources::remember(std::string_view id, std::string_view location) {
  if (location.empty() || location.size() > kMaxRegionBytes) return;
  const std::optional<Place> place = place_of(id);
  if (!place || (!place->resource && place->depth != 4)) return;
  const std::string region = plain_location(location);
  edit(place->resource.value_or(place->group)).region = region;
  for (const uint64_t hash : {place->group, place->subscription}) {
    if (find(hash).region.empty()) edit(hash).region = region;
  }
}

}  // namespace sluice::pacer
