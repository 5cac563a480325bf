#include "io/azure/https/event_loop.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <csignal>

namespace sluice::https {

namespace asio = boost::asio;

struct EventLoop::Parts {
  void await_signal() {
    signals.async_wait([this](boost::system::error_code error, int) {
      if (error) return;
      await_signal();
      on_signal ? on_signal() : context.stop();
    });
  }

  asio::io_context context{1};
  asio::signal_set signals{context, SIGINT, SIGTERM};
  std::function<void()> on_signal;
};

// OpenSSL writes to sockets without MSG_NOSIGNAL.
EventLoop::EventLoop() : parts_(std::make_unique<Parts>()) { std::signal(SIGPIPE, SIG_IGN); }
EventLoop::~EventLoop() = default;

void EventLoop::run(std::function<void()> on_signal) {
  parts_->on_signal = std::move(on_signal);
  parts_->await_signal();
  parts_->context.run();
}

void EventLoop::stop() { parts_->context.stop(); }
void EventLoop::post(std::function<void()> job) { asio::post(parts_->context, std::move(job)); }
asio::io_context& EventLoop::context() { return parts_->context; }

struct Timer::Parts {
  asio::steady_timer timer;
  std::function<void()> on_time;
  uint64_t generation = 0;  // Asio cannot cancel a wait that has ended already, so each wait checks this
};

Timer::Timer(EventLoop& loop, std::function<void()> on_time)
    : parts_(new Parts{asio::steady_timer(loop.context()), std::move(on_time)}) {}
Timer::~Timer() { cancel(); }

void Timer::start(std::chrono::nanoseconds real_delay) {
  parts_->timer.expires_after(real_delay);
  parts_->timer.async_wait([parts = parts_, generation = ++parts_->generation](boost::system::error_code) {
    if (parts->generation == generation) parts->on_time();
  });
}

void Timer::cancel() {
  ++parts_->generation;
  parts_->timer.cancel();
}

}  // namespace sluice::https
