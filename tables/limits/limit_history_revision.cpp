// LimitHistory::revised, which works out the history after a reload. It prunes the timelines, and then adds a step to
// each one whose limit has changed. limit_history.h explains the terms.
#include <algorithm>
#include <map>
#include <set>

#include "tables/buckets/entry.h"
#include "tables/limits/limit_history.h"
#include "tables/limits/pruning.h"

namespace sluice {
namespace {

constexpr uint32_t kNoTimeline = ~uint32_t{0};

// Hands out the ranges of codes that no version owns.
class FreeCodes {
 public:
  explicit FreeCodes(const std::vector<LimitChanges>& timelines) {
    for (const LimitChanges& changes : timelines) {
      for (const LimitChange& change : changes) {
        if (change.first_code != kNoVersion) owned_[change.first_code] = change.terms.code_count();
      }
    }
  }

  // Returns the first of `count` consecutive codes. The search resumes where the last one ended, so that a hundred
  // thousand new versions take linear time. If that fails, it tries once more from code 0.
  uint64_t take(uint64_t count) {
    for (uint64_t first : {next_code_, uint64_t{0}}) {
      for (auto next = owned_.lower_bound(first); next != owned_.end() && next->first < first + count; ++next) {
        first = next->first + next->second;
      }
      if (first + count > kCodeCount) continue;
      owned_[first] = count;
      next_code_ = first + count;
      return first;
    }
    throw OutOfCodes(
        "the capacities of all distinct limits add up to over 17,179,869,184; lower some, or let overrides share "
        "their limits");
  }

 private:
  std::map<uint64_t, uint64_t> owned_;  // the count of codes, by first code
  uint64_t next_code_ = 0;
};

// What a reload asks of a scope. Scopes that are asked the same get the same new timeline.
struct Move {
  uint32_t old_timeline = kNoTimeline;
  Terms terms;
  // Overrides share versions with each other, and not with the common scope. Otherwise the next change of an override
  // that happened to equal the common limit would split the version of everyone else.
  bool is_override = false;

  auto operator<=>(const Move&) const = default;  // NOLINT(modernize-use-nullptr)
};

// An entry's code must tell from which step on to replay. So a scope can return to a version that is still in its
// timeline only if there has been nothing to replay since.
bool can_move_to(const LimitChanges& changes, uint64_t first_code) {
  const auto earlier = find_step(changes, first_code);
  return std::all_of(earlier, changes.end(), [&](const LimitChange& change) { return change.terms == earlier->terms; });
}

// Whether the common timeline would treat every entry of a scope as the scope's own does.
bool is_end_of(const LimitChanges& common, const LimitChanges& own) {
  return own.size() <= common.size() && own.front().first_code == (common.end() - own.size())->first_code &&
         own.front().terms == (common.end() - own.size())->terms &&
         std::equal(own.begin() + 1, own.end(), common.end() - own.size() + 1);
}

class Revision {
 public:
  // `timelines` stands for those of `old_history`, in the same order.
  Revision(const LimitHistory& old_history, std::vector<LimitChanges> timelines, uint64_t now_ms)
      : old_(old_history), old_timelines_(std::move(timelines)), free_codes_(old_timelines_), now_ms_(now_ms) {}

  // `wanted` is sorted by scope.
  LimitHistory build(std::span<const WantedTerms> wanted) {
    std::set<uint64_t> wanted_levels;
    for (auto first = wanted.begin(), last = first; first != wanted.end(); first = last) {
      const uint64_t level_hash = first->scope.level_hash;
      last = std::find_if(first, wanted.end(),
                          [&](const WantedTerms& each) { return each.scope.level_hash != level_hash; });
      revise_level({first, last});
      wanted_levels.insert(level_hash);
    }
    for (const Assignment& old : old_.assignments()) {
      const bool is_wanted = wanted_levels.contains(old.scope.level_hash);
      changes_a_limit_ |= is_wanted == old.is_dropped;
      if (is_wanted || old_timelines_[old.timeline].empty()) continue;
      assignments_.push_back(
          {old.scope, number_of(old.scope.level_hash, old_timelines_[old.timeline]), true, old.stands_in_for});
    }
    std::sort(assignments_.begin(), assignments_.end(),
              [](const Assignment& left, const Assignment& right) { return left.scope < right.scope; });
    std::vector<LimitChanges> timelines(numbers_.size());
    for (const auto& [key, number] : numbers_) timelines[number] = key.second;
    return {old_.seed(), std::move(timelines), std::move(assignments_)};
  }

