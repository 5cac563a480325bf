// The commands that are checks: ADMIT and its kin, those on holds, CL.THROTTLE, and DEL of its keys.
#include <algorithm>

#include "io/base/append.h"
#include "io/base/hold_id_text.h"
#include "io/protocol/no_leader.h"
#include "io/protocol/redis/commands.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

void write_no_leader(Buffer& out) { append(out, "-ERR unavailable: ", kNoLeader, "\r\n"); }

void write_fault(const Answer& answer, Buffer& out) {
  if (answer.fault == Fault::no_answer) return write_no_leader(out);
  append(out, "-ERR ", describe(answer.fault), "\r\n");
}

// -1 if no wait is known to help.
int64_t wait_ms_of(Verdict verdict, uint64_t retry_after_ms) {
  return verdict == Verdict::admitted || verdict == Verdict::throttled ? static_cast<int64_t>(retry_after_ms) : -1;
}

void write_verdict(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const Answer& answer = batch.answers()[reply.first_check];
  const int64_t resource = answer.resource.remaining;
  const int64_t subscription = answer.subscription.remaining;
  if (answer.admitted()) [[likely]] {
    return append(out, "*4\r\n+admitted\r\n:0\r\n:", resource, "\r\n:", subscription, "\r\n");
  }
  if (answer.verdict == Verdict::error) return write_fault(answer, out);
  const int64_t wait_ms = wait_ms_of(answer.verdict, answer.retry_after_ms);
  append(out, "*4\r\n+", name_of(answer.verdict), "\r\n:", wait_ms, "\r\n:", resource, "\r\n:", subscription, "\r\n");
}

// Begins an array of `count` items with its first two.
void start_with_verdict(size_t count, Verdict verdict, uint64_t retry_after_ms, Buffer& out) {
  append(out, "*", count, "\r\n+", name_of(verdict), "\r\n:", wait_ms_of(verdict, retry_after_ms), "\r\n");
}

// The slot's tag says whether the client speaks RESP3, which spells null in its own way.
void write_hold_id(const Hold& hold, const ReplySlot& reply, Buffer& out) {
  if (hold.id == 0) return out.append(reply.tag != 0 ? "_\r\n" : "$-1\r\n");
  append(out, "$", kHoldIdDigits, "\r\n", HoldIdText(hold.id).view(), "\r\n");
}

void write_group(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const std::span<const Answer> answers = batch.answers().subspan(reply.first_check, reply.check_count);
  const GroupAnswer group = group_answer(answers);
  if (group.verdict == Verdict::error) {
    const Fault fault = answers[group.deciding_check].fault;
    if (fault == Fault::no_answer) return write_no_leader(out);
    return append(out, "-ERR check ", group.deciding_check + 1, ": ", describe(fault), "\r\n");
  }
  start_with_verdict(2 + answers.size(), group.verdict, group.retry_after_ms, out);
  for (const Answer& answer : answers) {
    start_with_verdict(5, answer.verdict, answer.retry_after_ms, out);
    append(out, ":", answer.resource.remaining, "\r\n:", answer.subscription.remaining, "\r\n");
    write_hold_id(answer.hold, reply, out);
  }
}

void write_acquired(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const Answer& answer = batch.answers()[reply.first_check];
  if (answer.verdict == Verdict::error) return write_fault(answer, out);
  start_with_verdict(3, answer.verdict, answer.retry_after_ms, out);
  write_hold_id(answer.hold, reply, out);
}

void write_was_held(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  if (lacks_leader(reply, batch)) return write_no_leader(out);
  out.append(batch.answers()[reply.first_check].admitted() ? ":1\r\n" : ":0\r\n");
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
  if (lacks_leader(reply, batch)) return write_no_leader(out);
  const std::span<const Answer> answers = batch.answers().subspan(reply.first_check, reply.check_count);
  const auto was_owed = [](const Answer& answer) { return answer.subscription.refill_in_ms > 0; };
  append(out, ":", std::count_if(answers.begin(), answers.end(), was_owed), "\r\n");
}

// A policy or region that equals the previous check's reuses that check's view. This saves the copy, and the engine,
// seeing the same pointer, does not look the name up again.
std::string_view keep_unless_repeated(std::string_view name, std::string_view previous, Batch& batch) {
  return name == previous ? previous : batch.keep(name);
}

