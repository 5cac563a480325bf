// Who sent a logged request.
#pragma once

#include <string_view>
#include <vector>

#include "tools/input/request_log.h"

namespace sluice {

class LoggedIdentity {
 public:
  // `table` is null for a web server's log, and outlives this object. The views that are returned are of its current
  // row, and empty if the log does not say.
  explicit LoggedIdentity(const TableReader* table);

  // The tool or the person, by the best name that the log has.
  [[nodiscard]] std::string_view caller_of(const LoggedRequest& request) const;
  // Whom Resource Manager charges. Several callers may share one.
  [[nodiscard]] std::string_view principal() const { return first_filled(principal_columns_); }

 private:
  [[nodiscard]] std::string_view first_filled(const std::vector<size_t>& columns) const;

  const TableReader* table_;
  std::vector<size_t> caller_columns_;  // the best first
  std::vector<size_t> principal_columns_;
};

}  // namespace sluice
