#pragma once

#include <memory>

#include "engine/admission/shard.h"
#include "tables/buckets/table_memory.h"

namespace sluice::test {

inline constexpr uint64_t kMs = 1'000'000;
inline constexpr uint64_t kSecond = 1'000 * kMs;
inline constexpr uint64_t kMinute = 60 * kSecond;
inline constexpr uint64_t kHour = 60 * kMinute;
inline constexpr uint64_t kDay = 24 * kHour;

// A shard with its memory and policies, a clock that the test moves, and a fixed hash seed.
struct Rig {
  explicit Rig(const PolicySet& set, uint64_t bucket_count = 4096, uint64_t seed = 1)
      : policies(std::make_unique<PolicyTable>(set, LimitHistory(seed * 0x9E37'79B9'7F4A'7C15), 0)),
        memory(BucketTable::bytes_for(bucket_count)),
        shard(BucketTable::create(memory.bytes(), bucket_count), *policies) {}
  explicit Rig(const Policy& policy, uint64_t bucket_count = 4096) : Rig(PolicySet{{policy}}, bucket_count) {}

  Answer decide(const Check& check) {
    Answer answer;
    shard.decide({&check, 1}, {&answer, 1}, now_ns);
    return answer;
  }

  Answer look(Check check) {
    check.cost = 0;
    return decide(check);
  }

  // How many of that many checks are admitted.
  int admitted_of(int count, const Check& check) {
    int admitted = 0;
    while (count-- > 0) admitted += decide(check).admitted();
    return admitted;
  }

  void reload(const PolicySet& set) {
    shard.advance_clock(now_ns);
    auto revised = std::make_unique<PolicyTable>(set, policies->history(), shard.now_ms(), [&](LimitSurvey& survey) {
      settle_count += survey.settles;
      shard.run_survey(survey, now_ns);
    });
    shard.adopt(*revised);
    policies = std::move(revised);
  }
  void reload(const Policy& policy) { reload(PolicySet{{policy}}); }

  void pass() { shard.run_pass(now_ns); }
  [[nodiscard]] uint64_t live_count() const { return shard.table().header().live_count; }

  uint64_t now_ns = 0;
  uint64_t settle_count = 0;  // of the reloads that ran out of codes
  std::unique_ptr<PolicyTable> policies;
  TableMemory memory;
  Shard shard;
};

}  // namespace sluice::test
