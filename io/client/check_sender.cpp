#include "io/client/check_sender.h"

#include <algorithm>

#include "io/protocol/native/long_frames.h"

namespace sluice {
namespace {

constexpr Answer fault_answer(Fault fault) { return {.verdict = Verdict::error, .fault = fault}; }

bool has_long_name(const Check& check) {
  return !wire::is_on_hold(check) && std::max({check.policy.size(), check.region.size(), check.subscription.size(),
                                               check.resource.size()}) > kMaxNameBytes;
}

bool needs_long_frame(const Check& check) {
  return check.group_size > 0 || check.operation > Operation::refund || check.secret_levels != 0 ||
         check.reserve_percent != 0;
}

bool is_sound_group(std::span<const Check> group) {
  return group.front().group_size == group.size() && group.size() <= kMaxGroupSize &&
         std::none_of(group.begin(), group.end(), wire::is_on_hold) &&
         std::all_of(group.begin() + 1, group.end(), [](const Check& check) { return check.group_size == 0; });
}

bool has_cut_count(const Answer& answer) {
  return std::max(answer.resource.remaining, answer.subscription.remaining) == wire::kMaxShortRemaining;
}

// How large a frame and its reply may be, and so how many checks it may have.
struct FrameRoom {
  FrameRoom(bool is_datagram, size_t answer_bytes, size_t max_count)
      : body_bytes((is_datagram ? wire::kUnfragmentedBytes : wire::kMaxFrameBytes) - wire::kHeaderBytes),
        check_count(std::min(max_count, body_bytes / answer_bytes)) {}

