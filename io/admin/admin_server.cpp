#include "io/admin/admin_server.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <thread>
#include <utility>

#include "io/admin/connection.h"
#include "io/base/contain.h"
#include "io/base/descriptor.h"
#include "io/net/close_listener.h"

namespace sluice {
namespace admin {

void Port::serve_lanes() {
  constexpr std::chrono::milliseconds kLookAgain{100};
  bool has_queue = false;
  for (size_t name = 0; name < kLaneCount; ++name) {
    RequestLane& lane = lanes[name];
    if (!lane.queued.empty() && !inbox->is_lane_busy[name]) {
      shed_replies(lane, limits.lane_bytes, limits.stall_time);
      if (lane.reply_bytes <= limits.lane_bytes) lane.queued.front()->hand_over();
    }
    has_queue = has_queue || !lane.queued.empty();
  }
  if (!has_queue || is_lane_timer_set) return;
  lane_timer.expires_after(kLookAgain);
  lane_timer.async_wait([this](Error) {
    is_lane_timer_set = false;
    serve_lanes();
  });
  is_lane_timer_set = true;
}

void Port::shed_replies(const RequestLane& lane, size_t fit_bytes, Clock::duration stalled_for) {
  for (auto next = awaiting_client.begin(); next != awaiting_client.end() && lane.reply_bytes > fit_bytes;) {
    Connection& oldest = **next++;
    if (oldest.has_stalled_reply(lane, stalled_for)) oldest.close();
  }
}

void Port::close_all() {
  for (const Connections* list : {&awaiting_client, &awaiting_handler}) {
    while (!list->empty()) list->front()->close();
  }
}

bool Port::holds_up_stop(Clock::time_point since_before) const {
  for (const Connections* list : {&awaiting_client, &awaiting_handler}) {
    for (const auto& connection : *list) {
      if (connection->holds_up_stop(since_before)) return true;
    }
  }
  return false;
}

namespace {

class Listener {
 public:
  Listener(Port& port, int fd) : port_(port), socket_(port.loop, fd), pause_(port.loop) {
    socket_.non_blocking(true);
    reserve_descriptor();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { release_descriptor(); }

  // Does nothing if it is already waiting.
  void await_connection() {
    if (is_waiting_ || is_stopped_) return;
    socket_.async_wait(asio::posix::stream_descriptor::wait_read, [this](Error) {
      is_waiting_ = false;
      accept();
    });
    is_waiting_ = true;
  }

  void stop(bool is_passed) {
    if (std::exchange(is_stopped_, true) || is_passed) return;
    for (Descriptor& waiting : close_listener(socket_.native_handle())) admit(std::move(waiting));
  }

 private:
  // Long enough for a client that has just connected to send its request.
  static constexpr std::chrono::milliseconds kGrace{100};

  void accept() {
    if (is_stopped_) return;
    reserve_descriptor();
    int fd = accept_one();
    if (fd < 0 && (errno == EMFILE || errno == ENFILE) && free_a_descriptor()) fd = accept_one();
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
      pause_.expires_after(kGrace);
      return pause_.async_wait([this](Error) { await_connection(); });
    }
    if (fd >= 0) admit(Descriptor(fd, "accept"));
    await_connection();
  }

  void admit(Descriptor accepted) {
    Socket socket(port_.loop, {AF_UNSPEC, 0}, accepted.get());
    static_cast<void>(accepted.release());
    std::make_shared<Connection>(port_, std::move(socket))->start();
    if (port_.awaiting_client.size() + port_.awaiting_handler.size() <= port_.limits.connections) return;
    // A crowd of queued reads must not turn away a newcomer, which may be a health check.
    Connection& longest_waiting = *port_.awaiting_client.front();
    const std::list<Connection*>& reads = port_.lanes[kReadLane].queued;
    (longest_waiting.waited() < kGrace && !reads.empty() ? *reads.back() : longest_waiting)
        .cut_off(503, "TooManyConnections",
                 fmt::format("the admin port holds at most {} connections", port_.limits.connections));
  }

  int accept_one() { return accept4(socket_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC); }

  bool free_a_descriptor() {
    if (port_.awaiting_client.empty() || port_.awaiting_client.front()->waited() < kGrace) return release_descriptor();
    port_.awaiting_client.front()->cut_off(503, "TooManyConnections",
                                           "the server is out of file descriptors (ulimit -n)");
    return true;
  }

  // One descriptor is held in reserve, so that an operator can still connect when the other ports have used all the
  // rest.
  void reserve_descriptor() {
    if (spare_fd_ < 0) spare_fd_ = open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
  bool release_descriptor() { return spare_fd_ >= 0 && close(std::exchange(spare_fd_, -1)) == 0; }

  Port& port_;
  asio::posix::stream_descriptor socket_;
  asio::steady_timer pause_;
  bool is_waiting_ = false;
  bool is_stopped_ = false;
  int spare_fd_ = -1;
};

}  // namespace
}  // namespace admin

struct AdminServer::Thread {
  Thread(int listening_fd, AdminAccess access, AdminHandler handler, AdminLimits limits, AdminHost host)
      : port{loop, std::move(access), std::make_shared<AdminHandler>(std::move(handler)), limits, std::move(host)},
        listener(port, listening_fd) {
    port.inbox->loop = &loop;
    thread = std::thread([this] { run(); });
  }

  void run() {
    pthread_setname_np(pthread_self(), "sluice-admin");
    const auto serve = [this] {
      listener.await_connection();
      loop.run();
    };
    // The kernel or the heap refused something, and some connection was left halfway through a step. Closing them all
    // gives their memory back too.
    while (!run_contained("the admin port", serve)) {
      port.close_all();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      if (loop.stopped()) return;
    }
  }

  // It goes on accepting until the requests from before the drain are done, so that /readyz has an answer meanwhile.
  void drain(bool is_listener_passed, admin::Clock::time_point began) {
    if (!port.holds_up_stop(began)) {
      listener.stop(is_listener_passed);
      is_drained = !port.holds_up_stop(admin::Clock::time_point::max());
    }
    if (is_drained) return;
    drain_timer.expires_after(std::chrono::milliseconds(2));
    drain_timer.async_wait([=, this](admin::Error) { drain(is_listener_passed, began); });
  }

  boost::asio::io_context loop{1};
  // Without it the loop would end for want of work once the listener has stopped.
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> keep_running{loop.get_executor()};
  boost::asio::steady_timer drain_timer{loop};
  std::atomic<bool> is_drained = false;
  admin::Port port;
  admin::Listener listener;
  std::thread thread;
};

AdminServer::AdminServer(int listening_fd, AdminAccess access, AdminHandler handler, AdminLimits limits, AdminHost host)
    : thread_(std::make_unique<Thread>(listening_fd, std::move(access), std::move(handler), limits, std::move(host))) {}

void AdminServer::announce_stop() { thread_->port.is_stopping = true; }

void AdminServer::drain(bool is_listener_passed) {
  thread_->port.inbox->post([this, is_listener_passed] { thread_->drain(is_listener_passed, admin::Clock::now()); });
}

bool AdminServer::is_drained() const { return thread_->is_drained; }

AdminServer::~AdminServer() {
  admin::Inbox& inbox = *thread_->port.inbox;
  const auto stop = [this] { thread_->loop.stop(); };
  // Queued after the responses already posted, so those are sent.
  if (!run_contained("stopping the admin port", [&] { inbox.post(stop); })) stop();
  thread_->thread.join();
  const std::lock_guard lock(inbox.mutex);
  inbox.loop = nullptr;
}

}  // namespace sluice
