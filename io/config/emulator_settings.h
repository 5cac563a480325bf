#pragma once

#include <cstdint>

namespace sluice {

class TomlSection;

// The [emulate] table.
struct EmulatorSettings {
  uint64_t operation_ms = 3000;
  uint64_t machine_ms = 2 * operation_ms;  // to create a machine of a scale set or a pool
  bool has_pool_permissions = true;
  uint64_t page_size = 50;
  uint64_t max_resources = 100'000;
  uint64_t max_operations = 20'000;  // in progress; as many again are kept after they have ended
};

EmulatorSettings read_emulator_settings(const TomlSection& file);

}  // namespace sluice
