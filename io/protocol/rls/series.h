#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "tables/rls/rule_tree.h"

namespace sluice {

// Gives a number to each set of labels under which the metrics count hits: the domain, and the first two levels of a
// descriptor. A series is added by the first request that needs it, and stays for good, so that its counts go on
// through reloads. Any thread may call it, and it neither locks nor allocates.
class RlsSeriesTable {
 public:
  static constexpr uint32_t kMaxSeries = 10'000;
  // Callers choose the values in some labels, and must not be able to use up the series that the rules need.
  static constexpr uint32_t kMaxSeriesOfValues = kMaxSeries / 2;
  static constexpr uint16_t kOverflowSeries = 0;

  class Label {
   public:
    // Writes "key" or "key_value" as envoyproxy/ratelimit does, cut short if it must be.
    void assign(const RlsEntry& entry);
    void assign_domain(std::string_view name);
    [[nodiscard]] std::string_view text() const { return {bytes_.data(), size_}; }

   private:
    void append(std::string_view text, std::string_view replaced);

    uint8_t size_;
    std::array<char, 200> bytes_;
  };
  struct Labels {
    Label domain;
    Label key1;
    Label key2;
  };

  RlsSeriesTable();

  // The series of a descriptor that matched a rule, or that brings its own limit and has an empty match.
  uint16_t series_for(const RlsRoot& root, std::span<const RlsEntry> entries, const RlsMatch& match);

  // Calls `visit(series, labels)` for each. Two series may have the same labels.
  void for_each(auto visit) const {
    visit(kOverflowSeries, labels_[kOverflowSeries]);
    for (const std::atomic<uint64_t>& slot : slots_) {
      const uint64_t word = slot.load(std::memory_order_acquire);
      if (word != 0) visit(static_cast<uint16_t>(word), labels_[static_cast<uint16_t>(word)]);
    }
  }

 private:
  static constexpr size_t kLevelCount = 2;
  static constexpr size_t kSlotCount = 16'384;
  static_assert(kMaxSeries < kSlotCount && kMaxSeries <= UINT16_MAX);

  std::optional<uint16_t> find_or_add(const RlsRoot& root, std::span<const RlsEntry> levels, bool has_callers_values);

  // An open-addressed table. A slot is 0, or the high 48 bits of a hash over the number of a series.
  std::array<std::atomic<uint64_t>, kSlotCount> slots_ = {};
  std::atomic<uint32_t> count_ = 1;
  std::atomic<uint32_t> count_of_values_ = 0;
  std::unique_ptr<Labels[]> labels_;
};

}  // namespace sluice