  [[nodiscard]] bool changes_a_limit() const { return changes_a_limit_; }

 private:
  using Scopes = std::map<Move, std::vector<uint64_t>>;  // the hashes of the subscriptions that make each move
  // The first codes of the versions that scopes can move to, the best first, by terms and Move::is_override.
  using Choices = std::map<std::pair<Terms, bool>, std::vector<uint64_t>>;

  // `wanted` holds one level's terms, with the common scope first.
  void revise_level(std::span<const WantedTerms> wanted) {
    const uint64_t level_hash = wanted.front().scope.level_hash;
    const std::span<const Assignment> old = old_.assignments_of(level_hash);
    const bool had_common = !old.empty() && old.front().scope.subscription_hash == 0;
    const Move common_move{had_common ? old.front().timeline : kNoTimeline, wanted.front().terms};
    const Scopes scopes = other_scopes(common_move, old.subspan(had_common ? 1 : 0), wanted.subspan(1));

    const uint64_t common_code = keeps_its_terms(common_move) ? changes_before(common_move).back().first_code
                                                              : free_codes_.take(common_move.terms.code_count());
    const LimitChanges common = changes_after(common_move, common_code);
    assignments_.push_back({{level_hash, 0}, number_of(level_hash, common), false, wanted.front().stands_in_for});

    Choices choices = versions_that_stay(scopes, changes_before(common_move));
    std::vector<uint64_t>& like_common = choices[{common_move.terms, false}];
    like_common.insert(like_common.begin(), common_code);
    for (const auto& [move, subscriptions] : scopes) {
      const LimitChanges own = changes_after(move, choose_version(move, choices[{move.terms, move.is_override}]));
      if (is_end_of(common, own)) continue;
      const uint32_t number = number_of(level_hash, own);
      for (const uint64_t subscription : subscriptions) assignments_.push_back({{level_hash, subscription}, number});
    }
  }

  // A subscription that gains an override starts from the common timeline. One that loses it gets the common terms,
  // but keeps its own timeline until its entries have caught up.
  static Scopes other_scopes(const Move& common, std::span<const Assignment> old, std::span<const WantedTerms> wanted) {
    std::map<uint64_t, Move> moves;
    for (const Assignment& each : old) moves[each.scope.subscription_hash] = {each.timeline, common.terms};
    for (const WantedTerms& each : wanted) {
      Move& move = moves.try_emplace(each.scope.subscription_hash, common).first->second;
      move.terms = each.terms;
      move.is_override = move.old_timeline != common.old_timeline || move.terms != common.terms;
    }
    Scopes scopes;
    for (const auto& [subscription, move] : moves) scopes[move].push_back(subscription);
    return scopes;
  }

  // The version with the most scopes comes first, so that the others gather there and their own versions can go.
  // An override does not stay on a version of the common scope's, even if it keeps those terms while the rest move on.
  [[nodiscard]] Choices versions_that_stay(const Scopes& scopes, const LimitChanges& common) const {
    std::map<uint64_t, size_t> scope_counts;  // by first code
    Choices choices;
    for (const auto& [move, subscriptions] : scopes) {
      if (!keeps_its_terms(move)) continue;
      const uint64_t first_code = changes_before(move).back().first_code;
      if (move.is_override && find_step(common, first_code) != common.end()) continue;
      scope_counts[first_code] += subscriptions.size();
      choices[{move.terms, move.is_override}].push_back(first_code);
    }
    for (auto& [kind, codes] : choices) {
      std::sort(codes.begin(), codes.end(), [&](uint64_t left, uint64_t right) {
        return std::pair(scope_counts[right], left) < std::pair(scope_counts[left], right);
      });
      codes.erase(std::unique(codes.begin(), codes.end()), codes.end());
    }
    return choices;
  }

