#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "tables/routes/route_request.h"
#include "tools/input/column_finder.h"

namespace sluice {

// The headers of one logged request. Where several fields can be the same header, the surest that is filled is taken.
class LoggedHeaders {
 public:
  void clear();
  // Does nothing if the header is there already, and filled.
  void add(std::string_view name, std::string_view value) { add(name, value, headers_.size()); }
  void add_fields_of(const Record& record, const ColumnFinder& columns);

  [[nodiscard]] std::span<const Header> all() const { return headers_; }
  // Whether the log has an object or a list of headers, and so not only those that someone chose to log.
  [[nodiscard]] bool are_all_logged() const { return are_all_logged_; }

 private:
  void add(std::string_view name, std::string_view value, size_t surer_count);

  std::vector<Header> headers_;
  bool are_all_logged_ = false;
};

}  // namespace sluice
