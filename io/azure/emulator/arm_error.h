#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace sluice::emulator {

// Thrown to answer with one of Azure's errors, before anything has changed. The message may hold any bytes.
struct ArmError : std::runtime_error {
  ArmError(unsigned http_status, std::string error_code, const std::string& message)
      : std::runtime_error(message), status(http_status), code(std::move(error_code)) {}

  unsigned status;
  std::string code;
};

// For something that Azure does, and the emulator does not.
inline ArmError not_modelled(const std::string& what) {
  return {501, "NotImplemented",
          "The emulator does not model " + what +
              ". Sluice's docs/emulator.md lists the calls that it answers under \"What it keeps\", and the others "
              "under \"What is not modelled\"."};
}

}  // namespace sluice::emulator
