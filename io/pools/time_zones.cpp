#include "io/pools/time_zones.h"

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "tables/ascii_case.h"

namespace sluice::pools {
namespace {

constexpr int kLargestOffsetMinutes = 14 * 60;
// These files are not places, or have no summer time although those who type them mostly mean a place that has.
constexpr std::string_view kMisleadingNames[] = {"localtime", "posixrules", "factory", "est", "mst"};

// The names of the zones' files, by their lower case. Only these reach cctz, which would open any path that it is
// given, and remembers each name for good.
const std::map<std::string, std::string>& zone_names() {
  static const auto kNames = [] {
    namespace fs = std::filesystem;
    const char* const chosen = std::getenv("TZDIR");  // NOLINT(concurrency-mt-unsafe)
    const fs::path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/zoneinfo";
    std::map<std::string, std::string> names;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
      const std::string name = entry->path().lexically_relative(folder).string();
      if (name == "posix" || name == "right") entry.disable_recursion_pending();
      if (std::error_code unused; entry->is_regular_file(unused)) names.emplace(lower_case(name), name);
    }
    for (const std::string_view name : kMisleadingNames) names.erase(std::string(name));
    return names;
  }();
  return kNames;
}

// Of "UTC", "GMT-5", "UTC+05:30" or "+0530", in minutes ahead of UTC.
std::optional<int> offset_minutes_in(std::string_view text) {
  if (equal_folded(text, "Z")) return 0;
  if (equal_folded(text.substr(0, 3), "UTC") || equal_folded(text.substr(0, 3), "GMT")) {
    text.remove_prefix(3);
    if (text.empty()) return 0;
  }
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  std::string digits(text.substr(1));
  if (digits.size() > 3 && digits[digits.size() - 3] == ':') digits.erase(digits.size() - 3, 1);
  if (digits.size() <= 2) digits += "00";
  unsigned number = 0;
  const char* const end = digits.data() + digits.size();
  if (text.size() == 1 || digits.size() > 4 || std::from_chars(digits.data(), end, number).ptr != end)
    return std::nullopt;
  const auto minutes = static_cast<int>(number / 100 * 60 + number % 100);
  if (number % 100 > 59 || minutes > kLargestOffsetMinutes) return std::nullopt;
  return text.front() == '-' ? -minutes : minutes;
}

std::optional<cctz::time_zone> load(const std::string& name) {
  const auto known = zone_names().find(lower_case(name));
  cctz::time_zone zone;
  if (known == zone_names().end() || !cctz::load_time_zone(known->second, &zone)) return std::nullopt;
  return zone;
}

}  // namespace

std::optional<LocalSecond> system_time_zones(const std::string& time_zone, int64_t local_s) {
  if (const std::optional<int> minutes = offset_minutes_in(time_zone)) {
    const int64_t unix_s = local_s - int64_t{*minutes} * 60;
    return LocalSecond{unix_s, unix_s + 1};
  }
  const std::optional<cctz::time_zone> zone = load(time_zone);
  if (!zone) return std::nullopt;
  const cctz::time_zone::civil_lookup found = zone->lookup(cctz::civil_second(1970) + local_s);
  const auto unix_s = [](auto point) { return static_cast<int64_t>(point.time_since_epoch().count()); };
  if (found.kind == cctz::time_zone::civil_lookup::SKIPPED)
    return LocalSecond{unix_s(found.trans), unix_s(found.trans)};
  return LocalSecond{unix_s(found.pre), unix_s(found.post) + 1};
}

std::string time_zone_named(std::string_view typed) {
  if (const std::optional<int> minutes = offset_minutes_in(typed)) {
    if (*minutes == 0) return "UTC";
    return fmt::format("UTC{}{:02}:{:02}", *minutes < 0 ? '-' : '+', std::abs(*minutes) / 60, std::abs(*minutes) % 60);
  }
  const std::string lower = lower_case(typed);
  if (load(lower)) return zone_names().at(lower);
  if (zone_names().empty()) throw std::invalid_argument("no time zones are installed; install tzdata, or use UTC");
  const std::string place = '/' + lower.substr(lower.rfind('/') + 1);
  for (const auto& [key, name] : zone_names()) {
    if (key.ends_with(place)) throw std::invalid_argument(fmt::format("{} is not a time zone, but {} is", typed, name));
  }
  throw std::invalid_argument(fmt::format(
      "{} is neither a day nor a time zone; name the zone by its city, as in America/New_York, or use UTC", typed));
}

}  // namespace sluice::pools
