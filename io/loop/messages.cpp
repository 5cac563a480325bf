#include "io/loop/messages.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstring>

namespace sluice {

Peer peer_of(int socket) {
  Peer peer;
  socklen_t size = sizeof peer.v6;
  getpeername(socket, &peer.any, &size);
  return peer;
}

Peer sender_of(const msghdr& received) {
  Peer peer;
  std::memcpy(&peer.v6, received.msg_name, std::min<size_t>(received.msg_namelen, sizeof peer.v6));
  if (const cmsghdr* control = CMSG_FIRSTHDR(&received)) {
    std::memcpy(&peer.local, CMSG_DATA(control), std::min(control->cmsg_len - CMSG_LEN(0), sizeof peer.local));
  }
  return peer;
}

bool is_ready(int socket, bool is_connecting) {
  pollfd asked{socket, static_cast<short>(is_connecting ? POLLOUT : POLLIN)};
  return poll(&asked, 1, 0) > 0;
}

size_t bytes_in_send_queue(int socket) {
  int count = 0;
  ioctl(socket, SIOCOUTQ, &count);
  return count;
}

void OutgoingDatagram::fill(msghdr& message, const Peer& to, std::string_view bytes) {
  const bool is_v4 = to.any.sa_family == AF_INET;
  peer = to;
  part = {const_cast<char*>(bytes.data()), bytes.size()};
  message = {.msg_name = &peer.any,
             .msg_namelen = static_cast<socklen_t>(is_v4 ? sizeof peer.v4 : sizeof peer.v6),
             .msg_iov = &part,
             .msg_iovlen = 1};
  if (IN6_IS_ADDR_UNSPECIFIED(&to.local.ipi6_addr)) return;

  // This sets the source address but not the interface, since the route back may leave by another.
  const in6_pktinfo source_v6{.ipi6_addr = to.local.ipi6_addr};
  in_pktinfo source_v4;
  std::memcpy(&source_v4, &to.local, sizeof source_v4);
  source_v4.ipi_ifindex = 0;
  const size_t size = is_v4 ? sizeof source_v4 : sizeof source_v6;
  control = {};
  message.msg_control = control.data();
  message.msg_controllen = CMSG_SPACE(size);
  cmsghdr* const header = CMSG_FIRSTHDR(&message);
  header->cmsg_len = CMSG_LEN(size);
  header->cmsg_level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
  header->cmsg_type = is_v4 ? IP_PKTINFO : IPV6_PKTINFO;
  std::memcpy(CMSG_DATA(header), is_v4 ? static_cast<const void*>(&source_v4) : &source_v6, size);
}

mmsghdr& Outbox::add(const Peer& to, std::string_view bytes) {
  char* const copy = bytes_.data() + used_bytes_;
  std::copy(bytes.begin(), bytes.end(), copy);
  used_bytes_ += bytes.size();
  datagrams_[count_].fill(messages_[count_].msg_hdr, to, {copy, bytes.size()});
  return messages_[count_++];
}

}  // namespace sluice
