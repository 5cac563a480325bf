#include "io/protocol/rls/series.h"

#include <algorithm>

namespace sluice {
namespace {

// Takes one more of something of which there may be only `most`, and returns how many were taken before.
std::optional<uint32_t> take_one(std::atomic<uint32_t>& count, uint32_t most) {
  if (count.load(std::memory_order_relaxed) >= most) return std::nullopt;
  const uint32_t before = count.fetch_add(1, std::memory_order_relaxed);
  return before < most ? std::optional(before) : std::nullopt;
}

}  // namespace

// That service's labels have been through the name of a statsd metric, in which these characters have a meaning.
void RlsSeriesTable::Label::append(std::string_view text, std::string_view replaced) {
  for (const char byte : text.substr(0, bytes_.size() - size_)) {
    bytes_[size_++] = replaced.find(byte) != std::string_view::npos ? '_' : byte;
  }
}

void RlsSeriesTable::Label::assign(const RlsEntry& entry) {
  size_ = 0;
  append(entry.key, ".:|");
  if (entry.value.empty()) return;
  append("_", "");
  append(entry.value, ".:|");
}

void RlsSeriesTable::Label::assign_domain(std::string_view name) {
  size_ = 0;
  append(name, ":|");
}

RlsSeriesTable::RlsSeriesTable() : labels_(std::make_unique_for_overwrite<Labels[]>(kMaxSeries)) {
  Labels& overflow = labels_[kOverflowSeries];
  overflow.domain.assign_domain("(other)");
  overflow.key1.assign({"(other)"});
  overflow.key2.assign({});
}

uint16_t RlsSeriesTable::series_for(const RlsRoot& root, std::span<const RlsEntry> entries, const RlsMatch& match) {
  const size_t count = std::min(entries.size(), kLevelCount);
  std::array<RlsEntry, kLevelCount> levels;
  if (match.rule == nullptr) {
    if (const auto series = find_or_add(root, entries.first(count), true)) return *series;
    levels[0].key = "(own limit)";
    return find_or_add(root, {levels.data(), 1}, false).value_or(kOverflowSeries);
  }
  bool has_callers_values = false;
  for (size_t at = 0; at < count; ++at) {
    const RlsNode& node = *match.path[at]->node;
    const bool shows_value = (match.rule->node->detailed_metric || node.value_to_metric) && !node.share_threshold;
    levels[at] = {node.key, shows_value ? entries[at].value : node.value};
    has_callers_values |= shows_value && entries[at].value != node.value;
  }
  if (has_callers_values) {
    if (const auto series = find_or_add(root, {levels.data(), count}, true)) return *series;
    for (size_t at = 0; at < count; ++at) levels[at].value = match.path[at]->node->value;
  }
  return find_or_add(root, {levels.data(), count}, false).value_or(kOverflowSeries);
}

// If two workers add the same series at once, the number that the loser took is never used.
std::optional<uint16_t> RlsSeriesTable::find_or_add(const RlsRoot& root, std::span<const RlsEntry> levels,
                                                    bool has_callers_values) {
  uint64_t hash = root.seed;
  for (const RlsEntry& level : levels) hash = hash_bytes(level.value, hash_bytes(level.key, hash));
  std::optional<uint32_t> added;
  for (size_t at = hash % kSlotCount;; at = (at + 1) % kSlotCount) {
    uint64_t word = slots_[at].load(std::memory_order_acquire);
    if (word == 0) {
      if (!added) {
        if (has_callers_values && !take_one(count_of_values_, kMaxSeriesOfValues)) return std::nullopt;
        added = take_one(count_, kMaxSeries);
        if (!added) return std::nullopt;
        Labels& labels = labels_[*added];
        labels.domain.assign_domain(root.domain->name);
        labels.key1.assign(!levels.empty() ? levels[0] : RlsEntry{});
        labels.key2.assign(levels.size() > 1 ? levels[1] : RlsEntry{});
      }
      if (slots_[at].compare_exchange_strong(word, hash >> 16 << 16 | *added)) return *added;
    }
    if (word >> 16 == hash >> 16) return static_cast<uint16_t>(word);
  }
}

}  // namespace sluice
