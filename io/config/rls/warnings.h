// Private to this folder.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "io/base/text.h"

namespace sluice {

// Collects the warnings about a folder. It keeps only the first few, so that generated files cannot flood the log.
class RlsWarnings {
 public:
  // `place` is "PATH:LINE", or a path. A line that several aliases lead to is warned of once.
  void add(const std::string& place, const std::string& text) {
    std::string line = place + ": " + text;
    if (std::ranges::find(kept_, line) != kept_.end()) return;
    if (kept_.size() < kMostKept) return kept_.push_back(std::move(line));
    ++left_out_;
  }

  [[nodiscard]] std::vector<std::string> lines() const {
    std::vector<std::string> lines = kept_;
    if (left_out_ > 0) lines.push_back("and " + with_commas(left_out_) + " more about the rate-limit rules");
    return lines;
  }

 private:
  static constexpr size_t kMostKept = 40;

  std::vector<std::string> kept_;
  uint64_t left_out_ = 0;
};

}  // namespace sluice
