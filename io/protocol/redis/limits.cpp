// ADMIT, REFUND, CL.THROTTLE, and DEL of its keys.
#include <algorithm>

#include "io/base/append.h"
#include "io/protocol/redis/commands.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

void write_fault(const Answer& answer, Buffer& out) { append(out, "-ERR ", describe(answer.fault), "\r\n"); }

void write_verdict(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const Answer& answer = batch.answers()[reply.first_check];
  const int64_t resource = answer.resource.remaining;
  const int64_t subscription = answer.subscription.remaining;
  if (answer.admitted()) [[likely]] {
    return append(out, "*4\r\n+admitted\r\n:0\r\n:", resource, "\r\n:", subscription, "\r\n");
  }
  if (answer.verdict == Verdict::error) return write_fault(answer, out);
  const int64_t wait_ms = answer.verdict == Verdict::throttled ? static_cast<int64_t>(answer.retry_after_ms) : -1;
  append(out, "*4\r\n+", name_of(answer.verdict), "\r\n:", wait_ms, "\r\n:", resource, "\r\n:", subscription, "\r\n");
}

void write_throttle(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const Answer& answer = batch.answers()[reply.first_check];
  if (answer.verdict == Verdict::error) return write_fault(answer, out);
  if (answer.verdict == Verdict::overloaded) {
    return out.append("-ERR overloaded: there is no room for a new key; nothing was charged\r\n");
  }
  const int64_t wait_s =
      answer.verdict == Verdict::throttled ? static_cast<int64_t>(whole_seconds(answer.retry_after_ms)) : -1;
  append(out, "*5\r\n:", answer.admitted() ? 0 : 1, "\r\n:", batch.checks()[reply.first_check].rate.burst,
         "\r\n:", answer.subscription.remaining, "\r\n:", wait_s,
         "\r\n:", whole_seconds(answer.subscription.refill_in_ms), "\r\n");
}

// Redis counts the keys that existed, and redis-cell's key expires once it is full.
void write_deleted_count(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const std::span<const Answer> answers = batch.answers().subspan(reply.first_check, reply.check_count);
  const auto was_owed = [](const Answer& answer) { return answer.subscription.refill_in_ms > 0; };
  append(out, ":", std::count_if(answers.begin(), answers.end(), was_owed), "\r\n");
}

// A policy or region that equals the previous check's reuses that check's view. This saves the copy, and the engine,
// seeing the same pointer, does not look the name up again.
std::string_view keep_unless_repeated(std::string_view name, std::string_view previous, Batch& batch) {
  return name == previous ? previous : batch.keep(name);
}

inline void add_check(const RedisCommand& command, Operation operation, Batch& batch) {
  uint64_t cost = 1;
  if (command.count > 4 && !read_integer(command.words[4], cost)) {
    return add_redis_error("-ERR the cost is not a whole number, 0 or more\r\n", batch);
  }
  const std::string_view subscription = command.words[2];
  const std::string_view resource = command.words[3];
  // The two words lie in order in the same memory, so one copy keeps both, along with the few bytes between them.
  const std::string_view both = batch.keep({subscription.data(), resource.data() + resource.size()});
  const auto index = static_cast<uint32_t>(batch.checks().size());
  Check& check = batch.add_check();
  const Check& previous = index > 0 ? batch.checks()[index - 1] : check;
  check.policy = keep_unless_repeated(command.words[1], previous.policy, batch);
  check.subscription = {both.data(), subscription.size()};
  check.resource = {both.data() + both.size() - resource.size(), resource.size()};
  if (command.count > 5) check.region = keep_unless_repeated(command.words[5], previous.region, batch);
  check.cost = cost;
  check.operation = operation;
  batch.add(ReplySlot{.write = write_verdict, .first_check = index, .check_count = 1});
}

}  // namespace

void redis_admit(const RedisCommand& command, RedisSession&, Batch& batch) {
  add_check(command, Operation::charge, batch);
}

void redis_refund(const RedisCommand& command, RedisSession&, Batch& batch) {
  add_check(command, Operation::refund, batch);
}

void redis_throttle(const RedisCommand& command, RedisSession&, Batch& batch) {
  uint64_t max_burst = 0;
  uint64_t count = 0;
  uint64_t period_s = 0;
  uint64_t quantity = 1;
  const bool is_refund = command.count > 5 && command.words[5].starts_with('-');
  if (!read_integer(command.words[2], max_burst) ||
      (command.count > 5 && !read_integer(command.words[5].substr(is_refund ? 1 : 0), quantity))) {
    return add_redis_error("-ERR max_burst and quantity must be whole numbers, and max_burst 0 or more\r\n", batch);
  }
  if (!read_integer(command.words[3], count) || !read_integer(command.words[4], period_s) || count == 0 ||
      period_s == 0) {
    return add_redis_error("-ERR count and period must be whole numbers, 1 or more\r\n", batch);
  }
  // The burst and the interval are capped just above the longest span that the engine allows. They then cannot
  // overflow, and the engine still refuses them with its own message.
  const __uint128_t interval_ns = (__uint128_t{period_s} * 1'000'000'000 + count - 1) / count;
  const Rate rate{.burst = std::min(max_burst, kMaxThrottleSpanNs) + 1,
                  .interval_ns = static_cast<uint64_t>(std::min<__uint128_t>(interval_ns, kMaxThrottleSpanNs + 1))};
  const uint32_t index = batch.add(Check{.subscription = batch.keep(command.words[1]),
                                         .cost = quantity,
                                         .operation = is_refund ? Operation::throttle_refund : Operation::throttle,
                                         .rate = rate});
  batch.add(ReplySlot{.write = write_throttle, .first_check = index, .check_count = 1});
}

void redis_delete(const RedisCommand& command, RedisSession&, Batch& batch) {
  ReplySlot reply{.write = write_deleted_count, .first_check = static_cast<uint32_t>(batch.checks().size())};
  for (const std::string_view key : std::span(command.words).subspan(1, command.count - 1)) {
    if (key.size() > kMaxNameBytes) continue;  // no such key can exist
    batch.add(Check{.subscription = batch.keep(key), .operation = Operation::throttle_reset});
    ++reply.check_count;
  }
  batch.add(reply);
}

}  // namespace sluice
