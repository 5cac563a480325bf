#include "tables/limit_book.h"

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>

#include "tables/entry.h"
#include "tables/policy_rules.h"

namespace sluice {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(std::string("the limit book has ") + what);
}

bool is_sound(const Terms& terms) {
  return terms.capacity >= 1 && terms.capacity <= kMaxTokens && terms.refill >= 1 && terms.refill <= kMaxTokens &&
         terms.period_ms >= kMinPeriodMs && terms.period_ms <= kMaxPeriodMs && terms.mode <= Refill::smooth;
}

}  // namespace

LimitBook LimitBook::with_random_seed() {
  std::random_device device;
  return LimitBook(std::uniform_int_distribution<uint64_t>()(device));
}

LimitBook::LimitBook(uint64_t seed, std::span<const TariffRecord> tariffs, std::vector<Assignment> assignments)
    : seed_(seed), assignments_(std::move(assignments)) {
  tariffs_.reserve(tariffs.size());
  uint64_t free_code = 0;
  for (const TariffRecord& record : tariffs) {
    require(is_sound(record), "a limit out of range");
    require(record.first_code >= free_code && record.first_code <= kCodeCount - record.code_count(),
            "a bad code range");
    free_code = record.first_code + record.code_count();
    changed_ms_ = std::max(changed_ms_, record.since_ms);
    Tariff& tariff = tariffs_.emplace_back(Tariff{record});
    tariff.codes = record.code_count();
    tariff.slowest_refill = record.refill;
    tariff.slowest_period_ms = record.period_ms;
    tariff.slack_ms = (kRhythmPeriods + 1) * record.period_ms;
  }
  const auto out_of_order = [](const Assignment& left, const Assignment& right) { return left.holder >= right.holder; };
  require(std::adjacent_find(assignments_.begin(), assignments_.end(), out_of_order) == assignments_.end(),
          "assignments out of order");
  trace_families();
}

// Works from the leaves up, so that each tariff hears of all its descendants before it tells its parent.
void LimitBook::trace_families() {
  std::vector<bool> assigned(tariffs_.size());
  for (const Assignment& assignment : assignments_) assigned[index_of(assignment.tariff_code)] = true;
  std::vector<uint32_t> child_count(tariffs_.size());
  for (Tariff& tariff : tariffs_) {
    if (tariff.parent_code == kNoTariff) continue;
    tariff.parent = index_of(tariff.parent_code);
    ++child_count[tariff.parent];
  }

  std::vector<uint32_t> unheard = child_count;
  std::vector<uint32_t> ready;
  for (uint32_t index = 0; index < tariffs_.size(); ++index) {
    if (unheard[index] == 0) ready.push_back(index);
  }
  for (size_t next = 0; next < ready.size(); ++next) {
    const Tariff& child = tariffs_[ready[next]];
    if (child.parent == Tariff::kNone) continue;
    Tariff& parent = tariffs_[child.parent];
    parent.branched = assigned[child.parent] || child_count[child.parent] > 1;
    if (!parent.branched) parent.heir = ready[next];
    if (uint64_t{child.slowest_refill} * parent.slowest_period_ms <
        uint64_t{parent.slowest_refill} * child.slowest_period_ms) {
      parent.slowest_refill = child.slowest_refill;
      parent.slowest_period_ms = child.slowest_period_ms;
    }
    // A change can restart the rhythm, and lose up to a period.
    parent.slack_ms = std::max(parent.slack_ms, child.slack_ms + parent.period_ms);
    if (--unheard[child.parent] == 0) ready.push_back(child.parent);
  }
  require(ready.size() == tariffs_.size(), "a tariff that descends from itself");
}

const Tariff* LimitBook::tariff_of(uint64_t code) const {
  if (tariffs_.empty()) return nullptr;
  // The pass asks this of every entry, in no order that a branch could learn.
  const Tariff* found = tariffs_.data();
  for (size_t count = tariffs_.size(); count > 1; count -= count / 2) {
    found += found[count / 2].first_code <= code ? count / 2 : 0;
  }
  return code - found->first_code < found->codes ? found : nullptr;
}

uint32_t LimitBook::index_of(uint64_t first_code) const {
  const Tariff* tariff = tariff_of(first_code);
  require(tariff != nullptr && tariff->first_code == first_code, "a reference to a missing tariff");
  return static_cast<uint32_t>(tariff - tariffs_.data());
}

std::span<const Assignment> LimitBook::assignments_of(uint64_t level_hash) const {
  const auto [first, last] = std::equal_range(
      assignments_.begin(), assignments_.end(), Assignment{{level_hash}},
      [](const Assignment& left, const Assignment& right) { return left.holder.level_hash < right.holder.level_hash; });
  return {first, last};
}

}  // namespace sluice
