#include "io/azure/pacer/statistics.h"

#include <nlohmann/json.hpp>

#include "io/base/json_writer.h"

namespace sluice::pacer {
namespace {

constexpr std::pair<const char*, uint64_t Statistics::*> kTotals[] = {
    {"uptime_ms", &Statistics::uptime_ms}, {"waiting", &Statistics::waiting},     {"in_flight", &Statistics::in_flight},
    {"answered", &Statistics::answered},   {"throttled", &Statistics::throttled}, {"refused", &Statistics::refused},
    {"dropped", &Statistics::dropped},     {"failed", &Statistics::failed}};

}  // namespace

std::string stats_page(const Statistics& statistics) {
  const auto write_members = [&](JsonWriter& json) {
    json.member("upstream", statistics.upstream);
    for (const auto& [name, total] : kTotals) json.member(name, statistics.*total);
    json.begin_array("callers");
    for (const auto& [names, spending] : statistics.spending) {
      json.begin_object();
      json.member("caller", names.first);
      json.member("policy", names.second);
      json.member("tokens", spending.tokens);
      json.member("waited_ms", spending.waited_us / 1000);
      json.member("longest_wait_ms", spending.longest_wait_us / 1000);
      json.member("throttled", spending.throttled);
      json.member("refused", spending.refused);
      json.end_object();
    }
    json.end_array();
  };
  return json_object(write_members, JsonEscapes::ascii) + "\n";
}

std::optional<Statistics> read_stats_page(std::string_view body) try {
  const auto page = nlohmann::json::parse(body);
  Statistics statistics{page.at("upstream")};
  for (const auto& [name, total] : kTotals) statistics.*total = page.at(name);
  for (const nlohmann::json& row : page.at("callers")) {
    statistics.spending[{row.at("caller"), row.at("policy")}] = {
        row.at("tokens"), row.at("waited_ms").get<uint64_t>() * 1000, row.at("longest_wait_ms").get<uint64_t>() * 1000,
        row.at("throttled"), row.at("refused")};
  }
  return statistics;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace sluice::pacer
