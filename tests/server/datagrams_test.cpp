// The joining of datagrams, on real sockets.
#include "io/loop/datagrams.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "io/base/descriptor.h"
#include "tests/server/loop_or_skip.h"

namespace sluice {
namespace {

struct BoundSocket {
  BoundSocket() {
    const Address any_port = resolve_address("127.0.0.1:0");
    EXPECT_EQ(bind(descriptor.get(), any_port.data(), any_port.size), 0);
    socklen_t size = sizeof peer.v4;
    getsockname(descriptor.get(), &peer.any, &size);
    const timeval patience{.tv_sec = 10};
    setsockopt(descriptor.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  }

  [[nodiscard]] std::string receive() const {
    std::string bytes(kDatagramReadBytes, '\0');
    bytes.resize(std::max<ssize_t>(0, recv(descriptor.get(), bytes.data(), bytes.size(), 0)));
    return bytes;
  }

  Descriptor descriptor{socket(AF_INET, SOCK_DGRAM, 0), "socket"};
  Peer peer;
};

class JoinedDatagrams : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    loop = loop_or_skip(GetParam());
    if (IsSkipped()) return;
    loop->receive_datagrams(server.descriptor.get());
  }

  void send(const BoundSocket& to, const std::vector<std::string>& datagrams) {
    for (const std::string& bytes : datagrams) loop->send_datagram(to.peer, bytes);
  }

  BoundSocket server;
  BoundSocket client;
  std::unique_ptr<Loop> loop;
};

TEST_P(JoinedDatagrams, OnlyThoseOfOneSizeAndOnePeerGoTogether) {
  const BoundSocket other;
  accept_joined_datagrams(client.descriptor.get());
  const std::string large(1201, 'l');
  send(client, {"a", "bb", "cc", "dd"});
  send(other, {"ee", "ff"});
  send(client, {"gg", large, large, "h", "i"});
  loop->wait(0);
  for (const std::string& expected : std::vector<std::string>{"a", "bbccdd", "gg", large, large, "hi"}) {
    EXPECT_EQ(client.receive(), expected);
  }
  EXPECT_EQ(other.receive(), "ee");
  EXPECT_EQ(other.receive(), "ff");
}

TEST_P(JoinedDatagrams, ALongRunIsCutToWhatTheKernelTakes) {
  accept_joined_datagrams(client.descriptor.get());
  send(client, std::vector<std::string>(66, "x"));
  send(client, std::vector(52, std::string(1200, 'y')));
  loop->wait(0);
  for (const size_t size : {64, 2, 60'000, 2'400}) EXPECT_EQ(client.receive().size(), size);
}

// The kernel refuses to join datagrams that have no checksum.
TEST_P(JoinedDatagrams, GoOneByOneWhereTheKernelRefuses) {
  const int on = 1;
  ASSERT_EQ(setsockopt(server.descriptor.get(), SOL_SOCKET, SO_NO_CHECK, &on, sizeof on), 0);
  accept_joined_datagrams(client.descriptor.get());
  send(client, {"aa", "bb", "cc"});
  loop->wait(0);
  for (const char* expected : {"aa", "bb", "cc"}) EXPECT_EQ(client.receive(), expected);
}

TEST_P(JoinedDatagrams, ALargeReadComesWholeWithItsSegmentSize) {
  const std::string bytes(64'400, 'z');
  OutgoingDatagram joined;
  msghdr message;
  joined.fill(message, server.peer, bytes, 1400);
  ASSERT_EQ(sendmsg(client.descriptor.get(), &message, 0), std::ssize(bytes));
  std::span<Event> events;
  while (events.empty()) events = loop->wait(Loop::kForever);
  EXPECT_EQ(events.front().bytes, bytes);
  EXPECT_EQ(events.front().segment_bytes, 1400);
  EXPECT_EQ(events.front().peer->v4.sin_port, client.peer.v4.sin_port);
}

INSTANTIATE_TEST_SUITE_P(EpollAndUring, JoinedDatagrams, testing::Bool());

}  // namespace
}  // namespace sluice