// `names` is three neighbouring words of a command: a policy, a subscription and a resource.
[[gnu::always_inline]] inline Check& add_named_check(const std::string_view* names, std::string_view region,
                                                     Batch& batch) {
  const std::string_view subscription = names[1];
  const std::string_view resource = names[2];
  // The two words lie in order in the same memory, so one copy keeps both, along with the few bytes between them.
  const std::string_view both = batch.keep({subscription.data(), resource.data() + resource.size()});
  const size_t index = batch.checks().size();
  Check& check = batch.add_check();
  const Check& previous = index > 0 ? batch.checks()[index - 1] : check;
  check.policy = keep_unless_repeated(names[0], previous.policy, batch);
  check.subscription = {both.data(), subscription.size()};
  check.resource = {both.data() + both.size() - resource.size(), resource.size()};
  if (!region.empty()) check.region = keep_unless_repeated(region, previous.region, batch);
  return check;
}

uint32_t next_check_index(const Batch& batch) { return static_cast<uint32_t>(batch.checks().size()); }

inline void add_check(const RedisCommand& command, Operation operation, Batch& batch) {
  uint64_t cost = 1;
  if (command.count > 4 && !read_integer(command.words[4], cost)) {
    return add_redis_error("-ERR the cost is not a whole number, 0 or more\r\n", batch);
  }
  const uint32_t index = next_check_index(batch);
  Check& check = add_named_check(&command.words[1], command.count > 5 ? command.words[5] : "", batch);
  check.cost = cost;
  check.operation = operation;
  batch.add(ReplySlot{.write = write_verdict, .first_check = index, .check_count = 1});
}

void write_bad_cost(const ReplySlot& reply, const Batch&, Buffer& out) {
  append(out, "-ERR check ", reply.tag, ": the cost is not a whole number, 0 or more\r\n");
}

void add_hold_check(const RedisCommand& command, Operation operation, Batch& batch) {
  uint64_t id = 0;
  if (!read_hold_id(command.words[1], id)) {
    return add_redis_error("-ERR a hold's id is the 16 hex digits that ACQUIRE or ADMITALL gave\r\n", batch);
  }
  const uint32_t index = batch.add(Check{.operation = operation, .hold_id = id});
  batch.add(ReplySlot{.write = write_was_held, .first_check = index, .check_count = 1});
}

}  // namespace

void redis_admit(const RedisCommand& command, RedisSession&, Batch& batch) {
  add_check(command, Operation::charge, batch);
}

void redis_refund(const RedisCommand& command, RedisSession&, Batch& batch) {
  add_check(command, Operation::refund, batch);
}

void redis_settle(const RedisCommand& command, RedisSession&, Batch& batch) {
  add_check(command, Operation::settle, batch);
}

void redis_admit_all(const RedisCommand& command, RedisSession& session, Batch& batch) {
  const uint32_t first = next_check_index(batch);
  const auto count = static_cast<uint8_t>((command.count - 1) / kRedisWordsPerCheck);
  for (uint8_t at = 0; at < count; ++at) {
    const std::string_view* const words = &command.words[1 + at * kRedisWordsPerCheck];
    Check& check = add_named_check(words, {}, batch);
    if (at == 0) check.group_size = count;
    if (!read_integer(words[3], check.cost)) {
      batch.drop_checks_from(first);
      ++batch.malformed_count;
      return batch.add(ReplySlot{.write = write_bad_cost, .tag = at + 1U});
    }
  }
  batch.add(ReplySlot{.write = write_group, .tag = session.is_resp3, .first_check = first, .check_count = count});
}

void redis_acquire(const RedisCommand& command, RedisSession& session, Batch& batch) {
  const uint32_t index = next_check_index(batch);
  add_named_check(&command.words[1], {}, batch).operation = Operation::acquire;
  batch.add(ReplySlot{.write = write_acquired, .tag = session.is_resp3, .first_check = index, .check_count = 1});
}

void redis_release(const RedisCommand& command, RedisSession&, Batch& batch) {
  add_hold_check(command, Operation::release, batch);
}

void redis_renew(const RedisCommand& command, RedisSession&, Batch& batch) {
  add_hold_check(command, Operation::renew, batch);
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
  ReplySlot reply{.write = write_deleted_count, .first_check = next_check_index(batch)};
  for (const std::string_view key : std::span(command.words).subspan(1, command.count - 1)) {
    if (key.size() > kMaxNameBytes) continue;  // no such key can exist
    batch.add(Check{.subscription = batch.keep(key), .operation = Operation::throttle_reset});
    ++reply.check_count;
  }
  batch.add(reply);
}

}  // namespace sluice
