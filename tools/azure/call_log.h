#pragma once

#include <string>

#include "io/azure/pacer/proxy.h"
#include "io/base/descriptor.h"

namespace sluice {

// The proxy's --log: a CSV that `sluice replay` reads, with a row for each call as it ends.
class CallLog {
 public:
  // Makes the file, or goes on after the rows that it has. Throws if it cannot, or if the file is something else.
  explicit CallLog(const std::string& path);

  // A row that cannot be written is left out, with one warning until writing works again.
  void write(const pacer::CallRecord& call);

 private:
  [[nodiscard]] bool append(const std::string& text);

  std::string path_;
  Descriptor file_;
  bool is_failing_ = false;
};

}  // namespace sluice