  uint64_t choose_version(const Move& move, std::vector<uint64_t>& choices) {
    for (const uint64_t first_code : choices) {
      if (can_move_to(changes_before(move), first_code)) return first_code;
    }
    return choices.emplace_back(free_codes_.take(move.terms.code_count()));
  }

  [[nodiscard]] const LimitChanges& changes_before(const Move& move) const {
    static const LimitChanges kNone;
    return move.old_timeline == kNoTimeline ? kNone : old_timelines_[move.old_timeline];
  }

  [[nodiscard]] bool keeps_its_terms(const Move& move) const {
    return !changes_before(move).empty() && changes_before(move).back().terms == move.terms;
  }

  LimitChanges changes_after(const Move& move, uint64_t first_code) {
    changes_a_limit_ |= !keeps_its_terms(move);
    LimitChanges changes = changes_before(move);
    if (!changes.empty() && changes.back().first_code == first_code) return changes;
    for (LimitChange& earlier : changes) {
      if (earlier.first_code == first_code) earlier.first_code = kNoVersion;
    }
    changes.push_back({move.terms, changes.empty() ? 0 : now_ms_, first_code});
    return changes;
  }

  uint32_t number_of(uint64_t level_hash, const LimitChanges& changes) {
    return numbers_.try_emplace({level_hash, changes}, numbers_.size()).first->second;
  }

  const LimitHistory& old_;
  const std::vector<LimitChanges> old_timelines_;
  FreeCodes free_codes_;
  const uint64_t now_ms_;
  bool changes_a_limit_ = false;
  std::map<std::pair<uint64_t, LimitChanges>, uint32_t> numbers_;  // of the new timelines, by level and steps
  std::vector<Assignment> assignments_;
};

// A survey that has found nothing yet.
LimitSurvey new_survey(const LimitHistory& history, uint64_t now_ms, bool settles) {
  LimitSurvey survey{settles, now_ms, now_ms, std::vector<VersionUse>(history.versions().size())};
  for (const uint64_t level_hash : history.levels()) {
    survey.dropped_levels.push_back(history.assignments_of(level_hash).front().is_dropped);
  }
  return survey;
}

}  // namespace

LimitHistory LimitHistory::revised(std::vector<WantedTerms> wanted, uint64_t now_ms,
                                   const TakeSurvey& take_survey) const {
  std::sort(wanted.begin(), wanted.end(),
            [](const WantedTerms& left, const WantedTerms& right) { return left.scope < right.scope; });
  if (!take_survey || !has_past_) {
    std::vector<LimitChanges> whole;
    whole.reserve(timelines_.size());
    for (const Timeline& timeline : timelines_) whole.push_back(timeline.changes);
    Revision revision(*this, std::move(whole), now_ms);
    LimitHistory history = revision.build(wanted);
    if (take_survey || revision.changes_a_limit()) return history;
    return *this;
  }
  const auto revised_after = [&](const LimitSurvey& survey) {
    return Revision(*this, pruned_timelines(*this, survey), survey.ended_ms).build(wanted);
  };
  LimitSurvey survey = new_survey(*this, now_ms, false);
  take_survey(survey);
  try {
    return revised_after(survey);
  } catch (const OutOfCodes&) {
    // Settling costs exactness, so first see whether it would be enough. If it would not, this throws again.
    survey = new_survey(*this, survey.ended_ms, true);
    revised_after(survey);
    take_survey(survey);
    return revised_after(survey);
  }
}

}  // namespace sluice
