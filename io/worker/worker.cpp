#include "io/worker/worker.h"

#include <algorithm>
#include <cassert>
#include <thread>

namespace sluice {
namespace {

// At this rate a sleep would end within microseconds, and the time spent waking up would make most of the slow answers.
constexpr size_t kEventsPerMsToStayAwake = 100;
constexpr int kBlockedPassRetryMs = 1;
// A client that came and went before the stop is waited for only this long, so that an idle server stops at once.
constexpr uint64_t kQuietBeforeStopMs = 10;
// A busy follower that is well runs out of batches all the time, for about one round trip to its leader.
constexpr uint64_t kShortestCountedPauseNs = 10 * kNsPerMs;

}  // namespace

Worker::Worker(WorkerGroup& group, uint32_t index, Loop& loop)
    : wakeup_(group.wakeup(index)),
      loop_(loop),
      dispatcher_(group, index),
      connections_(loop, dispatcher_, group),
      datagrams_(loop, dispatcher_, group.settings.allowed_networks) {}

// While it has no batch to fill, a worker reads nothing more, and the load waits in the kernel's bounded buffers.
void Worker::wait() {
  if (lacks_batch_) return wakeup_.wait();
  assert(events_.empty());
  const int idle_ms = sleep_ms();
  events_ = wakeup_.wait_in(loop_, stays_awake_ ? 0 : idle_ms);
  if (stays_awake_ && idle_ms != 0 && events_.empty()) std::this_thread::yield();  // the client may share this core
}

// How long the worker can sleep if nothing comes.
int Worker::sleep_ms() {
  const ShardBorrower& shards = dispatcher_.shards();
  if (connections_.has_work()) return 0;
  if (shards.in_pass()) return shards.pass_is_blocked() ? kBlockedPassRetryMs : 0;
  return connections_.has_any() ? Connections::kCheckTimeoutsEveryMs : Loop::kForever;
}

void Worker::poll() {
  if (!lacks_batch_) events_ = loop_.wait(0);
}

void Worker::turn(const ClockReading& now) {
  decide_whether_to_stay_awake(now.real_ms);
  // Input that has had to wait for a batch keeps the time of the turn that first had it.
  if (lacks_batch_) {
    count_input_pause(now.elapsed_ns);
  } else {
    dispatcher_.set_arrival(now.elapsed_ns);
  }
  const bool was_woken = wakeup_.take();
  dispatcher_.begin_turn(now, was_woken);
  if (was_woken) control_call_.run_if_posted(*this);
  lacks_batch_ = !handle_events();
  dispatcher_.launch();
  if (!lacks_batch_) {
    connections_.take_arrivals();
    connections_.close_for_stop();
    connections_.check_deadlines();
  }
  connections_.flush();
  if (dispatcher_.shards().in_pass()) dispatcher_.shards().do_pass_slice(now.server_ns);
}

// Once a millisecond, from the number of events in the last.
void Worker::decide_whether_to_stay_awake(uint64_t now_ms) {
  if (now_ms == counted_ms_) return;
  const size_t urgent_count = event_count_ - connections_.take_patient_event_count();
  stays_awake_ = now_ms == counted_ms_ + 1 && urgent_count >= kEventsPerMsToStayAwake;
  counted_ms_ = now_ms;
  event_count_ = 0;
}

// The pause began when the worker last took input. It is counted as it goes, so that one which never ends shows too.
void Worker::count_input_pause(uint64_t now_ns) {
  const uint64_t began_ns = dispatcher_.arrival_ns();
  if (now_ns - began_ns < kShortestCountedPauseNs) return;
  input_paused_ns_ += now_ns - std::max(began_ns, pause_counted_until_ns_);
  pause_counted_until_ns_ = now_ns;
}

// Returns false if it had to stop for want of a batch.
bool Worker::handle_events() {
  for (; connections_.read_backlog(); events_ = events_.subspan(1), ++event_count_) {
    if (events_.empty()) return true;
    Event& event = events_.front();
    if (event.kind != Event::Kind::datagram) {
      connections_.handle(event);
    } else if (!receive_datagrams(event)) {
      break;
    }
  }
  return false;
}

// Returns false if it had to stop for want of a batch, and then leaves in the event those that it has not taken.
bool Worker::receive_datagrams(Event& event) {
  for (; event.segment_bytes != 0 && event.bytes.size() > event.segment_bytes; ++event_count_) {
    if (!datagrams_.receive(*event.peer, event.bytes.substr(0, event.segment_bytes))) return false;
    event.bytes.remove_prefix(event.segment_bytes);
  }
  return datagrams_.receive(*event.peer, event.bytes);
}

bool Worker::drain(StopStage stage) {
  const uint64_t now_ms = dispatcher_.now().real_ms;
  if (stop_began_ms_ == 0) stop_began_ms_ = now_ms;
  const auto is_newcomer = [](const Event& event) {
    return event.kind == Event::Kind::accepted || event.kind == Event::Kind::datagram;
  };
  if (connections_.drain(stage) || datagrams_.owes_replies() || loop_.is_stopping_a_socket() ||
      std::any_of(events_.begin(), events_.end(), is_newcomer)) {
    return true;
  }
  const uint64_t visited_ms = std::max(connections_.visited_ms(), datagrams_.heard_ms());
  return stage == StopStage::grace &&
         now_ms - visited_ms < (visited_ms > stop_began_ms_ ? kQuietMs : kQuietBeforeStopMs);
}

void Worker::call(const std::function<void(Worker&)>& function) {
  control_call_.post(function);
  wakeup_.wake();
  control_call_.await();
}

}  // namespace sluice
