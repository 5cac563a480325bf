#include "io/state/saved_rules.h"

#include "engine/admission/bucket.h"
#include "engine/admission/renumber.h"

namespace sluice {
namespace {

constexpr const char* kCostOfSettling =
    "; a subscription whose override changed since its last charge may be credited under the policy's own limit, and "
    "the buckets of removed policies are dropped";

}  // namespace

std::unique_ptr<const Rules> make_revised_rules(BucketStore& store, const Configuration& configuration,
                                                const LimitHistory& history, uint64_t now_ms,
                                                const TakeSurvey& take_survey, const Warn& warn) {
  const auto survey_and_tell = [&](LimitSurvey& survey) {
    if (survey.settles) {
      warn(std::string("old limits that buckets still use leave no room for the new ones, so they are given up") +
           kCostOfSettling);
    }
    take_survey(survey);
  };
  auto rules = std::make_unique<const Rules>(configuration, history, now_ms, survey_and_tell);
  try {
    store.save_history(rules->policies.history());
  } catch (const std::runtime_error&) {
    // A full disk must not fail limits that are unchanged. Left unpruned, their history needs no saving.
    if (history.terms_in_force() != rules->policies.history().terms_in_force()) throw;
    rules = std::make_unique<const Rules>(configuration, history, now_ms);
    store.save_history(rules->policies.history());
  }
  if (rules->policies.has_counting_policy() || rules->rls) store.upgrade_format(rules->policies.history());
  return rules;
}

std::unique_ptr<const Rules> make_first_rules(BucketStore& store, uint32_t shard_count,
                                              const Configuration& configuration, const Warn& warn) {
  const LimitHistory& history = store.opening_history();
  const uint64_t now_ms = store.opening_time_ns() / kNsPerMs;
  const auto take_survey = [&](LimitSurvey& survey) {
    survey_tables(tables_of(store, shard_count), history, survey, store.opening_time_ns());
  };
  try {
    return make_revised_rules(store, configuration, history, now_ms, take_survey, warn);
  } catch (const OutOfCodes&) {
    auto rules = std::make_unique<const Rules>(configuration, LimitHistory(history.seed()), now_ms);
    store.renumber(rules->policies.history());
    warn(std::string("the saved limits left no room for the new ones, so every bucket has been rewritten") +
         kCostOfSettling);
    return rules;
  }
}

}  // namespace sluice
