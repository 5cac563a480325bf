#include "io/azure/emulator/ids.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "io/base/text.h"
#include "tables/azure/region.h"
#include "tables/routes/route_pattern.h"

namespace sluice::emulator {

std::string ancestor_of(std::string_view id, size_t depth) {
  size_t end = 0;
  for (size_t count = 0; count < depth && end != id.npos; ++count) end = id.find('/', end + 1);
  return std::string(id.substr(0, end));
}

std::string name_of(std::string_view id) { return std::string(id.substr(id.rfind('/') + 1)); }

std::string type_of(std::string_view id) {
  const std::vector<std::string> segments = segments_of(id, false);
  if (segments.size() < kResourceDepth) return "";
  std::string type = segments[kGroupDepth + 1];
  for (size_t at = kGroupDepth + 2; at < segments.size(); at += 2) type += '/' + segments[at];
  return type;
}

ArmError not_found(std::string_view id) {
  const std::string group = ancestor_of(id, kGroupDepth);
  if (id == group) {
    return {404, "ResourceGroupNotFound", fmt::format("Resource group '{}' could not be found.", name_of(id))};
  }
  // Resource Manager knows the top-level resources, and only the provider knows their children.
  return {404, id == ancestor_of(id, kResourceDepth) ? "ResourceNotFound" : "NotFound",
          fmt::format("The Resource '{}/{}' under resource group '{}' was not found.", type_of(id), name_of(id),
                      name_of(group))};
}

std::string checked_location(std::string_view location) {
  constexpr size_t kMostBytes = 64;
  std::string plain = plain_location(location);
  if (plain.empty()) throw ArmError(400, "LocationRequired", "The location property is required for this definition.");
  if (plain.size() > kMostBytes || plain.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != plain.npos) {
    throw ArmError(400, "LocationNotAvailableForResourceType",
                   in_quotes(location) + " is not a location. Write one as \"westus\" or \"West US\".");
  }
  return plain;
}

void require_name(std::string_view name, size_t most_characters, std::string_view barred, const char* code) {
  if (count_characters(name) <= most_characters && name.find_first_of(barred) == name.npos && !name.ends_with('.'))
    return;
  throw ArmError(
      400, code,
      fmt::format("The name {} is invalid. It may have at most {} characters, none of [{}], and no period at "
                  "its end.",
                  in_quotes(name), most_characters, barred));
}

size_t count_characters(std::string_view utf8) {
  return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string new_guid() {
  thread_local std::mt19937_64 random(uint64_t{std::random_device()()} << 32 | std::random_device()());
  const uint64_t high = random();
  const uint64_t low = random();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, high >> 16 & 0xffff, high & 0xfff,
                     0x8000 | low >> 50, low & 0xffff'ffff'ffff);
}

std::string time_text(uint64_t unix_ms) {
  return fmt::format("{:%FT%T}.{:03}0000+00:00", fmt::gmtime(static_cast<std::time_t>(unix_ms / 1000)), unix_ms % 1000);
}

}  // namespace sluice::emulator
