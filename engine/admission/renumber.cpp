#include "engine/admission/renumber.h"

#include <algorithm>
#include <vector>

#include "engine/admission/shard.h"

namespace sluice {
namespace {

// The limit that a history has for a scope, or null if it lacks the scope's level.
const LimitVersion* limit_of(const LimitHistory& history, LimitScope scope) {
  const std::span<const Assignment> level = history.assignments_of(scope.level_hash);
  if (level.empty()) return nullptr;
  const auto own =
      std::partition_point(level.begin(), level.end(), [&](const Assignment& each) { return each.scope < scope; });
  return &history.timelines()[own != level.end() && own->scope == scope ? own->timeline : level.front().timeline];
}

}  // namespace

std::vector<const LimitVersion*> new_versions(const LimitHistory& from, const LimitHistory& to) {
  std::vector<const LimitVersion*> chosen(from.versions().size());
  std::vector<bool> is_common(chosen.size());
  for (const Assignment& old : from.assignments()) {
    const uint32_t index = from.index_of(*from.version_of(from.timelines()[old.timeline].first_code));
    const LimitVersion* const limit = limit_of(to, old.scope);
    if (limit == nullptr || is_common[index]) continue;
    if (chosen[index] == nullptr || limit->most_owed() > chosen[index]->most_owed()) chosen[index] = limit;
    is_common[index] = old.scope.subscription_hash == 0;
  }
  return chosen;
}

void survey_tables(std::span<const BucketTable> tables, const LimitHistory& history, LimitSurvey& survey,
                   uint64_t now_ns) {
  const PolicyTable policies(history);
  for (const BucketTable& table : tables) Shard(table, policies, Calendar::unknown()).run_survey(survey, now_ns);
}

void renumber(std::span<const BucketTable> tables, const LimitHistory& from, const LimitHistory& to, uint64_t now_ns) {
  const std::vector<const LimitVersion*> chosen = new_versions(from, to);
  const PolicyTable policies(from);
  for (const BucketTable& table : tables) {
    Shard shard(table, policies, Calendar::unknown());
    shard.run_pass(now_ns);  // so that every entry has a version, and no anchor has wrapped
    const uint64_t now_ms = shard.now_ms();
    for (Line& line : table.lines()) {
      for (unsigned index = 0; index < kSlotsPerLine; ++index) {
        const Slot slot{&line, index};
        if (!is_bucket_key(slot.key())) continue;
        const VersionedBucket old = follow_main_timeline(from, unpack_entry(from, slot.state(), now_ms), now_ms);
        if (const LimitVersion* const limit = chosen[from.index_of(*old.version)]) {
          const Bucket bucket = change_terms(*old.version, *limit, old.bucket, 0);
          shard.store_entry(slot.state(), pack_bucket(*limit, bucket, now_ms));
        } else {
          shard.erase_entry(slot);
        }
      }
    }
  }
}

}  // namespace sluice
