// What --decisions writes: a CSV row for each request, in the log's order.
#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "tools/replay/run.h"

namespace sluice {

// A row starts with cells of the log and ends with the verdict, which is known only once the whole log has been read.
// Until then the starts wait in a temporary file, so that memory does not hold the log's text.
class DecisionRows {
 public:
  DecisionRows();

  void add(const LoggedRequest& request);
  void write(const std::string& path, const Replay& replay);  // after Replay::decide

 private:
  std::unique_ptr<FILE, int (*)(FILE*)> starts_;
  std::string cells_;
};

}  // namespace sluice
