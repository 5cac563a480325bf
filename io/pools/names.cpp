#include "io/pools/names.h"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "tables/ascii_case.h"
#include "tables/routes/path_matcher.h"

namespace sluice::pools {
namespace {

constexpr size_t kMaxIdPartBytes = 128;
constexpr double kLongestDurationMs = 366 * 24 * kHourMs;

// Removes amounts such as "2h30m" from the front of the text, and returns their sum. Each unit is optional, but they
// must come in the order given.
double take_amounts_ms(std::string_view& text, std::initializer_list<std::pair<char, double>> units) {
  double total_ms = 0;
  for (const auto& [unit, unit_ms] : units) {
    const size_t length = text.find_first_not_of("0123456789.");
    if (length == std::string_view::npos || text[length] != unit) continue;
    double amount = 0;
    const auto read = std::from_chars(text.data(), text.data() + length, amount);
    if (read.ec != std::errc{} || read.ptr != text.data() + length) continue;
    total_ms += amount * unit_ms;
    text.remove_prefix(length + 1);
  }
  return total_ms;
}

}  // namespace

std::string id_text(const ResourceId& id, std::string_view type) {
  return fmt::format("/subscriptions/{}/resourceGroups/{}/providers/{}/{}", id.subscription, id.group, type, id.name);
}

std::optional<ResourceId> scale_set_id_in(std::string_view text) {
  static const PathMatcher matcher({id_text({"*", "*", "*"}, kScaleSetType)});
  const std::optional<PathMatcher::Match> found = matcher.match(segments_of(text, false));
  if (!found) return std::nullopt;
  return ResourceId{found->captured[0], found->captured[1], found->captured[2]};
}

ResourceId checked_id(std::string subscription, std::string group, std::string name) {
  const auto require_plain = [](const std::string& part, const char* what) {
    const auto is_barred = [](unsigned char byte) { return byte == '/' || byte < ' ' || byte == 0x7f; };
    if (part.size() > kMaxIdPartBytes || std::any_of(part.begin(), part.end(), is_barred)) {
      throw Refusal(
          "InvalidResourceId",
          fmt::format("the {} must be at most {} bytes, with no slash or control character", what, kMaxIdPartBytes));
    }
  };
  require_plain(subscription, "subscription");
  require_plain(group, "resource group");
  return {std::move(subscription), std::move(group), std::move(name)};
}

std::string guid_text(uint64_t high, uint64_t low) {
  return fmt::format("{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff, high & 0xffff, low >> 48,
                     low & 0xffff'ffff'ffff);
}

std::string time_text(uint64_t unix_ms) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(unix_ms / 1000)));
}

std::string order_id_text(OrderId id) { return fmt::format("{}-{}", id.machine, id.number); }

OrderId order_id_in(std::string_view text) {
  OrderId id;
  const char* end = text.data() + text.size();
  const char* dash = std::from_chars(text.data(), end, id.machine).ptr;
  if (dash != end) std::from_chars(dash + 1, end, id.number);
  return order_id_text(id) == text ? id : OrderId{};
}

std::optional<uint64_t> duration_ms_in(std::string_view text) {
  const std::string lower = lower_case(text);
  std::string_view rest = lower;
  if (!rest.starts_with('p') || rest.ends_with('p') || rest.ends_with('t')) return std::nullopt;
  rest.remove_prefix(1);
  double total_ms = take_amounts_ms(rest, {{'d', 24 * kHourMs}});
  if (rest.starts_with('t')) {
    rest.remove_prefix(1);
    total_ms += take_amounts_ms(rest, {{'h', kHourMs}, {'m', 60'000}, {'s', 1000}});
  }
  if (!rest.empty() || total_ms > kLongestDurationMs) return std::nullopt;
  return std::llround(total_ms);
}

}  // namespace sluice::pools
