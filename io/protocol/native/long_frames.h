// The long frames of docs/protocol.md, which carry what the short ones of wire.h have no room for: groups, settlements,
// holds, reserves, the verdict `blocked`, and counts beyond 32 bits. The same conventions apply.
#pragma once

#include "io/protocol/native/wire.h"

namespace sluice::wire {

// A long answer is twice the size of a short one, so half as many fit the largest datagram that a server sends.
inline constexpr size_t kMaxLongChecks = kMaxChecks / 2;

// A check's operation is sent as its place in this list.
inline constexpr std::array kOperations = {Operation::charge,  Operation::refund,  Operation::settle,
                                           Operation::acquire, Operation::release, Operation::renew};

// Whether the check consists of a hold's id, and has no names.
constexpr bool is_on_hold(const Check& check) {
  return check.operation == Operation::release || check.operation == Operation::renew;
}

// Type::long_checks. Each is an operation, a group size and the secret levels, and then a hold's id or a short check.
// A reserve follows that, if the check's flags say so.

constexpr size_t long_check_bytes(const Check& check, bool with_policy) {
  if (is_on_hold(check)) return 3 * sizeof(uint8_t) + sizeof check.hold_id;
  return (check.reserve_percent == 0 ? 3 : 4) * sizeof(uint8_t) + check_bytes(check, with_policy);
}

// `with_policy` may be false if the frame's previous check has the same policy. The check must not be a throttle.
inline char* put_long_check(char* at, Check check, bool with_policy) {
  at = put<uint8_t>(at, std::find(kOperations.begin(), kOperations.end(), check.operation) - kOperations.begin());
  at = put(put(at, check.group_size), check.secret_levels);
  if (is_on_hold(check)) return put(at, check.hold_id);
  check.operation = Operation::charge;  // so that the flag for a refund stays clear
  char* const end = put_check(at, check, with_policy);
  if (check.reserve_percent != 0) *at |= kHasReserve;
  return put_reserve(end, check.reserve_percent);
}

// Like read_checks(). No group that it passes reaches beyond the frame, where it would take in another client's checks.
template <class Next>
[[nodiscard]] std::string_view read_long_checks(std::string_view body, size_t count, Next next) {
  if (count > kMaxLongChecks) return "a long frame holds at most 512 checks";
  Reader reader(body);
  std::optional<std::string_view> policy;
  size_t group_end = 0;
  for (size_t index = 0; index < count && !reader.failed(); ++index) {
    const auto code = reader.get<uint8_t>();
    if (code >= kOperations.size()) return "a check has an unknown operation";
    Check& check = next();
    check.operation = kOperations[code];
    check.group_size = reader.get<uint8_t>();
    check.secret_levels = reader.get<uint8_t>();
    if (check.secret_levels > (kResourceLevel | kSubscriptionLevel)) return "a check has unknown flags";
    if (check.group_size > 0) {
      if (index < group_end || check.group_size > kMaxGroupSize) return describe(Fault::bad_group);
      if (check.group_size > count - index) return "a group has more checks than are left in the frame";
      group_end = index + check.group_size;
    }
    if (is_on_hold(check)) {
      if (index < group_end) return describe(Fault::bad_group);
      check.hold_id = reader.get<uint64_t>();
    } else {
      const auto flags = reader.get<uint8_t>();
      if ((flags & ~(kHasPolicy | kHasRegion | kHasCost | kHasReserve)) != 0) return "a check has unknown flags";
      if ((flags & kHasPolicy) != 0) policy = reader.text();
      if (!policy && !reader.failed()) return "the first check has no policy";
      check.policy = policy.value_or("");
      read_names_and_cost(reader, flags, check);
      if ((flags & kHasReserve) != 0) check.reserve_percent = reader.get<uint8_t>();
      if (check.reserve_percent > kMaxReservePercent) return kReserveTooLarge;
    }
  }
  return reader.finished() ? std::string_view{} : "the checks do not match the frame's count and length";
}

// Type::long_answers. The body is `count` of these.

struct [[gnu::packed]] PackedLongAnswer {
  Verdict verdict;
  uint8_t refused_by;
  Fault fault;
  uint8_t zero;
  uint32_t hold_ends_in_ms;
  int64_t resource_remaining;
  int64_t subscription_remaining;
  uint64_t retry_after_ms;
  uint64_t hold_id;
};
inline constexpr size_t kLongAnswerBytes = 40;
static_assert(sizeof(PackedLongAnswer) == kLongAnswerBytes);

inline char* put_long_answer(char* at, const Answer& answer) {
  return put(at, PackedLongAnswer{answer.verdict, answer.refused_by, answer.fault, 0,
                                  static_cast<uint32_t>(answer.hold.ends_in_ms), answer.resource.remaining,
                                  answer.subscription.remaining, answer.retry_after_ms, answer.hold.id});
}

inline Answer read_long_answer(Reader& reader) {
  const auto packed = reader.get<PackedLongAnswer>();
  reader.require(packed.verdict <= Verdict::blocked && packed.fault <= Fault::not_held);
  return {.verdict = packed.verdict,
          .fault = packed.fault,
          .refused_by = packed.refused_by,
          .retry_after_ms = packed.retry_after_ms,
          .resource = {packed.resource_remaining},
          .subscription = {packed.subscription_remaining},
          .hold = {packed.hold_id, packed.hold_ends_in_ms}};
}

// Like read_answers().
template <class Take>
[[nodiscard]] bool read_long_answers(std::string_view body, size_t count, Take take) {
  Reader reader(body);
  for (size_t index = 0; index < count; ++index) take(index, read_long_answer(reader));
  return reader.finished();
}

// Type::long_route. The body is this, and then the body of a Type::route.

struct RouteOrigin {
  std::string_view client = {};  // the address that the HTTP request came from; empty for the sender of the frame
  std::string_view host = {};    // empty for the one in the URL or the Host header
};

constexpr size_t origin_bytes(const RouteOrigin& origin) { return text_bytes(origin.client) + text_bytes(origin.host); }

inline char* put_origin(char* at, const RouteOrigin& origin) {
  return put_text(put_text(at, origin.client), origin.host);
}

// Takes the origin off the front of `body`. If it is cut short, nothing is left, which read_route() then refuses.
inline RouteOrigin take_origin(std::string_view& body) {
  Reader reader(body);
  const RouteOrigin origin{reader.text(), reader.text()};
  body.remove_prefix(reader.failed() ? body.size() : origin_bytes(origin));
  return origin;
}

// Type::long_routed. The body is the route that matched, and then `count` checks, one for each limit that applied.

struct RoutedCheckBody {
  Answer answer = {};
  bool overridden = false;
  bool shadow = false;
  std::string_view policy = {};
  std::string_view subscription = {};
  std::string_view resource = {};
};

struct LongRoutedBody {
  Verdict verdict = Verdict::admitted;  // of the whole request
  bool matched = false;
  uint8_t leading_check = 0;  // the one that a short reply would describe
  std::string_view route = {};
  std::array<RoutedCheckBody, kMaxGroupSize> room = {};
  size_t count = 0;

