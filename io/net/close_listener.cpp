#include "io/net/close_listener.h"

#include <linux/filter.h>
#include <sys/socket.h>

#include <array>

#include "io/net/address.h"

namespace sluice {
namespace {

// Otherwise a client could connect between the last accept and the shutdown, send its request, and be reset. One whose
// SYN falls into those microseconds sends it again, and is refused or reaches the next server.
void ignore_new_handshakes(int listener) {
  constexpr uint32_t kFlagsOffset = 13;  // in the TCP header
  constexpr uint32_t kSyn = 0x02;
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_B | BPF_ABS, kFlagsOffset),
                                    BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, kSyn, 0, 1), BPF_STMT(BPF_RET | BPF_K, 0),
                                    BPF_STMT(BPF_RET | BPF_K, UINT32_MAX)}};
  const sock_fprog program{steps.size(), steps.data()};
  setsockopt(listener, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program);
}

}  // namespace

// A Unix listener keeps its queue when it is shut down, and a TCP listener does not.
std::vector<Descriptor> close_listener(int listener) {
  constexpr size_t kMaxWaiting = 8192;  // more than a queue holds; it ends the loop should the filter be refused
  if (local_address(listener).family() == AF_UNIX) {
    shutdown(listener, SHUT_RD);
  } else {
    ignore_new_handshakes(listener);
  }
  std::vector<Descriptor> waiting;
  while (waiting.size() < kMaxWaiting) {
    const int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0 && errno != ECONNABORTED) break;
    if (socket >= 0) waiting.emplace_back(socket, "accept");
  }
  shutdown(listener, SHUT_RD);
  return waiting;
}

}  // namespace sluice
