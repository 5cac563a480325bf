#pragma once

namespace sluice {

// Tells systemd that the server is ready for requests. Does nothing if NOTIFY_SOCKET is not set.
void announce_ready();
// Likewise, that it has begun to stop.
void announce_stopping();

}  // namespace sluice
