#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

class TomlSection;

// A [[caller]] table: how `sluice proxy` treats one of its callers.
struct CallerSettings {
  std::string name = {};        // a final * stands for any text
  uint8_t priority = 0;         // a higher one goes first
  uint8_t reserve_percent = 0;  // of each subscription's capacity, which this caller leaves to the others
};

// The [proxy] table, and the callers.
struct PacerSettings {
  std::string caller_header = "X-Sluice-Caller";
  std::vector<CallerSettings> callers = {};
};

PacerSettings read_pacer_settings(const TomlSection& file);

}  // namespace sluice