  [[nodiscard]] std::span<const RoutedCheckBody> checks() const { return {room.data(), count}; }
};

constexpr size_t long_routed_bytes(size_t route_bytes, size_t check_count, size_t name_bytes) {
  return 3 * sizeof(uint8_t) + sizeof(uint16_t) + route_bytes +
         check_count * (kLongAnswerBytes + sizeof(uint8_t) + 3 * sizeof(uint16_t)) + name_bytes;
}

inline size_t long_routed_bytes(const LongRoutedBody& routed) {
  size_t name_bytes = 0;
  for (const RoutedCheckBody& check : routed.checks()) {
    name_bytes += check.policy.size() + check.subscription.size() + check.resource.size();
  }
  return long_routed_bytes(routed.route.size(), routed.count, name_bytes);
}

inline char* put_long_routed(char* at, const LongRoutedBody& routed) {
  at = put<uint8_t>(put(at, routed.verdict), routed.matched ? kMatched : 0);
  at = put_text(put(at, routed.leading_check), routed.route);
  for (const RoutedCheckBody& check : routed.checks()) {
    at = put_long_answer(at, check.answer);
    at = put<uint8_t>(at, (check.overridden ? kOverridden : 0) | (check.shadow ? kShadowed : 0));
    at = put_text(put_text(put_text(at, check.policy), check.subscription), check.resource);
  }
  return at;
}

// Returns nothing if the body is malformed.
inline std::optional<LongRoutedBody> read_long_routed(std::string_view body, size_t count) {
  if (count > kMaxGroupSize) return std::nullopt;
  Reader reader(body);
  LongRoutedBody routed{.verdict = reader.get<Verdict>(),
                        .matched = (reader.get<uint8_t>() & kMatched) != 0,
                        .leading_check = reader.get<uint8_t>(),
                        .route = reader.text(),
                        .count = count};
  reader.require(routed.verdict <= Verdict::blocked && routed.leading_check < std::max<size_t>(count, 1));
  for (RoutedCheckBody& check : std::span(routed.room).first(count)) {
    const Answer answer = read_long_answer(reader);
    const auto flags = reader.get<uint8_t>();
    check = {answer, (flags & kOverridden) != 0, (flags & kShadowed) != 0, reader.text(), reader.text(), reader.text()};
  }
  return reader.finished() ? std::optional(routed) : std::nullopt;
}

}  // namespace sluice::wire
