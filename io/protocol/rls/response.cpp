// From the answers to a request's checks to its response. call.cpp made the checks.
#include <algorithm>
#include <cstring>

#include "engine/admission/hit_counter.h"
#include "io/base/append.h"
#include "io/protocol/no_leader.h"
#include "io/protocol/rls/call.h"
#include "io/protocol/rls/hit_counts.h"
#include "io/protocol/rls/planned_descriptor.h"

namespace sluice {
namespace {

bool is_shadow_rule(const PlannedDescriptor& planned) { return planned.node != nullptr && planned.node->shadow_mode; }

RlsStatus status_of(const PlannedDescriptor& planned, const Check& check, const Answer& answer) {
  return {.source = planned.source,
          .is_over = !answer.admitted() && !is_shadow_rule(planned),
          .lacked_room = answer.verdict == Verdict::overloaded,
          .is_shadowed = !answer.admitted() && is_shadow_rule(planned),
          .remaining = static_cast<uint32_t>(answer.admitted() ? answer.subscription.remaining : 0),
          .unit = planned.unit,
          .requests_per_unit = static_cast<uint32_t>(check.rate.burst),
          .reset_s = static_cast<uint32_t>(whole_seconds(answer.subscription.refill_in_ms)),
          .node = planned.node};
}

void count_in_metrics(const PlannedDescriptor& planned, const Check& check, const Answer& answer, const Batch& batch) {
  RlsHits& hits = batch.rls_hits->by_series[planned.series];
  if (check.operation == Operation::uncount) return RlsHits::add_to(hits.negative, check.cost);
  const uint64_t left_before = answer.verdict == Verdict::overloaded ? 0 : answer.resource.remaining;
  hits.add_limited(check.cost, check.rate.burst, left_before, !answer.admitted(), is_shadow_rule(planned),
                   batch.rules->rls->settings().near_limit_percent);
}

}  // namespace

RlsResponse::RlsResponse(const ReplySlot& reply, const Batch& batch)
    : status_count_(reply.text.size() / sizeof(PlannedDescriptor)) {
  if (lacks_leader(reply, batch)) [[unlikely]] {
    do_without_answers(reply, batch);
    return;
  }
  CountingVerdict verdict;
  size_t check_index = reply.first_check;
  for (size_t at = 0; at < status_count_; ++at) {
    PlannedDescriptor planned;
    std::memcpy(&planned, reply.text.data() + at * sizeof planned, sizeof planned);
    if (planned.source < RlsStatus::Source::rule) {
      statuses_[at] = {.source = planned.source,
                       .remaining = planned.source == RlsStatus::Source::unlimited ? UINT32_MAX : 0,
                       .node = planned.node};
      continue;
    }
    const Check& check = batch.checks()[check_index];
    const Answer& answer = batch.answers()[check_index++];
    statuses_[at] = status_of(planned, check, answer);
    verdict.add(check.counting.traits, !answer.admitted());
    if (batch.rls_hits != nullptr) count_in_metrics(planned, check, answer, batch);
  }
  is_over_ = verdict.is_refused() && !batch.rules->shadow;
  choose_headers(batch.rules->rls->settings());
}

// A call that shadow mode lets pass whatever the counts are passes now too, as one without limits.
void RlsResponse::do_without_answers(const ReplySlot& reply, const Batch& batch) {
  CountingVerdict at_worst;
  for (const Check& check : batch.checks().subspan(reply.first_check, reply.check_count)) {
    at_worst.add(check.counting.traits, true);
  }
  is_unavailable_ = at_worst.is_refused() && !batch.rules->shadow;
  std::fill_n(statuses_, status_count_, RlsStatus{.source = RlsStatus::Source::no_rule});
  if (is_unavailable_ && batch.rls_hits != nullptr) ++batch.rls_hits->error_count;
}

// The headers tell of the last rule that is over, or else of the first that has the least left.
void RlsResponse::choose_headers(const RlsSettings& settings) {
  if (!settings.headers) return;
  for (const RlsStatus& status : statuses()) {
    if (!status.has_limit()) continue;
    if (in_headers_ == nullptr || status.is_over || status.remaining < in_headers_->remaining) in_headers_ = &status;
  }
  if (in_headers_ != nullptr) header_names_ = &*settings.headers;
}

}  // namespace sluice
