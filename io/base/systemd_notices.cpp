#include "io/base/systemd_notices.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdlib>
#include <string_view>

#include "io/base/descriptor.h"

namespace sluice {
namespace {

void notify_systemd(std::string_view notice) {
  const char* const path = std::getenv("NOTIFY_SOCKET");
  if (path == nullptr) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = std::string_view(path).copy(address.sun_path, sizeof address.sun_path);
  if (path[0] == '@') address.sun_path[0] = '\0';  // a leading @ stands for Linux's abstract socket namespace
  const int number = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (number < 0) return;  // a server that has run out of descriptors must still stop in good order
  const Descriptor sender(number, "socket");
  sendto(sender.get(), notice.data(), notice.size(), 0, reinterpret_cast<const sockaddr*>(&address),
         offsetof(sockaddr_un, sun_path) + size);
}

}  // namespace

void announce_ready() { notify_systemd("READY=1"); }
void announce_stopping() { notify_systemd("STOPPING=1"); }

}  // namespace sluice
