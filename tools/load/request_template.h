#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/check.h"
#include "tools/load/keys.h"

namespace sluice::load {

// A request that is encoded only once. Generated names have a fixed length, so making a request from the template takes
// a copy, and overwriting a few digits.
//
// In a pattern, {subscription} is a GUID, {group} is "rg-1", {name} is "vm-123456", and {resource} is "{group}/{name}".
class RequestTemplate {
 public:
  static RequestTemplate native(const KeySpace& keys, std::string_view policy, Operation operation, size_t check_count);
  static RequestTemplate http(const KeySpace& keys, std::string_view target_pattern, std::string_view host);
  static RequestTemplate redis(const KeySpace& keys, std::span<const std::string> word_patterns);

  [[nodiscard]] size_t size() const { return bytes_.size(); }

  // Writes size() bytes, given a key for each check.
  void print(char* at, uint64_t id, std::span<const uint32_t> keys) const;

 private:
  explicit RequestTemplate(KeySpace keys) : keys_(std::move(keys)) {}

  void append_pattern(std::string_view pattern);
  [[nodiscard]] size_t expanded_size(std::string_view pattern) const;
  [[nodiscard]] size_t group_digits() const { return keys_.count <= 10'000'000 ? 1 : 3; }

  KeySpace keys_;
  std::string bytes_;
  size_t check_stride_ = 0;
  bool has_id_ = false;
  // The offsets of the digits in the first check. Each later check's are `check_stride_` bytes further on.
  std::vector<uint32_t> subscriptions_at_;
  std::vector<uint32_t> groups_at_;
  std::vector<uint32_t> names_at_;
};

}  // namespace sluice::load
