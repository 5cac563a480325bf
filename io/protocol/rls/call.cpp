// From a request to its checks. response.cpp goes from their answers to the response.
#include "io/protocol/rls/call.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "engine/admission/window_counter.h"
#include "io/protocol/rls/hit_counts.h"
#include "io/protocol/rls/planned_descriptor.h"
#include "tables/rls/descriptor_text.h"
#include "tables/rls/rule_tree.h"

namespace sluice {
namespace {

using Source = RlsStatus::Source;

static_assert(kMaxRlsDescriptors <= UINT8_MAX && kMaxRlsDescriptors <= kMaxChecksPerRequest);
static_assert(kMaxRlsDescriptors * (sizeof(PlannedDescriptor) + sizeof(DescriptorText)) <= kMaxRequestBytes / 4);

RlsFault fault_in(const RlsRequest& request) {
  if (request.domain.empty()) return RlsFault::no_domain;
  if (request.descriptors().empty()) return RlsFault::no_descriptors;
  const auto lacks_unit = [](const RlsDescriptor& each) { return each.limit && each.limit->unit == RlsUnit::none; };
  return std::ranges::any_of(request.descriptors(), lacks_unit) ? RlsFault::bad_unit : RlsFault::none;
}

// Makes the checks of a request whose domain is known.
class Planner {
 public:
  Planner(const RlsRequest& request, const RlsRoot& root, Batch& batch)
      : request_(request), root_(root), batch_(batch), tree_(*batch.rules->rls) {}

  void plan(std::span<PlannedDescriptor> planned) {
    const std::span<const RlsDescriptor> descriptors = request_.descriptors();
    for (size_t at = 0; at < descriptors.size(); ++at) {
      const std::span<const RlsEntry> entries = descriptors[at].entries;
      new (&matches_[at]) RlsMatch(tree_.match(root_, descriptors[at].limit ? entries.first(0) : entries));  // no copy
      has_replacing_rule_ |= matches_[at].rule != nullptr && !matches_[at].rule->replaced_hashes.empty();
    }
    for (size_t at = 0; at < descriptors.size(); ++at) planned[at] = plan_one(descriptors[at], matches_[at]);
    // The quota rules refuse only if all of them are over, which these never are.
    const bool quotas_can_refuse = std::ranges::none_of(planned, [](const PlannedDescriptor& each) {
      return each.source >= Source::unlimited && each.node != nullptr && each.node->quota_mode &&
             (each.source == Source::unlimited || each.node->shadow_mode);
    });
    const size_t check_count = std::ranges::count_if(planned, [](auto& each) { return each.source >= Source::rule; });
    // A check by itself can go straight to its shard, while a group needs all of its shards at once.
    uint8_t group_size = tree_.settings().refusals_are_free && check_count > 1 ? check_count : 0;
    for (size_t at = 0; at < descriptors.size(); ++at) {
      if (planned[at].source < Source::rule) continue;
      Check& check = add_check(descriptors[at], matches_[at], planned[at].unit);
      check.group_size = std::exchange(group_size, 0);
      check.counting = {root_.tag, traits_of(planned[at].node, quotas_can_refuse)};
    }
  }

 private:
  [[nodiscard]] bool is_replaced(const RlsBranch& rule) const {
    if (!has_replacing_rule_ || rule.name_hash == 0) return false;
    return std::any_of(matches_.begin(), matches_.begin() + request_.descriptors().size(), [&](const RlsMatch& other) {
      return other.rule != nullptr && std::ranges::binary_search(other.rule->replaced_hashes, rule.name_hash);
    });
  }

  [[nodiscard]] uint64_t hits_of(const RlsDescriptor& descriptor) const {
    return descriptor.hits_addend.value_or(std::max<uint32_t>(request_.hits_addend, 1));
  }

