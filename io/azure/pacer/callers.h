#pragma once

#include <map>
#include <string>
#include <string_view>

#include "engine/pacing/fair_queue.h"
#include "io/azure/arm/token.h"
#include "io/config/pacer_settings.h"

namespace sluice::pacer {

// The callers that the proxy has seen, by name.
class Callers {
 public:
  using Entry = std::pair<const std::string, pacing::Caller>;
  static constexpr size_t kMostNames = 256;

  explicit Callers(PacerSettings settings) : settings_(std::move(settings)) {}

  // Names the caller by the header, which it removes, or else by the token's application, or else by the user agent.
  // Past kMostNames, a new caller goes by the name of the [[caller]] that fits it, or by "(others)".
  // The entry lives as long as this does.
  const Entry& identify(https::Request& request, const arm::TokenIdentity& identity);

 private:
  struct IgnoringCase {
    bool operator()(const std::string& left, const std::string& right) const;
  };

  [[nodiscard]] const CallerSettings* settings_for(std::string_view name) const;

  PacerSettings settings_;
  std::map<std::string, pacing::Caller, IgnoringCase> by_name_;
};

}  // namespace sluice::pacer
