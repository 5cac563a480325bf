#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "tables/routes/route_request.h"
#include "tools/report/text_table.h"

namespace sluice {

// Counts the methods and paths that fit no route, in bounded memory.
class UnmatchedPaths {
 public:
  void add(const RequestToRoute& request);

  [[nodiscard]] bool empty() const { return counts_.empty(); }
  [[nodiscard]] TextTable commonest() const;

 private:
  void start_folding_ids();
  void forget_rare_paths();

  std::unordered_map<std::string, uint64_t> counts_;
  bool folds_ids_ = false;
};

}  // namespace sluice
