#include "io/server/worker.h"

#include <thread>

namespace sluice {
namespace {

// A slice delays the next request by about a microsecond. Long turns get longer slices, or the pass would fall behind.
constexpr size_t kSliceLines = 16;
constexpr size_t kChecksPerExtraLine = 8;
// At this rate a sleep would end within microseconds, and the wake-ups would make most of the tail of the latency.
constexpr size_t kEventsPerMsToStayAwake = 100;

}  // namespace

Worker::Worker(Crew& crew, uint32_t index, BucketTable table, Loop& loop)
    : mailbox_(crew.mailbox(index)),
      loop_(loop),
      dispatcher_(crew, index, table),
      connections_(loop, dispatcher_, crew),
      datagrams_(loop, dispatcher_, crew.settings.allowed_networks) {}

// While it lacks a batch, a worker reads nothing more, and the load waits in the kernel's bounded buffers. It still
// decides for the others, so two that wait for each other both go on.
void Worker::wait() {
  if (lacks_batch_) return mailbox_.wait_for_bell();
  const bool has_work = dispatcher_.shard().in_pass() || connections_.has_backlog();
  const int idle_ms = connections_.count() > 0 ? Connections::kPatrolEveryMs : Loop::kForever;
  events_ = mailbox_.wait_in(loop_, has_work || stays_awake_ ? 0 : idle_ms);
  event_count_ += events_.size();
  if (stays_awake_ && !has_work && events_.empty()) std::this_thread::yield();  // the client may share this core
}

void Worker::poll() {
  if (!lacks_batch_) events_ = loop_.wait(0);
}

void Worker::turn(const Moment& now) {
  if (now.real_ms != counted_ms_) {
    stays_awake_ = now.real_ms == counted_ms_ + 1 && event_count_ >= kEventsPerMsToStayAwake;
    counted_ms_ = now.real_ms;
    event_count_ = 0;
  }
  const uint64_t decided_before = dispatcher_.counts().decided;
  const bool bell_rang = mailbox_.answer_bell();
  dispatcher_.begin_turn(now, bell_rang);
  if (bell_rang) run_errand();
  lacks_batch_ = !handle_events();
  dispatcher_.launch();
  connections_.flush();
  if (dispatcher_.shard().in_pass()) {
    const uint64_t decided = dispatcher_.counts().decided - decided_before;
    dispatcher_.shard().continue_pass(kSliceLines + decided / kChecksPerExtraLine, now.server_ns);
  }
}

bool Worker::handle_events() {
  for (; connections_.catch_up(); events_ = events_.subspan(1)) {
    if (events_.empty()) return true;
    const Event& event = events_.front();
    if (event.kind != Event::Kind::datagram) {
      connections_.handle(event);
    } else if (!datagrams_.receive(*event.peer, event.bytes)) {
      break;
    }
  }
  return false;
}

void Worker::call(const std::function<void(Worker&)>& errand) {
  errand_ = &errand;
  mailbox_.ring();
  errand_.wait(&errand);
}

void Worker::run_errand() {
  const auto* const errand = errand_.load();
  if (errand == nullptr) return;
  (*errand)(*this);
  errand_ = nullptr;
  errand_.notify_one();
}

}  // namespace sluice
