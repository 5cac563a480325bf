#pragma once

#include <stdexcept>
#include <string>

namespace sluice::journal {

// Why there is no change, or may be none. It is the code and the message of a 503.
struct Refusal : std::runtime_error {
  Refusal(const char* error_code, const std::string& message) : std::runtime_error(message), code(error_code) {}

  const char* code;
};

}  // namespace sluice::journal
