#include "sluice/limiter.h"

#include "engine/admission/shard.h"
#include "tables/buckets/table_memory.h"

namespace sluice {

struct Limiter::Parts {
  Parts(const PolicySet& set, uint64_t bucket_count)
      : policies(std::make_unique<PolicyTable>(set, LimitHistory::with_random_seed(), 0)),
        memory(BucketTable::bytes_for(bucket_count)),
        shard(BucketTable::create(memory.bytes(), bucket_count), *policies) {}

  std::unique_ptr<PolicyTable> policies;
  TableMemory memory;
  Shard shard;
};

Limiter::Limiter(const PolicySet& policies, uint64_t bucket_count)
    : parts_(std::make_unique<Parts>(policies, bucket_count)) {}
Limiter::Limiter(Limiter&&) noexcept = default;
Limiter& Limiter::operator=(Limiter&&) noexcept = default;
Limiter::~Limiter() = default;

void Limiter::decide(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns) {
  parts_->shard.decide(checks, answers, now_ns);
}

Answer Limiter::decide(const Check& check, uint64_t now_ns) {
  Answer answer;
  decide({&check, 1}, {&answer, 1}, now_ns);
  return answer;
}

void Limiter::reload(const PolicySet& policies, uint64_t now_ns) {
  parts_->shard.advance_clock(now_ns);
  auto revised = std::make_unique<PolicyTable>(policies, parts_->policies->history(), parts_->shard.now_ms(),
                                               [&](LimitSurvey& survey) { parts_->shard.run_survey(survey, now_ns); });
  parts_->shard.adopt(*revised);
  parts_->policies = std::move(revised);
}

void Limiter::sweep(uint64_t now_ns) { parts_->shard.run_pass(now_ns); }

uint64_t Limiter::buckets_live() const { return parts_->shard.table().header().live_count; }

}  // namespace sluice
