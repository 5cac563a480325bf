#pragma once

namespace sluice {

class TomlSection;

// The [emulate] table.
struct EmulatorSettings {};

inline EmulatorSettings read_emulator_settings(const TomlSection&) { return {}; }

}  // namespace sluice
