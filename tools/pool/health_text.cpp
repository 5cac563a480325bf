#include "tools/pool/health_text.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/pools/names.h"
#include "tools/pool/json_values.h"
#include "tools/report/text_table.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kBarWidth = 30;

// In its two largest units.
std::string rounded_duration(double seconds) {
  const auto whole = static_cast<uint64_t>(std::max(seconds, 0.0));
  const uint64_t unit = whole >= 86'400 ? 3600 : whole >= 3600 ? 60 : 1;
  return format_duration(whole / unit * unit * 1000);
}

}  // namespace

std::string duration_or_dash(const Json& seconds) {
  return seconds.is_number() ? rounded_duration(seconds.get<double>()) : "-";
}

std::string orders_text(Json orders) {
  if (orders.empty()) return "No order is open.\n";
  TextTable table{{{"order"}, {"action"}, {"machine"}, {"pool"}, {"zone"}, {"status"}, {"holder"}}};
  for (const char* heading : {"open for", "leased for"}) table.columns.push_back({heading, Align::right});
  for (Json& order : orders) {
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const char* key : {"id", "action", "machine", "pool", "zone", "status", "holder"}) {
      row.push_back(text_of(order[key]));
    }
    for (const char* key : {"openSeconds", "leasedSeconds"}) row.push_back(duration_or_dash(order[key]));
  }
  return to_text(table);
}

std::string events_text(Json events) {
  if (events.empty()) return "There are no events.\n";
  // A table would escape the quotes in the messages.
  std::string text = fmt::format("{:20}  {:9}  {:>5}  message\n", "time", "event", "count");
  for (Json& event : events) {
    text += printable_message(fmt::format("{:20}  {:9}  {:>5}  {}", text_of(event["time"]), text_of(event["kind"]),
                                          text_of(event["count"]), text_of(event["message"]))) +
            '\n';
  }
  return text;
}

std::string waits_text(Json waits) {
  const uint64_t total = waits.is_object() ? waits.value("count", uint64_t{0}) : 0;
  if (total == 0) return "";
  TextTable table{{{"wait"}, {"instances", Align::right}, {""}}};
  std::string bound = "0s";
  for (Json& bucket : waits["buckets"]) {
    const Json& seconds = bucket["upToSeconds"];
    if (seconds.is_number()) bound = format_duration(std::llround(seconds.get<double>() * 1000));
    const auto count = bucket["count"].get<uint64_t>();
    if (count == 0) continue;
    table.rows.push_back({(seconds.is_number() ? "up to " : "over ") + bound, with_commas(count),
                          std::string((std::min(count, total) * kBarWidth + total - 1) / total, '#')});
  }
  return to_text(table);
}

std::string health_settings_text(Json profile) {
  if (!profile.is_object()) return "";
  std::vector<std::string> settings;
  const auto add = [&](const char* key, const char* words) {
    const uint64_t duration_ms = duration_ms_in(text_of(profile[key])).value_or(0);
    if (duration_ms != 0) settings.push_back(words + format_duration(duration_ms));
  };
  add("probeInterval", "probe every ");
  if (equal_folded(text_of(profile["probeOnClaim"]), "true")) settings.emplace_back("probe on claim");
  add("maxAge", "max age ");
  add("overdueAfter", "overdue after ");
  return settings.empty() ? "" : fmt::format("health: {}\n", fmt::join(settings, ", "));
}

}  // namespace sluice::pools
