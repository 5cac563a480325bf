#include "tables/limits/limit_history.h"

#include <algorithm>
#include <string>

#include "tables/buckets/entry.h"
#include "tables/limits/policy_rules.h"
#include "tables/random_seed.h"

namespace sluice {
namespace {

void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(std::string("the limit history has ") + what);
}

bool is_sound(const Terms& terms) {
  return terms.capacity >= 1 && terms.capacity <= kMaxTokens && terms.refill >= 1 && terms.refill <= kMaxTokens &&
         terms.period_ms >= kMinPeriodMs && terms.period_ms <= kMaxPeriodMs && terms.mode <= Refill::smooth &&
         terms.overdraft <= kMaxTokens;
}

LimitVersion version_in(const LimitChange& change, uint32_t level, uint32_t account) {
  return {change.terms, change.first_code, change.terms.code_count(), level, account};
}

void assume_the_slower(VersionForPass& version, uint32_t refill, uint32_t period_ms) {
  if (version.slowest_refill == 0 ||
      uint64_t{refill} * version.slowest_period_ms < uint64_t{version.slowest_refill} * period_ms) {
    version.slowest_refill = refill;
    version.slowest_period_ms = period_ms;
  }
}

}  // namespace

LimitHistory LimitHistory::with_random_seed() { return LimitHistory(random_seed()); }

LimitHistory::LimitHistory(uint64_t seed, std::vector<LimitChanges> timelines, std::vector<Assignment> assignments)
    : seed_(seed), assignments_(std::move(assignments)) {
  timelines_.reserve(timelines.size());
  for (LimitChanges& changes : timelines) {
    require(!changes.empty() && changes.back().first_code != kNoVersion, "a timeline with no version in force");
    for (const LimitChange& change : changes) {
      require(is_sound(change.terms), "a limit out of range");
      changed_ms_ = std::max(changed_ms_, change.since_ms);
    }
    has_past_ |= changes.size() > 1;
    timelines_.push_back({version_in(changes.back(), 0, 0), std::move(changes)});
  }
  list_levels();
  list_accounts();
  list_versions();
  find_splits();
  find_slowest_rates();
}

void LimitHistory::list_levels() {
  const auto out_of_order = [](const Assignment& left, const Assignment& right) { return left.scope >= right.scope; };
  require(std::adjacent_find(assignments_.begin(), assignments_.end(), out_of_order) == assignments_.end(),
          "assignments out of order");
  std::vector<bool> assigned(timelines_.size());
  for (const Assignment& assignment : assignments_) {
    require(assignment.timeline < timelines_.size(), "a reference to a missing timeline");
    if (levels_.empty() || levels_.back() != assignment.scope.level_hash)
      levels_.push_back(assignment.scope.level_hash);
    timelines_[assignment.timeline].level = levels_.size() - 1;
    assigned[assignment.timeline] = true;
    has_past_ |= assignment.is_dropped;
  }
  require(std::find(assigned.begin(), assigned.end(), false) == assigned.end(), "a timeline that nothing uses");
}

void LimitHistory::list_accounts() {
  for (const Assignment& assignment : assignments_) {
    if (accounts_.empty() || accounts_.back() != assignment.account_hash())
      accounts_.push_back(assignment.account_hash());
  }
  std::sort(accounts_.begin(), accounts_.end());
  accounts_.erase(std::unique(accounts_.begin(), accounts_.end()), accounts_.end());
  for (const Assignment& assignment : assignments_) {
    timelines_[assignment.timeline].account =
        std::lower_bound(accounts_.begin(), accounts_.end(), assignment.account_hash()) - accounts_.begin();
  }
}

void LimitHistory::list_versions() {
  std::vector<LimitVersion> mentions;
  for (const Timeline& timeline : timelines_) {
    for (const LimitChange& change : timeline.changes) {
      if (change.first_code != kNoVersion) mentions.push_back(version_in(change, timeline.level, timeline.account));
    }
  }
  std::sort(mentions.begin(), mentions.end(),
            [](const LimitVersion& left, const LimitVersion& right) { return left.first_code < right.first_code; });
  uint64_t free_code = 0;
  for (const LimitVersion& version : mentions) {
    const bool is_listed = !versions_.empty() && versions_.back().first_code == version.first_code &&
                           static_cast<const Terms&>(versions_.back()) == version;
    if (is_listed) continue;
    require(version.first_code >= free_code && version.first_code <= kCodeCount - version.codes, "a bad code range");
    free_code = version.first_code + version.codes;
    versions_.push_back({version});
  }
}

