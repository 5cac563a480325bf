#pragma once

#include <functional>
#include <memory>

#include "io/admin/admin_access.h"
#include "io/admin/exchange.h"

namespace sluice {

// Called on the admin server's thread, so it should hand the work on and return. HEAD arrives as GET.
using AdminHandler = std::function<void(AdminRequest, Respond)>;

// The admin port: HTTP/1.1 on a thread of its own. It answers /healthz, and refuses what is past a limit or not
// allowed; every other request goes to the handler. A Respond may outlive the server.
class AdminServer {
 public:
  // Takes over `listening_fd`, a TCP or Unix stream socket that is already listening.
  AdminServer(int listening_fd, AdminAccess access, AdminHandler handler);
  AdminServer(const AdminServer&) = delete;
  AdminServer& operator=(const AdminServer&) = delete;
  // Closes every connection and joins the thread.
  ~AdminServer();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace sluice
