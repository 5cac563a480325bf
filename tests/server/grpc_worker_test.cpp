// The gRPC port on real workers, whose batches wait at busy shards and for reloads.
#include <gmock/gmock.h>

#include <random>

#include "tests/server/fake_server.h"
#include "tests/support/door_rules.h"
#include "tests/support/grpc_frames.h"

namespace sluice::test {
namespace {

constexpr uint32_t kLimit = 1'000'000;

Configuration rules_named(const std::string& name) {
  const RlsNode node{.key = "account", .limit = RlsLimit{RlsUnit::day, kLimit, name}};
  return with_rls({}, {{{"shop", {node}}}});
}

class GrpcWorker : public testing::TestWithParam<uint64_t>, public SchedulerHooks {
 protected:
  GrpcWorker() { server.group().scheduler_hooks = this; }

  bool allows_borrow() override { return random() % 3 != 0; }
  void while_holding(uint32_t) override {}

  void pass_seconds(int count) {
    for (; count > 0; --count) {
      now.real_ms += 1'000;
      server.settle();
    }
    heard.add(std::exchange(client->to_client, {}));
  }

  std::mt19937_64 random{GetParam()};
  ClockReading now{1'000'000, 1'000'000};
  SeededStore store{3, GetParam()};
  FakeServer server{store, 3, rules_named("first"), now, GetParam()};
  std::shared_ptr<Pipe> client = server.connect(0, "rls");
  h2::Transcript heard;
};

// Some calls are reset, the rules keep changing, and the server stops at a moment of the seed's choice.
TEST_P(GrpcWorker, AnswersEveryCallUpToItsGoawayInOrder) {
  constexpr uint32_t kCallCount = 3'000;
  const auto is_reset = [](uint32_t id) { return id % 7 == 0; };
  client->to_server = h2::preface();
  for (uint32_t id = 1; id < 2 * kCallCount; id += 2) {
    client->to_server += h2::call(id, h2::shop_request("account", "acme")) + (is_reset(id) ? h2::cancel(id) : "");
  }
  const size_t stop_at_bytes = random() % (client->to_server.size() / 2);
  for (int step = 0; client->to_server.size() > stop_at_bytes; ++step) {
    if (random() % 8 == 0 && !server.is_reloading()) server.begin_reload(rules_named("v" + std::to_string(step)));
    server.step(random() % server.size());
  }
  EXPECT_TRUE(server.worker(0).connections().announce_stop());
  EXPECT_FALSE(server.worker(1).connections().announce_stop());
  server.settle();
  heard.add(client->to_client);
  ASSERT_TRUE(heard.goaway && client->server_ended);
  EXPECT_GT(heard.goaway->last_stream_id, kCallCount / 2);

  for (uint32_t id = 1; id < 2 * kCallCount; id += 2) {
    const std::string& body = heard.streams[id].body;
    if (id > heard.goaway->last_stream_id) {
      ASSERT_EQ(body, "") << id;
    } else if (!is_reset(id)) {
      ASSERT_THAT(body, testing::HasSubstr("\x18" + h2::varint(kLimit - (id + 1) / 2))) << id;
    }
  }
  uint64_t admitted_count = 0;
  for (uint32_t index = 0; index < server.size(); ++index) {
    admitted_count += look_at(server.group().shard(index), &Shard::total_counts).admitted;
  }
  EXPECT_EQ(admitted_count, (heard.goaway->last_stream_id + 1) / 2);

  client->client_ended = true;
  const std::shared_ptr<Pipe> latecomer = server.connect(0, "rls");
  server.settle();
  EXPECT_THAT(latecomer->to_client, testing::EndsWith("the server is stopping"));
  EXPECT_FALSE(server.worker(0).connections().announce_stop());
}

TEST_P(GrpcWorker, CutsAClientThatStallsWithinAFrameButNotOneThatIsAlwaysWithinOne) {
  const std::string ping = h2::ping();
  client->to_server = h2::preface() + ping.substr(0, 5);
  for (int second = 0; second < 60; ++second) {
    client->to_server += ping.substr(5) + ping.substr(0, 5);
    pass_seconds(1);
  }
  EXPECT_EQ(heard.ping_count, 60U);
  pass_seconds(15);
  EXPECT_TRUE(heard.goaway && client->server_closed);
  EXPECT_EQ(server.worker(0).connections().shed_count(), 1U);
}

TEST_P(GrpcWorker, DoesNotHoldUpAStopForOtherProtocols) {
  const std::shared_ptr<Pipe> other = server.connect(1, "http");
  server.settle();
  ASSERT_EQ(server.worker(1).connections().count(), 1U);
  EXPECT_FALSE(server.worker(1).connections().announce_stop());
}

INSTANTIATE_TEST_SUITE_P(Seeds, GrpcWorker, testing::Range<uint64_t>(1, 9));

}  // namespace
}  // namespace sluice::test
