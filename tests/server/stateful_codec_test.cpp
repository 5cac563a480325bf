// What a codec can do beyond answering requests: keep state, write by itself, and connect outward.
#include <gtest/gtest.h>

#include <filesystem>

#include "io/net/listeners.h"
#include "tests/server/fake_server.h"
#include "tests/server/loop_or_skip.h"

namespace sluice::test {
namespace {

const Configuration kConfiguration{{{{.name = "p", .subscription = Limit{1, 10'000}}}}};

// The test's view of a ScriptedCodec, which outlives the codec.
struct Script {
  std::string to_write;
  bool wants_to_close = false;
  bool charges = false;  // each byte read is a check
  std::string read;
  uint64_t last_asked_ms = 0;
  ConnectionHandle* connection = nullptr;  // while it is open
  std::optional<std::error_code> closed_with;
};

class ScriptedCodec final : public Codec {
 public:
  explicit ScriptedCodec(Script& script) : script_(script) {}

  size_t read(std::string_view input, Batch& batch) override {
    script_.read += input;
    for (size_t count = 0; script_.charges && count < input.size(); ++count) {
      batch.add(ReplySlot{.first_check = batch.add(Check{"p", "s"})});
    }
    return input.size();
  }

  // Numbering the replies takes state that belongs to the connection.
  void write_replies(std::span<const ReplySlot> replies, const Batch& batch, Buffer& out) override {
    for (const ReplySlot& reply : replies) {
      const int64_t remaining = batch.answers()[reply.first_check].subscription.remaining;
      out.append(std::to_string(++reply_count_) + ":" + std::to_string(remaining) + " ");
    }
  }

  Next write_unprompted(uint64_t now_ms, Buffer& out) override {
    script_.last_asked_ms = now_ms;
    out.append(std::exchange(script_.to_write, {}));
    return script_.wants_to_close ? Next::close : Next::go_on;
  }

  void on_open(ConnectionHandle& connection) override { script_.connection = &connection; }
  void on_close(std::error_code connect_error) override {
    script_.connection = nullptr;
    script_.closed_with = connect_error;
  }
  [[nodiscard]] std::string refusal(std::string_view cause) const override { return std::string(cause); }

 private:
  Script& script_;
  int reply_count_ = 0;
};

class StatefulCodec : public testing::Test {
 protected:
  StatefulCodec() { server.settle(); }

  std::shared_ptr<Pipe> accept() {
    constexpr int kListener = 99;
    static Script* accepted = nullptr;
    static constexpr Protocol kScripted{.make_codec = [](const CodecSettings&) -> std::unique_ptr<Codec> {
      return std::make_unique<ScriptedCodec>(*accepted);
    }};
    accepted = &script;
    server.worker(0).connections().listen(kListener, kScripted);
    std::shared_ptr<Pipe> pipe = server.loop(0).add_client(kListener);
    server.settle();
    return pipe;
  }

  std::shared_ptr<Pipe> connect_outward() {
    server.worker(0).connections().connect({}, std::make_unique<ScriptedCodec>(script));
    return server.loop(0).last_outward;
  }

  void let_pass(uint64_t ms) {
    now.real_ms += ms;
    server.settle();
  }

  Script script;
  ClockReading now{1'000'000, 1'000'000};
  SeededStore store{2, 1};
  FakeServer server{store, 2, kConfiguration, now, 1};
};

TEST_F(StatefulCodec, GreetsFirstAndWritesItsRepliesFromItsState) {
  script = {.to_write = "hello ", .charges = true};
  const std::shared_ptr<Pipe> pipe = accept();
  EXPECT_EQ(pipe->to_client, "hello ");
  for (const char* requests : {"xx", "x"}) {
    pipe->to_server = requests;
    server.settle();
  }
  EXPECT_EQ(pipe->to_client, "hello 1:9999 2:9998 3:9997 ");
}

TEST_F(StatefulCodec, WritesWhenItAsksToAndIsAskedEverySecond) {
  const std::shared_ptr<Pipe> pipe = accept();
  script.to_write = "news";
  script.connection->request_write();
  while (server.step(0)) continue;  // no time-out wakes the worker here
  EXPECT_EQ(pipe->to_client, "news");
  let_pass(Connections::kCheckTimeoutsEveryMs);
  EXPECT_EQ(script.last_asked_ms, now.real_ms);
}

TEST_F(StatefulCodec, IsNotAskedWhileItsPeerIsFarBehind) {
  const std::shared_ptr<Pipe> pipe = accept();
  pipe->client_reads = false;
  for (const std::string& text : {std::string(Connections::kMaxUnsentBytes + 1, 'x'), std::string("end")}) {
    script.to_write = text;
    script.connection->request_write();
    server.settle();
  }
  EXPECT_EQ(script.to_write, "end");
  pipe->client_reads = true;
  server.settle();
  EXPECT_TRUE(pipe->to_client.ends_with("xend"));
}

TEST_F(StatefulCodec, ClosesAfterItsLastWords) {
  script = {.to_write = "goodbye", .wants_to_close = true};
  const std::shared_ptr<Pipe> pipe = accept();
  EXPECT_EQ(pipe->to_client, "goodbye");
  EXPECT_TRUE(pipe->server_ended);
  let_pass(Connections::kLingerMs);
  EXPECT_EQ(script.closed_with, std::error_code(0, std::generic_category()));
}

TEST_F(StatefulCodec, WritesOutwardOnlyOnceConnectedAndIsNoClient) {
  script.to_write = "hello";
  const std::shared_ptr<Pipe> pipe = connect_outward();
  let_pass(Connections::kConnectTimeoutMs - 1'000);
  EXPECT_EQ(script.to_write, "hello");
  pipe->connect_result = 0;
  let_pass(kDayMs);
  EXPECT_EQ(pipe->to_client, "hello");
  EXPECT_FALSE(script.closed_with);
  EXPECT_EQ(server.worker(0).connections().count(), 0U);
  EXPECT_EQ(server.group().connection_count, 0U);
}

TEST_F(StatefulCodec, GivesUpOnAPeerThatNeverAnswers) {
  const std::shared_ptr<Pipe> pipe = connect_outward();
  let_pass(Connections::kConnectTimeoutMs);
  EXPECT_TRUE(pipe->server_closed);
  EXPECT_EQ(script.closed_with, std::make_error_code(std::errc::timed_out));
}

// One worker on a real loop, which connects to its own Redis port.
class Outward : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    loop = loop_or_skip(GetParam());
    if (IsSkipped()) return;
    worker.emplace(group, 0, *loop);
    worker->connections().listen(listeners.stream(0), protocol_named("redis"));
  }

  template <class Condition>
  void run_until(Condition condition) {
    while (!condition()) {
      worker->wait();
      worker->turn(now);
    }
  }

  static auto descriptor_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

  ClockReading now{1'000'000, 1'000'000};
  SeededStore store{1, 1};
  Rules rules{kConfiguration, store.opening_history(), 0};
  WorkerGroup group{tables_of(store, 1), {}, rules};
  Listeners listeners{{"--resp-port", "127.0.0.1", "0"}};
  std::optional<Worker> worker;
  std::unique_ptr<Loop> loop;
};

TEST_P(Outward, AsksAServerThousandsOfTimesAndLeavesNothingOpen) {
  const auto before = descriptor_count();
  for (int count = 1; count <= 2'000; ++count) {
    Script script{.to_write = "ADMIT p s r\r\n"};
    worker->connections().connect(listeners.address(), std::make_unique<ScriptedCodec>(script));
    run_until([&] { return script.read.ends_with("\r\n"); });
    ASSERT_EQ(script.read, "*4\r\n+admitted\r\n:0\r\n:-1\r\n:" + std::to_string(10'000 - count) + "\r\n");
    script.wants_to_close = true;
    script.connection->request_write();
    run_until([&] { return !worker->connections().has_any(); });
    ASSERT_EQ(script.closed_with, std::error_code(0, std::generic_category()));
  }
  EXPECT_EQ(descriptor_count(), before);
}

TEST_P(Outward, HearsOfARefusal) {
  // Bound, so that the port is ours, but not listening.
  const Descriptor deaf(socket(AF_INET, SOCK_STREAM, 0), "socket");
  const Address any_port = resolve_address("127.0.0.1:0");
  ASSERT_EQ(bind(deaf.get(), any_port.data(), any_port.size), 0);
  const auto before = descriptor_count();
  for (int count = 0; count < 2'000; ++count) {
    Script script{.to_write = "never sent"};
    worker->connections().connect(local_address(deaf.get()), std::make_unique<ScriptedCodec>(script));
    run_until([&] { return script.closed_with.has_value(); });
    ASSERT_EQ(script.closed_with, std::make_error_code(std::errc::connection_refused));
    ASSERT_EQ(script.to_write, "never sent");
  }
  Script script;
  const Address absent = resolve_address("unix:" + testing::TempDir() + "sluice-absent");
  EXPECT_THROW(worker->connections().connect(absent, std::make_unique<ScriptedCodec>(script)), std::system_error);
  EXPECT_EQ(descriptor_count(), before);
}

INSTANTIATE_TEST_SUITE_P(Loops, Outward, testing::Bool(),
                         [](const auto& each) { return each.param ? "uring" : "epoll"; });

}  // namespace
}  // namespace sluice::test
