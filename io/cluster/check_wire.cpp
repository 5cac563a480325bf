#include "io/cluster/check_wire.h"

#include "io/protocol/batch.h"

namespace sluice::cluster {
namespace {

// The first byte of a check says which of these follow it. The resource always does.
constexpr uint8_t kHasPolicy = 1;
constexpr uint8_t kHasRegion = 2;
constexpr uint8_t kHasSubscription = 4;
constexpr uint8_t kHasCost = 8;
constexpr uint8_t kHasKind = 16;
constexpr uint8_t kHasRate = 32;

struct [[gnu::packed]] CheckKind {
  Operation operation;
  uint8_t reserve_percent;
  uint8_t group_size;
};

struct [[gnu::packed]] CheckRate {
  uint64_t burst;
  uint64_t interval_ns;
  uint64_t hold_id;
  uint16_t tag;
  uint8_t traits;
};

constexpr size_t kMaxFixedCheckBytes =
    1 + 4 * sizeof(uint16_t) + sizeof(uint64_t) + sizeof(CheckKind) + sizeof(CheckRate);

struct [[gnu::packed]] AnswerHead {
  Verdict verdict;
  Fault fault;
  uint8_t levels;  // refused_by, and two bits higher longest_wait
  uint8_t is_long;
};

// Most answers have no hold, and numbers that fit in 32 bits.
template <class Count, class Ms>
struct [[gnu::packed]] AnswerNumbers {
  Count resource_remaining;
  Count subscription_remaining;
  Ms resource_refill_ms;
  Ms subscription_refill_ms;
  Ms retry_after_ms;

  static AnswerNumbers of(const Answer& answer) {
    return {static_cast<Count>(answer.resource.remaining), static_cast<Count>(answer.subscription.remaining),
            static_cast<Ms>(answer.resource.refill_in_ms), static_cast<Ms>(answer.subscription.refill_in_ms),
            static_cast<Ms>(answer.retry_after_ms)};
  }
  void copy_to(Answer& answer) const {
    answer.resource = {resource_remaining, resource_refill_ms};
    answer.subscription = {subscription_remaining, subscription_refill_ms};
    answer.retry_after_ms = retry_after_ms;
  }
};
using ShortNumbers = AnswerNumbers<int32_t, uint32_t>;
using LongNumbers = AnswerNumbers<int64_t, uint64_t>;

// It reads no bytes, so equal names at different addresses count as different, and are merely sent again.
bool is_surely_equal(std::string_view left, std::string_view right) {
  return left.size() == right.size() && (left.data() == right.data() || left.empty());
}

// A name that is too long stays too long.
std::string_view bounded(std::string_view name) { return name.substr(0, kMaxNameBytes + 1); }

}  // namespace

void put_checks(Buffer& out, std::span<const Check> checks, const PolicyTable& policies) {
  wire::put(out.extend(sizeof(uint16_t)), static_cast<uint16_t>(checks.size()));
  const Check first{};
  const Check* last = &first;
  for (const Check& check : checks) {
    char* const start = out.extend(kMaxFixedCheckBytes + 4 * (kMaxNameBytes + 1));
    char* at = start + 1;
    uint8_t fields = 0;
    const auto has = [&](uint8_t field, bool is_needed) {
      fields |= is_needed ? field : 0;
      return is_needed;
    };
    if (has(kHasPolicy, !is_surely_equal(check.policy, last->policy) && check.policy != last->policy)) {
      at = wire::put_text(at, policies.find(check.policy) != nullptr ? check.policy : "");
    }
    if (has(kHasRegion, !is_surely_equal(check.region, last->region))) at = wire::put_text(at, bounded(check.region));
    if (has(kHasSubscription, !is_surely_equal(check.subscription, last->subscription))) {
      at = wire::put_text(at, bounded(check.subscription));
    }
    at = wire::put_text(at, bounded(check.resource));
    if (has(kHasCost, check.cost != 1)) at = wire::put(at, check.cost);
    if (has(kHasKind, check.operation != Operation::charge || check.reserve_percent != 0 || check.group_size != 0)) {
      at = wire::put(at, CheckKind{check.operation, check.reserve_percent, check.group_size});
    }
    if (has(kHasRate, check.operation > Operation::refund)) {
      at = wire::put(at, CheckRate{check.rate.burst, check.rate.interval_ns, check.hold_id, check.counting.tag,
                                   check.counting.traits});
    }
    wire::put(start, fields);
    out.end_at(at);
    last = &check;
  }
}

void get_checks(wire::Reader& reader, std::vector<Check>& checks) {
  const size_t count = reader.get<uint16_t>();
  reader.require(count > 0 && count <= Batch::kMaxChecks);
  checks.resize(reader.failed() ? 0 : count);
  std::string_view policy;
  std::string_view region;
  std::string_view subscription;
  for (Check& check : checks) {
    const auto fields = reader.get<uint8_t>();
    if ((fields & kHasPolicy) != 0) policy = reader.text();
    if ((fields & kHasRegion) != 0) region = reader.text();
    if ((fields & kHasSubscription) != 0) subscription = reader.text();
    check = {.policy = policy, .subscription = subscription, .resource = reader.text(), .region = region};
    if ((fields & kHasCost) != 0) check.cost = reader.get<uint64_t>();
    if ((fields & kHasKind) != 0) {
      const auto kind = reader.get<CheckKind>();
      reader.require(kind.operation <= Operation::uncount);
      check.operation = kind.operation;
      check.reserve_percent = kind.reserve_percent;
      check.group_size = kind.group_size;
    }
    if ((fields & kHasRate) != 0) {
      const auto rate = reader.get<CheckRate>();
      check.rate = {rate.burst, rate.interval_ns};
      check.hold_id = rate.hold_id;
      check.counting = {rate.tag, rate.traits};
    }
  }
}

void put_answers(Buffer& out, std::span<const Answer> answers) {
  char* at = out.extend(answers.size() * (sizeof(AnswerHead) + sizeof(LongNumbers) + sizeof(Hold)));
  for (const Answer& answer : answers) {
    const uint64_t all_bits = static_cast<uint64_t>(answer.resource.remaining + 1) |
                              static_cast<uint64_t>(answer.subscription.remaining + 1) | answer.resource.refill_in_ms |
                              answer.subscription.refill_in_ms | answer.retry_after_ms;
    const bool is_long = all_bits > INT32_MAX || answer.hold.id != 0;
    at = wire::put(at, AnswerHead{answer.verdict, answer.fault,
                                  static_cast<uint8_t>(answer.refused_by | answer.longest_wait << 2), is_long});
    at = is_long ? wire::put(wire::put(at, LongNumbers::of(answer)), answer.hold)
                 : wire::put(at, ShortNumbers::of(answer));
  }
  out.end_at(at);
}

void get_answers(wire::Reader& reader, std::span<Answer> answers) {
  for (Answer& answer : answers) {
    const auto head = reader.get<AnswerHead>();
    reader.require(head.verdict <= Verdict::blocked && head.fault <= Fault::not_held);
    answer = {head.verdict, head.fault, static_cast<uint8_t>(head.levels & 3),
              static_cast<uint8_t>(head.levels >> 2 & 3)};
    if (head.is_long != 0) {
      reader.get<LongNumbers>().copy_to(answer);
      answer.hold = reader.get<Hold>();
    } else {
      reader.get<ShortNumbers>().copy_to(answer);
    }
  }
}

}  // namespace sluice::cluster
