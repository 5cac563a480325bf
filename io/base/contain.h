// Exceptions as values, std::bad_alloc included, for code whose failure must not end the process.
#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace sluice {

// Runs `work`, and returns what it threw, or null.
std::exception_ptr thrown_by(const auto& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

std::string cause_of(const std::exception_ptr& error);

// Logs that `what` failed, and why. It does nothing if even that fails.
void log_failure(std::string_view what, const std::exception_ptr& error) noexcept;

// Runs work whose failure, for want of memory or by any other exception, must not end the process and its decisions.
// Returns whether it ran to its end.
bool run_contained(std::string_view what, const auto& work) noexcept {
  const std::exception_ptr error = thrown_by(work);
  if (error) log_failure(what, error);
  return !error;
}

}  // namespace sluice
