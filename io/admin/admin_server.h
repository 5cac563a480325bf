#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "io/admin/admin_access.h"
#include "io/admin/exchange.h"

namespace sluice {

// HEAD arrives as GET. If it throws, the client gets a 500.
using AdminHandler = std::function<void(AdminRequest, Respond)>;

// The rest of the server, as the admin port's thread calls it. No call may block.
struct AdminHost {
  // Has a job, which calls the handler, run on the handler's thread. At most three are outstanding.
  std::function<void(std::function<void()>)> post = [](const std::function<void()>& job) { job(); };
  std::function<bool()> has_stuck_worker = [] { return false; };
  // The cause with which /readyz fails; empty while the server is ready.
  std::function<std::string()> why_not_ready = [] { return std::string(); };
};

struct AdminLimits {
  size_t connections = 512;
  // Requests other than GET that may await the handler; lower than `connections`, so that long polls cannot take them
  // all.
  size_t pending_changes = 448;
  size_t buffered_bytes = 4 << 20;  // of unfinished requests, over all connections
  // Each lane holds at most this much in the bodies of queued requests. It starts no request while its unsent replies
  // take more than this, and to make room it closes the connections that have read nothing for `stall_time`.
  size_t lane_bytes = 32 << 20;
  std::chrono::milliseconds stall_time = std::chrono::seconds(1);
  std::chrono::milliseconds transfer_time =
      std::chrono::seconds(10);  // for one request to arrive, or one reply to leave
  std::chrono::milliseconds idle_time = std::chrono::seconds(120);
};

// The admin port: HTTP/1.1 on a thread of its own. It answers /healthz and /readyz, and refuses what is past a limit or
// not allowed; every other request goes to the handler. A Respond may outlive the server.
//
// Requests queue in three lanes: the status pages, other reads, and changes. The handler is given one request of each
// lane at a time, so a crowd in one lane delays the others by one request, and a client that has gone costs no work.
class AdminServer {
 public:
  // Takes over `listening_fd`, a TCP or Unix stream socket that is already listening.
  AdminServer(int listening_fd, AdminAccess access, AdminHandler handler, AdminLimits limits = {}, AdminHost host = {});
  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;
  // Closes every connection and joins the thread.
  ~AdminServer();

  // The server is stopping: from now on a reply closes its connection, unless another request follows it.
  void announce_stop();
  // Finishes the requests under way, and stops accepting. A listener that was passed to the process keeps its queue for
  // the next server. Any other has its queue served, and then refuses connections.
  void drain(bool is_listener_passed);
  // Whether that is done. Long polls are not waited for.
  [[nodiscard]] bool is_drained() const;

 private:
  struct Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace sluice
