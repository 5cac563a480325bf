// The header and the short frames of docs/protocol.md. Each frame's encoder stands beside its decoder, and the server,
// the client and the load generator all use them, so only this file, long_frames.h, rls_frames.h and fields.h know the
// order of the fields.
//
// A put_ function must be given enough room, and returns the end of what it wrote. A read_ function takes untrusted
// bytes, and returns views into them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>

#include "io/protocol/native/fields.h"

namespace sluice::wire {

inline constexpr uint16_t kMagic = 'S' | 'L' << 8;
inline constexpr uint8_t kVersion = 1;

inline constexpr size_t kHeaderBytes = 20;
inline constexpr size_t kMaxChecks = 1024;
inline constexpr size_t kMaxFrameBytes = 65'536;
inline constexpr size_t kMaxDatagramBytes = 16'000;
inline constexpr size_t kUnfragmentedBytes = 1'400;

enum class Type : uint8_t {
  checks = 1,
  route = 2,
  long_checks = 3,
  long_route = 4,
  rls_call = 5,
  answers = 129,
  routed = 130,
  long_answers = 131,
  long_routed = 132,
  rls_explained = 133,
  error = 255,
};
constexpr bool is_reply(Type type) { return static_cast<uint8_t>(type) >= 128; }

enum class Error : uint16_t { not_a_frame = 1, version, length, malformed, unroutable, turned_away, no_rls, no_leader };

// Flags of a check, and of a request to route.
inline constexpr uint8_t kHasPolicy = 1;
inline constexpr uint8_t kHasRegion = 2;
inline constexpr uint8_t kHasCost = 4;
inline constexpr uint8_t kIsRefund = 8;
inline constexpr uint8_t kHasReserve = 16;  // never on a short check

inline constexpr uint8_t kMaxReservePercent = 100;
inline constexpr std::string_view kReserveTooLarge = "a reserve is at most 100 percent";

inline char* put_reserve(char* at, uint8_t percent) {
  return percent == 0 ? at : put(at, std::min(percent, kMaxReservePercent));
}

// Flags of a routed answer.
inline constexpr uint8_t kMatched = 1;
inline constexpr uint8_t kOverridden = 2;
inline constexpr uint8_t kShadowed = 4;

//  0      2        3     4       8   16     18    20
//  | "SL" | version | type | length | id | count | zero |
struct [[gnu::packed]] Header {
  uint16_t magic = kMagic;
  uint8_t version = kVersion;
  Type type = Type::checks;
  uint32_t length = 0;
  uint64_t id = 0;
  uint16_t count = 0;
  uint16_t zero = 0;
};
static_assert(sizeof(Header) == kHeaderBytes);

struct Frame {
  Header header;
  std::string_view body;
};

inline char* put_header(char* at, Type type, uint64_t id, size_t count, size_t body_bytes) {
  return put(at, Header{.type = type,
                        .length = static_cast<uint32_t>(kHeaderBytes + body_bytes),
                        .id = id,
                        .count = static_cast<uint16_t>(count)});
}

// Changes the id of a frame that is already encoded.
inline void set_id(char* frame, uint64_t id) { put(frame + offsetof(Header, id), id); }

// `bytes` holds at least kHeaderBytes. Nothing is validated, and the body is whatever follows the header.
inline Header read_header(std::string_view bytes) { return Reader(bytes).get<Header>(); }
inline Frame read_frame(std::string_view bytes) { return {read_header(bytes), bytes.substr(kHeaderBytes)}; }

// Type::checks. The body is `count` checks, one after another.

// `with_policy` may be false if the frame's previous check has the same policy.
constexpr size_t check_bytes(const Check& check, bool with_policy) {
  return 1 + (with_policy ? text_bytes(check.policy) : 0) + (check.region.empty() ? 0 : text_bytes(check.region)) +
         text_bytes(check.subscription) + text_bytes(check.resource) + (check.cost == 1 ? 0 : sizeof check.cost);
}

inline char* put_check(char* at, const Check& check, bool with_policy) {
  at = put<uint8_t>(at, (with_policy ? kHasPolicy : 0) | (check.region.empty() ? 0 : kHasRegion) |
                            (check.cost == 1 ? 0 : kHasCost) | (check.operation == Operation::refund ? kIsRefund : 0));
  if (with_policy) at = put_text(at, check.policy);
  if (!check.region.empty()) at = put_text(at, check.region);
  at = put_text(put_text(at, check.subscription), check.resource);
  return check.cost == 1 ? at : put(at, check.cost);
}

// Reads the fields of a check that follow its policy.
inline void read_names_and_cost(Reader& reader, uint8_t flags, Check& check) {
  if ((flags & kHasRegion) != 0) check.region = reader.text();
  check.subscription = reader.text();
  check.resource = reader.text();
  if ((flags & kHasCost) != 0) check.cost = reader.get<uint64_t>();
}

// Reads each check into the default Check that `next` returns a reference to, which is twice as fast as copying one.
// Returns why the body is malformed, or "" if it is sound. The caller must discard the checks of a malformed body.
template <class Next>
[[nodiscard]] std::string_view read_checks(std::string_view body, size_t count, Next next) {
  if (count > kMaxChecks) return "a frame holds at most 1,024 checks";
  Reader reader(body);
  std::string_view policy;
  uint8_t all_flags = 0;
  for (size_t index = 0; index < count; ++index) {
    const auto flags = reader.get<uint8_t>();
    all_flags |= flags;
    if ((flags & kHasPolicy) != 0) {
      policy = reader.text();
    } else if (index == 0 && !reader.failed()) {
      return "the first check has no policy";
    }
    Check& check = next();
    check.policy = policy;
    if ((flags & kIsRefund) != 0) check.operation = Operation::refund;
    read_names_and_cost(reader, flags, check);
  }
  if (!reader.finished()) return "the checks do not match the frame's count and length";
  return all_flags >= 2 * kIsRefund ? "a check has unknown flags" : std::string_view{};
}

// Type::answers. The body is `count` answers, one after another.

constexpr size_t answers_bytes(size_t count) { return count * kAnswerBytes; }

inline char* put_answers(char* at, std::span<const Answer> answers) {
  for (const Answer& answer : answers) at = put_answer(at, answer);
  return at;
}

// Calls `take` with each index and its answer. Returns whether the body was exactly `count` sound answers.
template <class Take>
[[nodiscard]] bool read_answers(std::string_view body, size_t count, Take take) {
  Reader reader(body);
  for (size_t index = 0; index < count; ++index) take(index, reader.answer());
  return reader.finished();
}

// Type::route. The body is one HTTP request, for which the server finds the check.

inline constexpr size_t kMaxRouteHeaders = UINT8_MAX;

// The client and the server each have their own type for an HTTP header. `Field` is either: a `name` and a `value`.
template <class Field>
struct RouteBody {
  std::string_view method = {};
  std::string_view url = {};
  std::span<const Field> headers = {};
  std::string_view region = {};
  std::optional<uint64_t> cost = {};  // if absent, the route's own cost applies
  bool refund = false;
  uint8_t reserve_percent = 0;
};

// An upper bound: it counts the region, the cost and the reserve even where they are left out.
template <class Field>
size_t max_route_bytes(const RouteBody<Field>& request) {
  size_t bytes = 3 * sizeof(uint8_t) + sizeof(uint64_t) + text_bytes(request.region) + text_bytes(request.method) +
                 text_bytes(request.url);
  for (const Field& header : request.headers) bytes += text_bytes(header.name) + text_bytes(header.value);
  return bytes;
}

template <class Field>
char* put_route(char* at, const RouteBody<Field>& request) {
  at = put<uint8_t>(at, (request.region.empty() ? 0 : kHasRegion) | (request.cost ? kHasCost : 0) |
                            (request.refund ? kIsRefund : 0) | (request.reserve_percent == 0 ? 0 : kHasReserve));
  if (!request.region.empty()) at = put_text(at, request.region);
  at = put_text(put_text(at, request.method), request.url);
  at = put<uint8_t>(at, request.headers.size());
  for (const Field& header : request.headers) at = put_text(put_text(at, header.name), header.value);
  return put_reserve(request.cost ? put(at, *request.cost) : at, request.reserve_percent);
}

// Fills `request`, whose headers are stored in `room`. Returns why the body is malformed, or "" if it is sound.
template <class Field>
[[nodiscard]] std::string_view read_route(std::string_view body, size_t count, std::span<Field, kMaxRouteHeaders> room,
                                          RouteBody<Field>& request) {
  Reader reader(body);
  const auto flags = reader.get<uint8_t>();
  request = {.refund = (flags & kIsRefund) != 0};
  if ((flags & kHasRegion) != 0) request.region = reader.text();
  request.method = reader.text();
  request.url = reader.text();
  const std::span<Field> headers = room.first(reader.get<uint8_t>());
  for (Field& header : headers) header = {reader.text(), reader.text()};
  request.headers = headers;
  if ((flags & kHasCost) != 0) request.cost = reader.get<uint64_t>();
  if ((flags & kHasReserve) != 0) request.reserve_percent = reader.get<uint8_t>();
  if (!reader.finished() || count != 1) return "the request does not match the frame's count and length";
  if ((flags & ~(kHasRegion | kHasCost | kIsRefund | kHasReserve)) != 0) return "the request has unknown flags";
  return request.reserve_percent > kMaxReservePercent ? kReserveTooLarge : std::string_view{};
}

// Type::routed. The body is the answer to a Type::route, with the route and the names that the server found.

struct RoutedBody {
  Answer answer = {};
  bool matched = false;
  bool overridden = false;
  bool shadow = false;
  std::string_view route = {};
  std::string_view policy = {};
  std::string_view subscription = {};
  std::string_view resource = {};
};

constexpr size_t routed_bytes(const RoutedBody& routed) {
  return kAnswerBytes + sizeof(uint8_t) + text_bytes(routed.route) + text_bytes(routed.policy) +
         text_bytes(routed.subscription) + text_bytes(routed.resource);
}

inline char* put_routed(char* at, const RoutedBody& routed) {
  at = put_answer(at, routed.answer);
  at = put<uint8_t>(
      at, (routed.matched ? kMatched : 0) | (routed.overridden ? kOverridden : 0) | (routed.shadow ? kShadowed : 0));
  at = put_text(put_text(at, routed.route), routed.policy);
  return put_text(put_text(at, routed.subscription), routed.resource);
}

// Returns nothing if the body is malformed.
inline std::optional<RoutedBody> read_routed(std::string_view body) {
  Reader reader(body);
  const Answer answer = reader.answer();
  const auto flags = reader.get<uint8_t>();
  const RoutedBody routed{.answer = answer,
                          .matched = (flags & kMatched) != 0,
                          .overridden = (flags & kOverridden) != 0,
                          .shadow = (flags & kShadowed) != 0,
                          .route = reader.text(),
                          .policy = reader.text(),
                          .subscription = reader.text(),
                          .resource = reader.text()};
  return reader.finished() ? std::optional(routed) : std::nullopt;
}

// Type::error. The body says why a whole frame was refused.

struct ErrorBody {
  Error code;
  std::string_view cause;
};

// With Error::malformed, this is how a server refuses a type of frame that is newer than itself.
inline constexpr std::string_view kUnknownType = "unknown frame type";

constexpr size_t error_bytes(const ErrorBody& error) { return sizeof error.code + text_bytes(error.cause); }

inline char* put_error(char* at, const ErrorBody& error) { return put_text(put(at, error.code), error.cause); }

// A body that is cut short gives an empty cause.
inline ErrorBody read_error(std::string_view body) {
  Reader reader(body);
  return {reader.get<Error>(), reader.text()};
}

}  // namespace sluice::wire
