#include "tools/pool/target_text.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "io/base/duration_text.h"
#include "io/base/text.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

std::string line(std::string_view label, const std::string& text) {
  return fmt::format("{:<10}{}\n", label, printable_message(text));
}

std::string duration_of(const Json& seconds) { return format_duration(seconds.get<uint64_t>() * 1000); }

std::string schedule_text(const Json& schedules, const Json& state) {
  std::string text;
  for (const Json& schedule : schedules) text += line("schedule", schedule.get<std::string>());
  if (const Json& current = state.at("current"); !current.is_null()) {
    text += line("now", fmt::format("keeps {} until {}", current.value("keep", 0), current.value("end", "")));
  }
  if (const Json& next = state.at("next"); !next.is_null()) {
    text += line("next", fmt::format("keeps {} from {}, and begins {} earlier", next.value("keep", 0),
                                     next.value("start", ""), duration_of(state.at("leadSeconds"))));
  }
  return text;
}

std::string prediction_text(const Json& prediction) {
  const Json info = Json::parse(prediction.value("forecastInfo", ""));
  const auto counts = prediction.at("forecastValues").at("instancesRequestedCount").get<std::vector<uint64_t>>();
  return line("dynamic", fmt::format("aims for {}% warm; a refill takes {}; has seen {} of the week's 168 hours",
                                     info.value("WarmPercent", 0.0), duration_of(info.at("RefillSeconds")),
                                     info.value("HoursOfWeekLearned", 0))) +
         line("forecast", fmt::format("scale-outs in each hour from {}: {}", prediction.value("forecastStartTime", ""),
                                      fmt::join(counts, " ")));
}

}  // namespace

std::string target_text(const Json& entry) {
  const Json& view = entry.at("runtimeView").at("properties");
  std::string text;
  if (view.contains("schedule")) {
    const Json& elasticity = entry.at("pool").at("properties").at("elasticityProfile");
    text += schedule_text(elasticity.value("schedules", Json::array()), view.at("schedule"));
  }
  if (view.contains("prediction")) text += prediction_text(view.at("prediction"));
  return text.empty() ? text : '\n' + text;
}

}  // namespace sluice::pools
