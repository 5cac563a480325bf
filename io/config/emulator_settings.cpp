#include "io/config/emulator_settings.h"

#include "io/config/policy_sections.h"

namespace sluice {

EmulatorSettings read_emulator_settings(const TomlSection& file) {
  constexpr uint32_t kDayMs = 86'400'000;
  constexpr uint64_t kMostKept = 1'000'000;
  EmulatorSettings settings;
  const std::optional<TomlSection> table = file.section(
      "emulate",
      {"operation_time", "machine_time", "pool_permissions", "page_size", "max_resources", "max_operations"});
  if (!table) return settings;
  settings.operation_ms = read_duration_ms(*table, "operation_time", 0, kDayMs, "operation_time must be from 0s to 24h")
                              .value_or(settings.operation_ms);
  settings.machine_ms = read_duration_ms(*table, "machine_time", 0, kDayMs, "machine_time must be from 0s to 24h")
                            .value_or(2 * settings.operation_ms);
  settings.has_pool_permissions = table->flag("pool_permissions").value_or(settings.has_pool_permissions);
  settings.page_size = table->whole_number("page_size", 1, 1000).value_or(settings.page_size);
  settings.max_resources = table->whole_number("max_resources", 1, kMostKept).value_or(settings.max_resources);
  settings.max_operations = table->whole_number("max_operations", 1, kMostKept).value_or(settings.max_operations);
  return settings;
}

}  // namespace sluice