// A version's main timeline is the common scope's if that has it, so that other tenants' overrides never cost the rest
// any exactness. Otherwise it is the one that left the version last, or has not left it. The assignments come with each
// level's common scope first.
void LimitHistory::find_splits() {
  using Rest = std::span<const LimitChange>;  // a timeline from the version on
  const auto left_at_ms = [](Rest rest) { return rest.size() > 1 ? rest[1].since_ms : UINT64_MAX; };
  std::vector<Rest> main_rests(versions_.size());
  std::vector<bool> is_common(versions_.size());
  std::vector<bool> visited(timelines_.size());
  for (const Assignment& assignment : assignments_) {
    if (visited[assignment.timeline]) continue;
    visited[assignment.timeline] = true;
    const Timeline& timeline = timelines_[assignment.timeline];
    for (Rest rest = timeline.changes; !rest.empty(); rest = rest.subspan(1)) {
      if (rest.front().first_code == kNoVersion) continue;
      const uint32_t index = index_of(*version_of(rest.front().first_code));
      VersionForPass& version = versions_[index];
      Rest& main = main_rests[index];
      if (!main.empty()) {
        version.is_split = version.is_split || !std::equal(main.begin() + 1, main.end(), rest.begin() + 1, rest.end());
        if (is_common[index] || left_at_ms(rest) <= left_at_ms(main)) continue;
      }
      main = rest;
      is_common[index] = assignment.scope.subscription_hash == 0;
      version.main_timeline = assignment.timeline;
      version.successor = index_of(*version_of(timeline.first_code));
    }
  }
}

// Goes through each timeline from its end, since what an entry can meet is what comes after its version.
void LimitHistory::find_slowest_rates() {
  for (const Timeline& timeline : timelines_) {
    VersionForPass ahead;
    Terms next = timeline;
    for (size_t at = timeline.changes.size(); at-- > 0;) {
      const auto& [terms, since_ms, first_code] = timeline.changes[at];
      assume_the_slower(ahead, terms.refill, terms.period_ms);
      // A change that starts a new period delays the refill by up to one of the old periods.
      if (!terms.is_stepped_like(next) && !terms.refills_like(next)) ahead.forgetting_margin_ms += terms.period_ms;
      // The extra period is for a stepped bucket, whose last tokens come only at the end of a period.
      ahead.forgetting_margin_ms = std::max(ahead.forgetting_margin_ms, (kRhythmPeriods + 1) * terms.period_ms);
      next = terms;
      if (first_code == kNoVersion) continue;
      VersionForPass& version = versions_[index_of(*version_of(first_code))];
      assume_the_slower(version, ahead.slowest_refill, ahead.slowest_period_ms);
      version.forgetting_margin_ms = std::max(version.forgetting_margin_ms, ahead.forgetting_margin_ms);
    }
  }
}

const VersionForPass* LimitHistory::version_of(uint64_t code) const {
  if (versions_.empty()) return nullptr;
  // A binary search without branches. The refill pass calls this for every entry, and their codes come in no order that
  // the processor could predict.
  const VersionForPass* found = versions_.data();
  for (size_t count = versions_.size(); count > 1; count -= count / 2) {
    found += found[count / 2].first_code <= code ? count / 2 : 0;
  }
  return code - found->first_code < found->codes ? found : nullptr;
}

std::span<const Assignment> LimitHistory::assignments_of(uint64_t level_hash) const {
  const auto [first, last] = std::equal_range(
      assignments_.begin(), assignments_.end(), Assignment{{level_hash}},
      [](const Assignment& left, const Assignment& right) { return left.scope.level_hash < right.scope.level_hash; });
  return {first, last};
}

std::vector<WantedTerms> LimitHistory::terms_in_force() const {
  std::vector<WantedTerms> wanted;
  for (const uint64_t level_hash : levels_) {
    const std::span<const Assignment> scopes = assignments_of(level_hash);
    if (scopes.front().is_dropped || scopes.front().scope.subscription_hash != 0) continue;
    const Terms& common = timelines_[scopes.front().timeline];
    for (const Assignment& each : scopes) {
      const Terms& terms = timelines_[each.timeline];
      if (each.scope.subscription_hash == 0 || terms != common)
        wanted.push_back({each.scope, terms, each.stands_in_for});
    }
  }
  return wanted;
}

}  // namespace sluice