  size_t body_bytes;
  size_t check_count;
};

}  // namespace

CheckSender::CheckSender(Servers& servers) : servers_(servers), queues_(servers.count()) {}

void CheckSender::decide(std::span<const Check> checks, std::span<Answer> answers) {
  checks_ = checks;
  answers_ = answers;
  for (size_t first = 0, count = 0; first < checks.size(); first += count) {
    count = span_of(first);
    if (!can_be_sent(first, count)) continue;
    if (servers_.count() > 1 && wire::is_on_hold(checks[first])) {
      send_unplaced();  // so that no earlier check is overtaken
      search_for_hold(first);
    } else {
      for (size_t index = first; index < first + count; ++index) unplaced_.push_back(index);
    }
  }
  send_unplaced();
}

size_t CheckSender::span_of(size_t index) const {
  return std::clamp<size_t>(checks_[index].group_size, 1, checks_.size() - index);
}

void CheckSender::answer_all(size_t first, size_t count, const Answer& answer) {
  std::ranges::fill(answers_.subspan(first, count), answer);
}

// If the checks cannot be sent, this answers them.
bool CheckSender::can_be_sent(size_t first, size_t count) {
  const std::span<const Check> group = checks_.subspan(first, count);
  if (group.front().group_size > 0 && !is_sound_group(group)) {
    answer_all(first, count, fault_answer(Fault::bad_group));
    return false;
  }
  if (std::ranges::any_of(group, has_long_name)) {
    // As from a server, the other checks of the group have no objection of their own.
    std::ranges::transform(group, &answers_[first], [](const Check& check) {
      return has_long_name(check) ? fault_answer(Fault::name_too_long) : Answer{};
    });
    return false;
  }
  for (const Check& other : group.subspan(1)) {
    if (!servers_.refuses_to_join(group.front().subscription, other.subscription)) continue;
    answer_all(first, count, fault_answer(Fault::none));
    return false;
  }
  return true;
}

// Checks that a failed server left unanswered are placed on another. A server that has failed is not chosen again in
// this call, so the loop ends.
void CheckSender::send_unplaced() {
  while (!unplaced_.empty()) {
    for (size_t at = 0; at < unplaced_.size(); at += span_of(unplaced_[at]))
      place(unplaced_[at], span_of(unplaced_[at]));
    unplaced_.clear();
    for (size_t server = 0; server < queues_.size(); ++server) {
      Indexes waiting = queues_[server].waiting;
      while (!waiting.empty() && !servers_.has_failed_in_call(server)) {
        waiting = waiting.subspan(send_some(server, waiting));
      }
      unplaced_.insert(unplaced_.end(), waiting.begin(), waiting.end());
      queues_[server].waiting.clear();
    }
  }
}

void CheckSender::place(size_t first, size_t count) {
  const std::optional<size_t> server = servers_.choose(checks_[first].subscription);
  if (!server) return answer_all(first, count, servers_.silence());
  for (size_t index = first; index < first + count; ++index) queues_[*server].waiting.push_back(index);
}

size_t CheckSender::send_some(size_t server, Indexes waiting) {
  const auto needs_long = [&](size_t index) { return needs_long_frame(checks_[index]); };
  if (!servers_.lacks_long_frames(server)) {
    const Indexes next = waiting.first(std::min(waiting.size(), wire::kMaxChecks));
    if (queues_[server].has_large_counts || std::ranges::any_of(next, needs_long)) return send_long(server, waiting);
  } else if (const size_t first = waiting.front(); needs_long(first)) {
    answer_all(
        first, span_of(first),
        servers_.refusal_by(
            server, "this server is too old for groups, settlements, holds, reserves and secret names; upgrade it"));
    return span_of(first);
  }
  return send_short(server, waiting);
}

size_t CheckSender::send_short(size_t server, Indexes waiting) {
  const FrameRoom room(servers_.uses_datagrams(server), wire::kAnswerBytes, wire::kMaxChecks);
  char* at = servers_.body();
  size_t count = 0;
  for (; count < std::min(waiting.size(), room.check_count); ++count) {
    const Check& check = checks_[waiting[count]];
    const bool with_policy = count == 0 || check.policy != checks_[waiting[count - 1]].policy;
    const bool fits = at - servers_.body() + wire::check_bytes(check, with_policy) <= room.body_bytes;
    if (count > 0 && (!fits || needs_long_frame(check))) break;
    at = wire::put_check(at, check, with_policy);
  }
  const auto store = [&](size_t place, Answer answer) {
    expect_leader(answer);
    answer.verdict = wire::full_verdict(answer.verdict, answer.refused_by);
    answers_[waiting[place]] = answer;
  };
  const auto read = [&](const wire::Frame& reply) {
    expect_reply(reply, wire::Type::answers, wire::read_answers(reply.body, count, store));
  };
  if (servers_.ask(server, wire::Type::checks, count, at, read) != Servers::Outcome::answered) return 0;
  clarify_short_answers(server, waiting.first(count));
  return count;
}

// `only_to_look` is for checks that have their answers. It asks about them again at no cost, and completes those.
size_t CheckSender::send_long(size_t server, Indexes waiting, bool only_to_look) {
  const bool is_datagram = servers_.uses_datagrams(server);
  const FrameRoom room(is_datagram, wire::kLongAnswerBytes, wire::kMaxLongChecks);
  char* at = servers_.body();
  size_t count = 0;
  const std::string_view* last_policy = nullptr;
  while (count < waiting.size()) {
    const std::span<const Check> group = checks_.subspan(waiting[count], span_of(waiting[count]));
    size_t most_bytes = only_to_look ? sizeof(Check::cost) : 0;
    for (const Check& check : group) most_bytes += wire::long_check_bytes(check, true);
    const bool fits = count + group.size() <= room.check_count && at - servers_.body() + most_bytes <= room.body_bytes;
    if (count > 0 && !fits) break;
    if (is_datagram && wire::kHeaderBytes + most_bytes > wire::kMaxDatagramBytes) {
      answer_all(waiting.front(), group.size(), servers_.refusal("the group's names do not fit a datagram; use TCP"));
      return group.size();
    }
    for (const Check& given : group) {
      Check check = given;
      if (only_to_look) check.cost = 0;
      at = wire::put_long_check(at, check, last_policy == nullptr || check.policy != *last_policy);
      if (!wire::is_on_hold(check)) last_policy = &given.policy;
    }
    count += group.size();
  }
  const auto store = [&](size_t place, const Answer& answer) {
    expect_leader(answer);
    Answer& stored = answers_[waiting[place]];
    if (!only_to_look) {
      stored = answer;
    } else if (stored.fault == Fault::unknown_policy) {
      // Looking is allowed under a policy of N at once. So a policy that exists after all is one of those.
      if (answer.fault == Fault::none) stored.fault = Fault::needs_acquire;
    } else {
      for (const auto level : {&Answer::resource, &Answer::subscription}) {
        int64_t& remaining = (stored.*level).remaining;
        if (remaining == wire::kMaxShortRemaining) remaining = std::max(remaining, (answer.*level).remaining);
      }
    }
  };
  const auto has_reserve = [&](size_t index) { return checks_[index].reserve_percent != 0; };
  const auto read = [&](const wire::Frame& reply) {
    if (says_frame_is_malformed(reply) && std::ranges::any_of(waiting.first(count), has_reserve)) {
      for (const size_t index : waiting.first(count)) answers_[index] = servers_.refusal_by(server, kTooOldForReserves);
      return;
    }
    expect_reply(reply, wire::Type::long_answers, wire::read_long_answers(reply.body, count, store));
  };
  if (servers_.ask(server, wire::Type::long_checks, count, at, read) != Servers::Outcome::answered) return 0;
  for (const size_t index : waiting.first(count)) note_hold(server, index);
  return count;
}

// A short answer cuts a large count, and has no code for Fault::needs_acquire. One more look tells the whole truth.
void CheckSender::clarify_short_answers(size_t server, Indexes answered) {
  std::vector<size_t> unclear;
  for (const size_t index : answered) {
    const bool is_cut = has_cut_count(answers_[index]);
    if (is_cut || answers_[index].fault == Fault::unknown_policy) unclear.push_back(index);
    queues_[server].has_large_counts |= is_cut;
  }
  Indexes waiting = unclear;
  while (!waiting.empty() && !servers_.lacks_long_frames(server) && !servers_.has_failed_in_call(server)) {
    waiting = waiting.subspan(send_long(server, waiting, true));
  }
}

// An id does not say which server has the hold. The hold has ended only if every server that could have it says so.
void CheckSender::search_for_hold(size_t index) {
  const std::optional<size_t> giver = hold_homes_.server_of(checks_[index].hold_id);
  bool all_answered = true;
  for (size_t server = 0; server < servers_.count(); ++server) {
    if (giver && server != *giver) continue;
    if (!servers_.has_failed_in_call(server) && send_long(server, {&index, 1}) > 0) {
      if (answers_[index].admitted()) return;
    } else if (!servers_.lacks_long_frames(server)) {
      all_answered = false;
    }
  }
  answers_[index] = all_answered ? fault_answer(Fault::not_held) : servers_.silence();
}

void CheckSender::note_hold(size_t server, size_t index) {
  if (servers_.count() == 1) return;
  if (answers_[index].hold.id != 0) {
    hold_homes_.remember(answers_[index].hold, server);
  } else if (wire::is_on_hold(checks_[index])) {
    hold_homes_.forget(checks_[index].hold_id);
  }
}

}  // namespace sluice
