// LimitBook::revised: what a reload does to the tariffs.
#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <tuple>

#include "tables/entry.h"
#include "tables/limit_book.h"

namespace sluice {
namespace {

class Revision {
 public:
  Revision(const LimitBook& old_book, uint64_t now_ms, uint64_t swept_ms)
      : old_(old_book), now_ms_(now_ms), swept_ms_(swept_ms) {
    keep_tariffs_in_use();
    for (const auto& [code, record] : tariffs_) kept_codes_.insert(code);
  }

  // `wanted` is all of one level, in order. A subscription that loses its override keeps a tariff of its own, with
  // the common terms, because its entries are still in that line of descent.
  void revise_level(std::span<const WantedTerms> wanted) {
    const uint64_t level_hash = wanted.front().holder.level_hash;
    revised_levels_.insert(level_hash);
    std::map<uint64_t, std::pair<uint64_t, Terms>> changes;  // by subscription: the old tariff, the new terms
    uint64_t common_code = kNoTariff;
    for (const Assignment& old : old_.assignments_of(level_hash)) {
      if (!kept_codes_.contains(old.tariff_code)) continue;
      if (old.holder.subscription_hash == 0) common_code = old.tariff_code;
      changes[old.holder.subscription_hash] = {old.tariff_code, wanted.front().terms};
    }
    for (const WantedTerms& each : wanted) {
      changes.try_emplace(each.holder.subscription_hash, common_code, Terms{}).first->second.second = each.terms;
    }
    for (const auto& [subscription_hash, change] : changes) {
      assignments_.push_back({{level_hash, subscription_hash}, successor(level_hash, change.first, change.second)});
    }
  }

  // A policy that has left keeps its tariffs while it may have buckets, in case it comes back.
  LimitBook finish() {
    for (const Assignment& old : old_.assignments()) {
      if (revised_levels_.contains(old.holder.level_hash) || !kept_codes_.contains(old.tariff_code)) continue;
      uint64_t& dropped_ms = tariffs_.at(old.tariff_code).dropped_ms;
      if (dropped_ms == 0) dropped_ms = std::max<uint64_t>(now_ms_, 1);
      assignments_.push_back(old);
    }
    std::sort(assignments_.begin(), assignments_.end(),
              [](const Assignment& left, const Assignment& right) { return left.holder < right.holder; });
    std::vector<TariffRecord> records;
    records.reserve(tariffs_.size());
    for (const auto& [code, record] : tariffs_) records.push_back(record);
    return {old_.seed(), records, std::move(assignments_)};
  }

 private:
  // Whether a pass has run since every entry that the tariff had at `instant_ms` was forgotten. The doubling covers
  // the rounding of passes on the way.
  [[nodiscard]] bool outlived(const Tariff& tariff, uint64_t instant_ms) const {
    return swept_ms_ > instant_ms + 2 * tariff.forgotten_at_age_ms(tariff.codes);
  }

  // Cuts a tariff from its parent once the parent holds none of its entries. Only a root is left that way, since the
  // entries of older ancestors pass through it. What is then neither assigned nor a parent is dropped.
  void keep_tariffs_in_use() {
    const std::span<const Tariff> old = old_.tariffs();
    std::vector<std::vector<uint32_t>> children(old.size());
    std::vector<uint32_t> roots;
    for (uint32_t index = 0; index < old.size(); ++index) {
      (old[index].parent == Tariff::kNone ? roots : children[old[index].parent]).push_back(index);
      tariffs_[old[index].first_code] = old[index];
    }
    std::set<uint64_t> assigned;
    for (const Assignment& assignment : old_.assignments()) assigned.insert(assignment.tariff_code);

    for (size_t next = 0; next < roots.size(); ++next) {
      const Tariff& root = old[roots[next]];
      // Losing a child changes how a pass treats the root, so what follows holds only for a pass since then.
      if (swept_ms_ <= root.since_ms) continue;
      bool in_use = assigned.contains(root.first_code) && (root.dropped_ms == 0 || !outlived(root, root.dropped_ms));
      for (const uint32_t child : children[roots[next]]) {
        const bool handed_over = root.heir == child && swept_ms_ > old[child].since_ms;
        if (handed_over || outlived(root, old[child].since_ms)) {
          tariffs_[old[child].first_code].parent_code = kNoTariff;
          tariffs_[root.first_code].since_ms = now_ms_;
          roots.push_back(child);
        } else {
          in_use = true;
        }
      }
      if (!in_use) tariffs_.erase(root.first_code);
    }
  }

  // The tariff for those who had `old_code` and now have `terms`. They all share it.
  uint64_t successor(uint64_t level_hash, uint64_t old_code, const Terms& terms) {
    if (old_code != kNoTariff) {
      TariffRecord& old = tariffs_.at(old_code);
      old.dropped_ms = 0;
      if (static_cast<const Terms&>(old) == terms) return old_code;
    }
    const auto [found, is_new] =
        successors_.try_emplace({level_hash, old_code, terms.capacity, terms.refill, terms.period_ms, terms.mode});
    if (is_new) {
      found->second = free_codes(terms.code_count());
      tariffs_[found->second] = {terms, found->second, old_code, now_ms_};
    }
    return found->second;
  }

  // Next fit, so that a hundred thousand new tariffs take linear time; then once more from the start.
  uint64_t free_codes(uint64_t count) {
    for (uint64_t first : {next_code_, uint64_t{0}}) {
      for (auto next = tariffs_.lower_bound(first); next != tariffs_.end() && next->first < first + count; ++next) {
        first = next->first + next->second.code_count();
      }
      if (first + count <= kCodeCount) return (next_code_ = first + count) - count;
    }
    throw std::invalid_argument(
        "the capacities of all distinct limits, with those just replaced, add up to over 17,179,869,184; lower some, "
        "or let overrides share their limits");
  }

  const LimitBook& old_;
  uint64_t now_ms_;
  uint64_t swept_ms_;
  uint64_t next_code_ = 0;
  std::map<uint64_t, TariffRecord> tariffs_;
  std::set<uint64_t> kept_codes_;  // of the old tariffs; a new one may take the code of one that was dropped
  std::vector<Assignment> assignments_;
  std::set<uint64_t> revised_levels_;
  std::map<std::tuple<uint64_t, uint64_t, uint32_t, uint32_t, uint32_t, Refill>, uint64_t> successors_;
};

}  // namespace

LimitBook LimitBook::revised(std::vector<WantedTerms> wanted, uint64_t now_ms, uint64_t swept_ms) const {
  std::sort(wanted.begin(), wanted.end(),
            [](const WantedTerms& left, const WantedTerms& right) { return left.holder < right.holder; });
  Revision revision(*this, now_ms, swept_ms);
  for (auto first = wanted.begin(); first != wanted.end();) {
    const auto last = std::find_if(first, wanted.end(), [&](const WantedTerms& each) {
      return each.holder.level_hash != first->holder.level_hash;
    });
    revision.revise_level({first, last});
    first = last;
  }
  return revision.finish();
}

}  // namespace sluice
