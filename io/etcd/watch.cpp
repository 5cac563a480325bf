#include "io/etcd/watch.h"

#include <algorithm>

namespace sluice::etcd {
namespace {

using namespace std::chrono_literals;

// A firewall may forget a quiet connection without telling either end.
constexpr Clock::duration kLongestStream = 30s;
// A wait that is about to end must not make a healthy member look hung.
constexpr Clock::duration kLeastForAnswer = 500ms;
constexpr Clock::duration kMostForAnswer = 5s;

Wait for_answer(Wait wait) {
  const Clock::time_point now = Clock::now();
  return {std::clamp(wait.deadline, now + kLeastForAnswer, now + kMostForAnswer), wait.interruption};
}

}  // namespace

bool Watch::await_change(const KeyRange& range, uint64_t after_revision, Wait wait) {
  do {
    // A member that hangs would look quiet.
    gateway_.confirm_member(for_answer(wait));
    if (!covers(range, after_revision)) open(range, after_revision, for_answer(wait));
    try {
      const Wait listening{std::min(wait.deadline, gateway_.confirmed_until()), wait.interruption};
      do {
        if (!read_messages()) throw ConnectionError("the watch has ended", true);
        if (changed_revision_ > after_revision) return true;
      } while (stream_->receive(listening));
    } catch (const ConnectionError&) {
      // The caller reads again, which is right whether the history is gone, the member is, or a message was too large.
      stream_.reset();
      return true;
    }
  } while (Clock::now() < wait.deadline);
  return false;
}

bool Watch::covers(const KeyRange& range, uint64_t after_revision) const {
  return stream_ && range.key == range_.key && range.end == range_.end && after_revision >= after_revision_ &&
         gateway_.failures() == gateway_failures_ && Clock::now() < opened_at_ + kLongestStream;
}

void Watch::open(const KeyRange& range, uint64_t after_revision, Wait wait) {
  stream_.reset();
  const Reply reply = gateway_.open_stream(watch_request(range, after_revision), wait, stream_);
  if (reply.code != Code::ok) {
    stream_.reset();
    throw Error("etcd refuses: " + reply.error, false);
  }
  range_ = range;
  after_revision_ = after_revision;
  changed_revision_ = 0;
  gateway_failures_ = gateway_.failures();
  opened_at_ = Clock::now();
}

// Returns whether the stream goes on.
bool Watch::read_messages() {
  while (const std::optional<Reply> message = take_message(*stream_)) {
    if (message->code != Code::ok || message->is_watch_canceled) return false;
    changed_revision_ = std::max(changed_revision_, message->last_event_revision);
  }
  return !stream_->is_reply_complete();
}

}  // namespace sluice::etcd
