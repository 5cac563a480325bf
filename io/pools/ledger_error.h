#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace sluice::pools {

struct LedgerError : std::runtime_error {
  enum class Kind : uint8_t { damaged, full, other };

  LedgerError(Kind error_kind, const std::string& message) : std::runtime_error(message), kind(error_kind) {}

  // From the errno of a system call that failed.
  static LedgerError from_errno(int cause, const std::string& context);

  Kind kind;
};

}  // namespace sluice::pools
