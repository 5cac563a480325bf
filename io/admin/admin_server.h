#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "io/admin/admin_access.h"
#include "io/admin/exchange.h"

namespace sluice {

// Called on the admin server's thread, so it should hand the work on and return. HEAD arrives as GET.
using AdminHandler = std::function<void(AdminRequest, Respond)>;

struct AdminLimits {
  size_t connections = 512;
  size_t pending_changes = 448;  // requests other than GET that await the handler; long polls leave room for the rest
  size_t buffered_bytes = 4 << 20;  // of unfinished requests, over all connections
  std::chrono::milliseconds transfer_time =
      std::chrono::seconds(10);  // for one request to arrive, or one reply to leave
  std::chrono::milliseconds idle_time = std::chrono::seconds(120);
};

// The admin port: HTTP/1.1 on a thread of its own. It answers /healthz, and refuses what is past a limit or not
// allowed; every other request goes to the handler. A Respond may outlive the server.
class AdminServer {
 public:
  // Takes over `listening_fd`, a TCP or Unix stream socket that is already listening.
  AdminServer(int listening_fd, AdminAccess access, AdminHandler handler, AdminLimits limits = {});
  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;
  // Closes every connection and joins the thread.
  ~AdminServer();

 private:
  struct Thread;
  std::unique_ptr<Thread> thread_;
};

}  // namespace sluice
