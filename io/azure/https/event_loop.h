// The one thread of `sluice emulate` and of `sluice proxy`. It wraps Asio, whose headers are slow to compile.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace boost::asio {
class io_context;
}

namespace sluice::https {

class EventLoop {
 public:
  // From now on SIGINT and SIGTERM wait for run(), and SIGPIPE is ignored.
  EventLoop();
  ~EventLoop();

  // Calls the handlers of sockets and timers, until stop(). SIGINT and SIGTERM call `on_signal`, or else stop().
  void run(std::function<void()> on_signal = {});
  void stop();

  // Runs a job on the loop's thread, later. Any thread may call this, and nothing else here.
  void post(std::function<void()> job);

  [[nodiscard]] boost::asio::io_context& context();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Calls one function at a time that can be changed. It is never called after the timer is cancelled or destroyed.
class Timer {
 public:
  Timer(EventLoop& loop, std::function<void()> on_time);
  ~Timer();

  // Replaces any earlier time.
  void start(std::chrono::nanoseconds real_delay);
  void cancel();

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace sluice::https
