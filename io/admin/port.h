// What the admin port's connections share: its limits, and the lanes in which requests wait for the handler.
#pragma once

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <list>
#include <mutex>

#include "io/admin/admin_server.h"

namespace sluice::admin {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using Error = boost::system::error_code;

enum LaneName : uint8_t { kStatusLane, kReadLane, kChangeLane, kLaneCount };

// Lets other threads post work to the server's thread. They may still hold it after the server is destroyed, and
// posting then does nothing.
struct Inbox {
  std::mutex mutex;
  asio::io_context* loop = nullptr;
  // Whether the handler has a request of this lane. It is not cleared by posted work, since posting can fail.
  std::array<std::atomic<bool>, kLaneCount> is_lane_busy{};

  void post(std::function<void()> work) {
    const std::lock_guard lock(mutex);
    if (loop != nullptr) asio::post(*loop, std::move(work));
  }
};

class Connection;
using Connections = std::list<std::shared_ptr<Connection>>;

struct RequestLane {
  std::list<Connection*> queued;
  size_t queued_bytes = 0;
  size_t reply_bytes = 0;
};

// What the connections share. Every open connection is in exactly one of the two lists.
struct Port {
  // Starts the first request of each lane that is free and has room for a reply.
  void serve_lanes();
  // Closes connections whose reply has not moved for `stalled_for`, the oldest first, until the lane's replies fit.
  void shed_replies(const RequestLane& lane, size_t fit_bytes, Clock::duration stalled_for);
  void close_all();
  // Whether a stop should wait for some connection that has been in its present step since before that time.
  [[nodiscard]] bool holds_up_stop(Clock::time_point since_before) const;

  asio::io_context& loop;
  AdminAccess access;
  std::shared_ptr<const AdminHandler> handler;
  AdminLimits limits;
  AdminHost host;
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
  Connections awaiting_client = {};  // longest waiting first, which is the order in which they are cut off at a limit
  Connections awaiting_handler = {};
  size_t buffered_bytes = 0;
  std::array<RequestLane, kLaneCount> lanes = {};
  asio::steady_timer lane_timer{loop};
  bool is_lane_timer_set = false;
  std::atomic<bool> is_stopping = false;
};

}  // namespace sluice::admin