  PlannedDescriptor plan_one(const RlsDescriptor& descriptor, const RlsMatch& match) {
    if (!descriptor.limit && match.rule == nullptr) return {nullptr, Source::no_rule};
    if (!descriptor.limit && is_replaced(*match.rule)) return {match.rule->node, Source::replaced};
    RlsHitCounts* const counts = batch_.rls_hits;
    const uint16_t series = counts != nullptr ? counts->series->series_for(root_, descriptor.entries, match) : 0;
    if (descriptor.limit) return {nullptr, Source::own_limit, descriptor.limit->unit, series};
    const RlsNode& node = *match.rule->node;
    if (node.limit->unit != RlsUnit::none) return {&node, Source::rule, node.limit->unit, series};
    if (counts != nullptr && !descriptor.is_negative_hits) counts->by_series[series].add_unlimited(hits_of(descriptor));
    return {&node, Source::unlimited};
  }

  Check& add_check(const RlsDescriptor& descriptor, const RlsMatch& match, RlsUnit unit) {
    Check& check = batch_.add_check();
    check.policy = root_.policy_name;
    check.subscription = batch_.keep(DescriptorText(descriptor.entries, match).text());
    check.cost = hits_of(descriptor);
    check.operation = descriptor.is_negative_hits ? Operation::uncount : Operation::count;
    check.rate = {descriptor.limit ? descriptor.limit->requests_per_unit : match.rule->node->limit->requests_per_unit,
                  length_s_of(unit) * kNsPerS};
    check.hold_id = rls_counter_id(root_, descriptor.entries, match, unit);
    return check;
  }

  // `node` is null for a descriptor that brings its own limit.
  [[nodiscard]] uint8_t traits_of(const RlsNode* node, bool quotas_can_refuse) const {
    uint8_t traits = batch_.rules->shadow ? Counting::kInShadow : 0;
    if (!tree_.settings().refusals_are_free || (node != nullptr && node->charges_refusals)) {
      traits |= Counting::kAlwaysCharged;
    }
    if (node != nullptr && node->shadow_mode) return traits | Counting::kInShadow;
    if (node != nullptr && node->quota_mode) return quotas_can_refuse ? traits | Counting::kRefusesTogether : traits;
    return traits | Counting::kRefusesAlone;
  }

  const RlsRequest& request_;
  const RlsRoot& root_;
  Batch& batch_;
  const RlsRuleTree& tree_;
  bool has_replacing_rule_ = false;
  std::array<RlsMatch, kMaxRlsDescriptors> matches_;
};

}  // namespace

std::string_view describe(RlsFault fault) {
  constexpr std::string_view kCauses[] = {
      "",
      "the message is not a RateLimitRequest",
      "a request may have at most 128 descriptors",
      "a request may have at most 1024 entries in all its descriptors",
      "the request has no domain",
      "the request has no descriptors",
      "a descriptor's own limit needs a unit, from SECOND to YEAR",
  };
  return kCauses[static_cast<size_t>(fault)];
}

RlsFault add_rls_checks(const RlsRequest& request, Batch& batch, ReplySlot& reply) {
  if (const RlsFault fault = fault_in(request); fault != RlsFault::none) return fault;
  std::array<PlannedDescriptor, kMaxRlsDescriptors> storage;
  const std::span<PlannedDescriptor> planned = std::span(storage).first(request.descriptors().size());
  reply.first_check = batch.checks().size();
  if (const RlsRoot* const root = batch.rules->rls->find(request.domain)) {
    Planner(request, *root, batch).plan(planned);
  } else {
    std::ranges::fill(planned, PlannedDescriptor{nullptr, Source::no_rule});
  }
  reply.check_count = batch.checks().size() - reply.first_check;
  reply.text = batch.keep({reinterpret_cast<const char*>(planned.data()), planned.size_bytes()});
  batch.unmatched_count += std::ranges::all_of(planned, [](auto& each) { return each.source == Source::no_rule; });
  if (batch.rls_hits != nullptr) ++batch.rls_hits->call_count;
  return RlsFault::none;
}

void count_rls_error(Batch& batch) {
  ++batch.malformed_count;
  if (batch.rls_hits == nullptr) return;
  ++batch.rls_hits->call_count;
  ++batch.rls_hits->error_count;
}

}  // namespace sluice
