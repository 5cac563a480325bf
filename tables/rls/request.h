// A call of ShouldRateLimit, however it arrived. Its texts are views, which the caller keeps alive.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tables/rls/configuration.h"

namespace sluice {

inline constexpr size_t kMaxRlsDescriptors = 128;
inline constexpr size_t kMaxRlsEntries = 1024;  // in all the descriptors of a request

struct RlsEntry {
  std::string_view key = {};
  std::string_view value = {};
};

// A limit that a descriptor brings with it.
struct RlsOverride {
  uint32_t requests_per_unit = 0;
  RlsUnit unit = RlsUnit::none;
};

struct RlsDescriptor {
  std::span<const RlsEntry> entries = {};
  std::optional<RlsOverride> limit = {};
  std::optional<uint64_t> hits_addend = {};
  bool is_negative_hits = false;
};

// It is large, and costs nothing to make, so it belongs on the stack.
class RlsRequest {
 public:
  RlsRequest() {}  // NOLINT(modernize-use-equals-default)
  RlsRequest(const RlsRequest&) = delete;

  // These two return null when the request is at its limit. An entry is added to the last descriptor.
  [[nodiscard]] RlsDescriptor* add_descriptor() {
    if (descriptor_count_ == kMaxRlsDescriptors) return nullptr;
    return &(descriptors_[descriptor_count_++] = {.entries = {entries_ + entry_count_, 0}});
  }
  [[nodiscard]] RlsEntry* add_entry() {
    if (entry_count_ == kMaxRlsEntries) return nullptr;
    std::span<const RlsEntry>& entries = descriptors_[descriptor_count_ - 1].entries;
    entries = {entries.data(), entries.size() + 1};
    return &(entries_[entry_count_++] = {});
  }

  [[nodiscard]] std::span<const RlsDescriptor> descriptors() const { return {descriptors_, descriptor_count_}; }

  std::string_view domain;
  uint32_t hits_addend = 0;

 private:
  size_t descriptor_count_ = 0;
  size_t entry_count_ = 0;
  // In unions, so that only the elements in use are ever written.
  union {
    RlsDescriptor descriptors_[kMaxRlsDescriptors];
  };
  union {
    RlsEntry entries_[kMaxRlsEntries];
  };
};

}  // namespace sluice
