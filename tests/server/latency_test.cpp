// The time from a request's arrival to its answer, on real workers and a fake clock.
#include <gmock/gmock.h>

#include <map>

#include "io/stats/status_pages.h"
#include "tests/server/fake_server.h"
#include "tests/support/door_rules.h"
#include "tests/support/grpc_frames.h"

namespace sluice::test {
namespace {

constexpr uint64_t kNsPerUs = 1'000;
constexpr uint64_t kUnbounded = UINT64_MAX;

using Buckets = std::map<uint64_t, uint64_t>;  // the counts that are not 0, by their bound in microseconds

Buckets buckets_of(const LatencyHistogram& histogram) {
  Buckets buckets;
  for (size_t at = 0; at < LatencyHistogram::kBoundsUs.size(); ++at) {
    buckets[LatencyHistogram::kBoundsUs[at]] = histogram.counts[at];
  }
  buckets[kUnbounded] = histogram.counts.back();
  std::erase_if(buckets, [](const auto& bucket) { return bucket.second == 0; });
  return buckets;
}

TEST(LatencyHistogram, ABucketIncludesItsBound) {
  LatencyHistogram histogram;
  histogram.add(0, 1);
  histogram.add(5'000, 2);
  histogram.add(5'001, 4);
  histogram.add(10'000'000'000, 8);
  histogram.add(10'000'000'001, 16);
  EXPECT_EQ(buckets_of(histogram), (Buckets{{5, 3}, {10, 4}, {10'000'000, 8}, {kUnbounded, 16}}));
  EXPECT_EQ(histogram.total_us, 240'000'030U);
}

TEST(LatencyHistogram, AQuantileIsTheFirstBoundThatHoldsItsShare) {
  LatencyHistogram histogram;
  EXPECT_EQ(histogram.quantile_us(500), std::nullopt);
  histogram.add(20 * kNsPerUs, 990);
  const LatencyHistogram earlier = histogram;
  histogram.add(2 * kNsPerMs, 9);
  histogram.add(11'000 * kNsPerMs, 1);
  EXPECT_EQ(histogram.quantile_us(990), 25U);
  EXPECT_EQ(histogram.quantile_us(991), 2'500U);
  EXPECT_EQ(histogram.quantile_us(999), 2'500U);
  EXPECT_EQ(histogram.quantile_us(1'000), std::nullopt);
  EXPECT_EQ(buckets_of(histogram.since(earlier)), (Buckets{{2'500, 9}, {kUnbounded, 1}}));
  EXPECT_EQ(earlier.since(histogram).count(), 0U);
}

TEST(LatencyHistogram, IsReadFromThePageOfThisReleaseOrAnother) {
  const auto read = [](std::string_view page) {
    return buckets_of(read_stats_page(page).value_or(Status{}).server.latency);
  };
  Statistics statistics;
  statistics.latency.add(70 * kNsPerUs, 3);
  statistics.latency.add(11'000 * kNsPerMs, 1);
  const std::string page = stats_page(statistics, {});
  EXPECT_THAT(page, testing::HasSubstr(R"("count":4,"total_us":11000210,"p50_us":100,"p99_us":null,)"));
  EXPECT_EQ(read(page), (Buckets{{100, 3}, {kUnbounded, 1}}));
  EXPECT_EQ(read(R"({"buckets_live":0,"latency":{"total_us":9,"buckets":[{"up_to_us":30,"count":2}]}})"),
            (Buckets{{50, 2}}));
  EXPECT_TRUE(read_stats_page(R"({"buckets_live":0})"));
}

class Latency : public testing::Test, public SchedulerHooks {
 protected:
  explicit Latency(WorkerSettings settings = {}) : server(store, 2, configuration(), now, 1, std::move(settings)) {
    server.group().scheduler_hooks = this;
    for (uint32_t worker = 0; worker < 2; ++worker) server.loop(worker).splits_reads = false;
  }

  static Configuration configuration() { return with_rls({{{{.name = "p", .subscription = Limit{1, 10'000}}}}}); }
  static std::string frame(size_t check_count = 1) { return frame_of(1, std::vector<Check>(check_count, {"p", "s"})); }

  bool allows_borrow() override { return true; }
  void while_holding(uint32_t) override {
    if (on_hold) std::exchange(on_hold, nullptr)();
  }

  std::shared_ptr<Pipe> connect(uint32_t worker, std::string_view protocol) {
    std::shared_ptr<Pipe> client = server.connect(worker, protocol);
    server.settle();
    return client;
  }

  void run(uint32_t worker) {
    while (server.step(worker)) continue;
  }

  // Lets the server answer what has been sent, and has the deciding take this long.
  void answer_in(uint64_t time_us) {
    on_hold = [this, time_us] { now.elapsed_ns += time_us * kNsPerUs; };
    server.run_until_asleep();
  }

  const LatencyHistogram& histogram(uint32_t worker = 0) {
    return server.worker(worker).dispatcher().timer().histogram();
  }

  ClockReading now{1'000'000, 1'000'000, 1'000'000};
  SeededStore store{2, 1};
  FakeServer server;
  std::function<void()> on_hold;
};

TEST_F(Latency, ARequestOfEachProtocolCountsOnce) {
  const std::string body = R"({"policy":"p","subscription":"s"})";
  const std::map<std::string, std::string> requests = {
      {"native", frame(7)},
      {"redis", "ADMIT p s \"\"\r\n"},
      {"http", "POST /v1/admit HTTP/1.1\r\nHost: localhost\r\nContent-Length: 33\r\n\r\n" + body},
      {"rls", h2::preface() + h2::call(1, h2::shop_request("account", "acme"))}};
  ASSERT_EQ(requests.size(), protocols().size());
  uint64_t count = 0;
  for (const auto& [protocol, request] : requests) {
    connect(0, protocol)->to_server = request;
    answer_in(70);
    EXPECT_EQ(buckets_of(histogram()), (Buckets{{100, ++count}})) << protocol;
  }
  EXPECT_EQ(histogram().total_us, 4 * 70U);
}

TEST_F(Latency, ADatagramCountsAndSoDoesItsRetry) {
  server.loop(0).datagrams_in = {{1, frame()}, {1, frame()}, {2, frame()}};
  answer_in(300);
  EXPECT_EQ(buckets_of(histogram()), (Buckets{{500, 3}}));
}

TEST_F(Latency, APipelineThatFillsSeveralBatchesCountsEveryRequest) {
  const std::shared_ptr<Pipe> client = connect(0, "redis");
  for (int count = 0; count < 1'100; ++count) client->to_server += "ADMIT p s \"\"\r\n";
  answer_in(2'000);
  EXPECT_EQ(buckets_of(histogram()), (Buckets{{2'500, 1'100}}));
  EXPECT_EQ(histogram().total_us, 1'100 * 2'000U);
}

TEST_F(Latency, ARequestWithSeveralRepliesCountsOnceAndFromItsLastByte) {
  const std::shared_ptr<Pipe> client = connect(0, "http");
  client->to_server =
      "POST /v1/admit HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 33\r\n\r\n";
  server.settle();
  ASSERT_THAT(client->to_client, testing::HasSubstr("100 Continue"));
  now.elapsed_ns += 900 * kNsPerMs;
  client->to_server = R"({"policy":"p","subscription":"s"})";
  answer_in(20);
  EXPECT_EQ(buckets_of(histogram()), (Buckets{{25, 1}}));

  connect(1, "redis")->to_server = "MULTI\r\nADMIT p s \"\"\r\nADMIT p s \"\"\r\nEXEC\r\n";
  answer_in(20);
  EXPECT_EQ(buckets_of(histogram(1)), (Buckets{{25, 4}}));
}

// Every pending batch has its own time of arrival, and one more request finds no batch at all.
TEST_F(Latency, TheWaitsForABusyShardAndForABatchAreCounted) {
  const std::shared_ptr<Pipe> holder = connect(0, "native");
  const std::shared_ptr<Pipe> waiter = connect(1, "native");
  on_hold = [&] {
    for (size_t count = 0; count < kMaxPendingBatches + 1; ++count) {
      waiter->to_server = frame();
      run(1);
      now.elapsed_ns += kNsPerMs;
    }
    EXPECT_GT(server.stalled_count, 0U);
    EXPECT_EQ(histogram(1).count(), 0U);
  };
  holder->to_server = frame();
  server.run_until_asleep();
  EXPECT_EQ(buckets_of(histogram(0)), (Buckets{{10'000, 1}}));
  EXPECT_EQ(buckets_of(histogram(1)), (Buckets{{1'000, 1}, {2'500, 1}, {5'000, 3}, {10'000, 4}}));
}

TEST_F(Latency, ATurnThatAnswersNothingDoesNotReadTheClockAgain) {
  server.worker(0).turn(now);
  server.worker(0).end_turn([] {
    ADD_FAILURE();
    return 0;
  });
}

class LatencyInCluster : public Latency {
 protected:
  LatencyInCluster() : Latency({.is_in_cluster = true}) {}
};

TEST_F(LatencyInCluster, TheWaitsForALeaderAndForItsAnswerAreCounted) {
  Forwarding& forwarding = *server.group().forwarding;
  connect(0, "native")->to_server = frame() + frame();
  run(0);
  now.elapsed_ns += 400 * kNsPerMs;
  forwarding.set_decider(Decider::leader);
  server.group().wake_all();
  run(0);

  const ForwardedBatch forwarded = forwarding.pop(0).value_or(ForwardedBatch{});
  ASSERT_NE(forwarded.batch, nullptr);
  now.elapsed_ns += 300 * kNsPerMs;
  --*forwarded.queued_count;
  server.group().wake_all();
  run(0);
  EXPECT_EQ(buckets_of(histogram()), (Buckets{{1'000'000, 2}}));
  EXPECT_EQ(histogram().total_us, 2 * 700'000U);
}

TEST_F(LatencyInCluster, APauseInReadingIsCountedOnceAndWhileItLastsUnlessItIsShort) {
  Forwarding& forwarding = *server.group().forwarding;
  const auto paused_ms_after = [&](uint64_t wait_ms) {
    now.elapsed_ns += wait_ms * kNsPerMs;
    server.group().wake_all();
    run(0);
    return server.worker(0).input_paused_ns() / kNsPerMs;
  };
  const std::shared_ptr<Pipe> client = connect(0, "native");
  const auto send = [&] {
    client->to_server = frame();
    run(0);
  };
  const auto answer_one = [&] {
    const ForwardedBatch forwarded = forwarding.pop(0).value_or(ForwardedBatch{});
    ASSERT_NE(forwarded.batch, nullptr);
    --*forwarded.queued_count;
  };
  forwarding.set_decider(Decider::leader);
  EXPECT_EQ(paused_ms_after(500), 0U);
  for (size_t count = 0; count < kMaxPendingBatches; ++count) send();
  EXPECT_EQ(paused_ms_after(500), 0U) << "no input has had to wait";

  send();
  answer_one();
  EXPECT_EQ(paused_ms_after(9), 0U);

  send();
  EXPECT_EQ(paused_ms_after(9), 0U);
  EXPECT_EQ(paused_ms_after(1), 10U);
  EXPECT_EQ(paused_ms_after(290), 300U);
  answer_one();
  EXPECT_EQ(paused_ms_after(5), 305U);
  EXPECT_EQ(paused_ms_after(500), 305U);

  send();
  EXPECT_EQ(paused_ms_after(20), 325U);
}

}  // namespace
}  // namespace sluice::test
