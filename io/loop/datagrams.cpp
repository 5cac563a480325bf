#include "io/loop/datagrams.h"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>

namespace sluice {
namespace {

template <class Value>
void add_control(msghdr& message, int level, int type, const Value& value) {
  auto* const header = reinterpret_cast<cmsghdr*>(static_cast<char*>(message.msg_control) + message.msg_controllen);
  *header = {.cmsg_len = CMSG_LEN(sizeof value), .cmsg_level = level, .cmsg_type = type};
  std::memcpy(CMSG_DATA(header), &value, sizeof value);
  message.msg_controllen += CMSG_SPACE(sizeof value);
}

bool is_same_route(const Peer& left, const Peer& right) {
  return std::memcmp(&left.v6, &right.v6, sizeof left.v6) == 0 &&
         std::memcmp(&left.local, &right.local, sizeof left.local) == 0;
}

}  // namespace

void accept_joined_datagrams(int socket) {
  const int on = 1;
  setsockopt(socket, SOL_UDP, UDP_GRO, &on, sizeof on);
}

Event datagram_event(msghdr received, std::string_view bytes, Peer& sender) {
  Event event{.kind = Event::Kind::datagram, .bytes = bytes, .peer = &sender};
  std::memcpy(&sender.v6, received.msg_name, std::min<size_t>(received.msg_namelen, sizeof sender.v6));
  for (cmsghdr* control = CMSG_FIRSTHDR(&received); control != nullptr; control = CMSG_NXTHDR(&received, control)) {
    const auto is = [&](int level, int type) { return control->cmsg_level == level && control->cmsg_type == type; };
    if (is(SOL_UDP, UDP_GRO)) {
      int segment_bytes = 0;
      std::memcpy(&segment_bytes, CMSG_DATA(control), sizeof segment_bytes);
      event.segment_bytes = segment_bytes;
    } else if (is(IPPROTO_IP, IP_PKTINFO) || is(IPPROTO_IPV6, IPV6_PKTINFO)) {
      std::memcpy(&sender.local, CMSG_DATA(control), std::min(control->cmsg_len - CMSG_LEN(0), sizeof sender.local));
    }
  }
  return event;
}

void OutgoingDatagram::fill(msghdr& message, const Peer& to, std::string_view bytes, uint16_t segment_bytes) {
  const bool is_v4 = to.any.sa_family == AF_INET;
  peer = to;
  part = {const_cast<char*>(bytes.data()), bytes.size()};
  control = {};
  message = {.msg_name = &peer.any,
             .msg_namelen = static_cast<socklen_t>(is_v4 ? sizeof peer.v4 : sizeof peer.v6),
             .msg_iov = &part,
             .msg_iovlen = 1,
             .msg_control = control.data()};
  if (segment_bytes != 0) add_control(message, SOL_UDP, UDP_SEGMENT, segment_bytes);
  if (IN6_IS_ADDR_UNSPECIFIED(&to.local.ipi6_addr)) return;

  // This sets the source address but not the interface, since the route back may leave by another.
  if (!is_v4) return add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{.ipi6_addr = to.local.ipi6_addr});
  in_pktinfo source;
  std::memcpy(&source, &to.local, sizeof source);
  source.ipi_ifindex = 0;
  add_control(message, IPPROTO_IP, IP_PKTINFO, source);
}

mmsghdr& Outbox::add(const Peer& to, std::string_view bytes) {
  char* const copy = bytes_.data() + used_bytes_;
  std::copy(bytes.begin(), bytes.end(), copy);
  used_bytes_ += bytes.size();
  datagrams_[count_].fill(messages_[count_].msg_hdr, to, {copy, bytes.size()});
  return messages_[count_++];
}

void DatagramJoiner::add(int socket, const Peer& to, std::string_view bytes) {
  const bool has_room = count_ < kMaxSegments && (count_ + 1) * segment_bytes_ <= kMaxJoinedBytes;
  if (!has_room || bytes.size() != segment_bytes_ || !is_same_route(to, peer_)) flush(socket);
  if (bytes.empty() || bytes.size() > kMaxSegmentBytes) return sender_.queue_datagram(to, bytes);
  peer_ = to;
  segment_bytes_ = bytes.size();
  std::copy(bytes.begin(), bytes.end(), &bytes_[segment_bytes_ * count_++]);
}

void DatagramJoiner::flush(int socket) {
  if (count_ < 2 || !send_joined(socket)) {
    for (size_t at = 0; at < count_; ++at)
      sender_.queue_datagram(peer_, {&bytes_[segment_bytes_ * at], segment_bytes_});
  }
  count_ = 0;
}

// Some routes refuse joined datagrams, such as those through IPsec or with a tiny MTU.
bool DatagramJoiner::send_joined(int socket) const {
  sender_.send_queued_datagrams();  // keeps a peer's datagrams in order
  OutgoingDatagram joined;
  msghdr message;
  joined.fill(message, peer_, {bytes_.data(), count_ * segment_bytes_}, segment_bytes_);
  return sendmsg(socket, &message, MSG_DONTWAIT) >= 0;
}

}  // namespace sluice
