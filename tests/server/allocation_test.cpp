// After start-up, deciding allocates nothing: counted at malloc, with real loops and sockets.
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <set>

#include "io/base/hold_id_text.h"
#include "io/net/listeners.h"
#include "io/protocol/native/long_frames.h"
#include "sluice/limiter.h"
#include "tests/server/fake_server.h"
#include "tests/server/loop_or_skip.h"
#include "tests/support/codec_driver.h"
#include "tests/support/door_rules.h"
#include "tests/support/grpc_frames.h"

namespace {
thread_local uint64_t allocation_count = 0;
}  // namespace

// A sanitizer owns malloc, and offers a hook instead.
#ifdef SLUICE_SANITIZED
extern "C" void __sanitizer_malloc_hook(const volatile void*, size_t) { ++allocation_count; }
#else
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);
void* malloc(size_t size) { return ++allocation_count, __libc_malloc(size); }
void* calloc(size_t count, size_t size) { return ++allocation_count, __libc_calloc(count, size); }
void* realloc(void* old, size_t size) { return ++allocation_count, __libc_realloc(old, size); }
void* aligned_alloc(size_t alignment, size_t size) { return ++allocation_count, __libc_memalign(alignment, size); }
}
#endif

namespace sluice::test {
namespace {

const PolicySet kPolicies{
    .policies = {{.name = "p", .period_ms = 1'000, .resource = Limit{1, 2}, .subscription = Limit{5, 20}},
                 {.name = "daily", .subscription = Limit{.quota = 15}, .window = Window::day},
                 {.name = "jobs", .subscription = Limit{.concurrent = 12}, .hold_ms = 1'000}},
    .plans = {{"pro", {{"p", {}, Limit{6, 30, 10}}}}}};

// A group of every kind of policy, a settlement, a new hold, and the renewal and the release of an older one.
constexpr size_t kRuleCheckCount = 7;
std::array<Check, kRuleCheckCount> rule_checks(std::string_view name, uint64_t hold_id) {
  return {{{.policy = "p", .subscription = name, .resource = "r", .group_size = 3},
           {"daily", name},
           {"jobs", "everyone"},
           {"daily", name, "", "", 2, Operation::settle},
           {.policy = "jobs", .subscription = name, .operation = Operation::acquire},
           {.operation = Operation::renew, .hold_id = hold_id},
           {.operation = Operation::release, .hold_id = hold_id}}};
}

// Of the names that the tests use, these have settings.
const std::map<std::string, TenantSettings> kTenants{
    {"1100", {.plan = "pro"}}, {"1101", {.blocked = true}}, {"1102", {.exempt = true}}};

Configuration with_routes() {
  return {.limits = kPolicies,
          .routes =
              {{.path = "/t/{t}/{r}", .policy = "p", .subscription = "{t}", .resource = "{r}"},
               {.path = "/in/{place}/{t}", .policy = "p", .subscription = "{t}", .resource = "r", .region = "{place}"},
               {.path = "/all/{t}",
                .limits = {{"p", {"{t}"}, {"{bearer}"}},
                           {"daily", {"{header:X-Absent}", "{client}"}, {}, 0},
                           {"daily", {"{t}/{host}/{method}/{query:key}/{cookie:id}"}}}}},
          .headers = LimitHeaders::both,
          .x_ratelimit_headers = true};
}

template <class Work>
uint64_t allocations_in(Work work) {
  const uint64_t before = allocation_count;
  work();
  return allocation_count - before;
}

TEST(Allocation, IsNoticed) {
  EXPECT_GT(allocations_in([] { Limiter(kPolicies, 100); }), 0U);
}

TEST(Allocation, NoneInTheEngine) {
  Limiter limiter(kPolicies, 100);
  std::array<uint64_t, 5> by_verdict{};
  for (uint64_t round = 0; round < 5'000; ++round) {
    if (round % 1'000 == 999) limiter.reload({{{"p", 1'000, Refill::smooth, Limit{1, 3}, Limit{5, 20}}}}, 0);
    const std::string name = std::to_string(round % 400);
    const std::array<Check, 7> checks{{{"p", name, "r"},
                                       {"p", "hot", "r"},
                                       {"p", name, "r", "", 99},
                                       {"p", "other", "r", "west", 1, Operation::refund},
                                       {"p", name, "", "", 0},
                                       {"unknown", name},
                                       {"", name, "", "", 1, Operation::throttle, 0, {2, 1'000'000'000}}}};
    std::array<Answer, checks.size()> answers;
    ASSERT_EQ(allocations_in([&] {
                limiter.decide(checks, answers, round * kNsPerMs);
                if (round % 500 == 0) limiter.sweep(round * kNsPerMs);
              }),
              0U);
    for (const Answer& answer : answers) ++by_verdict[static_cast<size_t>(answer.verdict)];
  }
  for (const uint64_t count : by_verdict) EXPECT_GT(count, 0U);
}

TEST(Allocation, NoneInTheEngineForGroupsQuotasHoldsAndTenants) {
  Limiter limiter(kPolicies, 1'000);
  for (const auto& [name, settings] : kTenants) limiter.set_tenant(name, settings, 0);
  std::array<Answer, kRuleCheckCount> answers;
  std::set<Verdict> verdicts;
  for (uint64_t round = 0; round < 5'000; ++round) {
    const std::string name = std::to_string(1'000 + round / 10);
    const auto checks = rule_checks(name, answers[4].hold.id);
    ASSERT_EQ(allocations_in([&] { limiter.decide(checks, answers, round * 20 * kNsPerMs); }), 0U);
    for (const Answer& answer : answers) verdicts.insert(answer.verdict);
  }
  for (const Verdict verdict : {Verdict::admitted, Verdict::throttled, Verdict::blocked})
    EXPECT_TRUE(verdicts.contains(verdict));
}

TEST(Allocation, NoneForRlsCallsAsJsonOrInNativeFrames) {
  const auto post = [](const std::string& body) {
    return "POST /json HTTP/1.1\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
  };
  const std::string posts = post(R"({"domain":"shop","hitsAddend":1e1,"descriptors":[{"entries":[{"key":"account"}]},)"
                                 R"({"entries":[{"key":"closed","value":"caf\u00e9"}]}]})") +
                            post(R"({"unknown":1})") + post("{") + "GET /healthcheck HTTP/1.1\r\n\r\n";
  // It matches the rule for every account, and misses the account "friend" by its case.
  const std::string message = "\n\4shop\22\23\n\21\n\7account\22\6Friend";
  std::string frame = std::string(wire::kHeaderBytes, '\0') + message;
  wire::put_header(frame.data(), wire::Type::rls_call, 1, 1, message.size());

  CodecDriver driver(with_rls({}, {{shop_domain()}, {.headers = RlsHeaderNames{}}}));
  const auto http = make_sample_http_codec();
  const auto native = make_native_codec();
  Buffer out;
  for (int round = 0; round < 2'000; ++round) {
    out.clear();
    const uint64_t count = allocations_in([&] {
      http->read(posts, driver.batch);
      native->read(frame, driver.batch);
      driver.finish(out);
    });
    ASSERT_TRUE(round == 0 || count == 0) << count << " allocations in round " << round;
  }
  EXPECT_TRUE(out.view().starts_with("HTTP/1.1 429 "));
  EXPECT_NE(out.view().find("friend"), std::string_view::npos);
}

// Two workers take turns on this thread. Only the first has sockets. Some borrows fail, so that checks are queued, and
// groups are parked and reserve their shards.
class WorkerAllocation : public testing::TestWithParam<bool>, public SchedulerHooks {
 protected:
  void SetUp() override {
    group.scheduler_hooks = this;
    for (const auto& [name, settings] : kTenants) group.tenants.set(rules.policies, name, settings);
    for (uint32_t index = 0; index < 2; ++index) {
      loops.push_back(loop_or_skip(GetParam()));
      if (IsSkipped()) return;
      workers.emplace_back(group, index, *loops.back());
    }
  }

  // Sends the request, and returns what the workers allocated until they had decided that many checks, and replied.
  uint64_t exchange(const Descriptor& client, const std::string& request, uint64_t check_count) {
    const auto decided = [&] {
      return workers[0].dispatcher().shards().counts().decided + workers[1].dispatcher().shards().counts().decided;
    };
    const uint64_t goal = decided() + check_count;
    EXPECT_EQ(send(client.get(), request.data(), request.size(), 0), static_cast<ssize_t>(request.size()));
    now.server_ns += 20 * kNsPerMs;
    return allocations_in([&] {
      for (bool has_reply = false; !has_reply || decided() < goal;) {
        for (Worker& worker : workers) {
          worker.poll();
          worker.turn(now);
          worker.end_turn([&] { return now.elapsed_ns; });
        }
        has_reply |= recv(client.get(), reply.data(), reply.size(), MSG_DONTWAIT) > 0;
      }
    });
  }

  // `request_for(round, names)` asks that many checks for each name. If it is more than one, they have a group.
  template <class RequestFor>
  void expect_none(int type, std::string_view protocol, const RequestFor& request_for, size_t checks_per_name = 1) {
    listeners.emplace(Listeners::Options{"--port", "127.0.0.1", "0", 1, true});
    loops[0]->receive_datagrams(listeners->datagrams(0));
    workers[0].connections().listen(listeners->stream(0), protocol_named(protocol));
    const Descriptor client(socket(AF_INET, type, 0), "socket");
    ASSERT_EQ(connect(client.get(), listeners->address().data(), listeners->address().size), 0);

    // Buffers grow to fit the longest replies, which are refusals; those begin within the first rounds.
    constexpr uint64_t kWarmRounds = 40;
    for (uint64_t round = 0; round < 300; ++round) {
      std::vector<std::string> names(8);
      for (size_t at = 0; at < names.size(); ++at) names[at] = std::to_string(1'000 + round / 10 * 8 + at);
      if (round == 200) workers[0].dispatcher().shards().start_pass(0);
      const uint64_t count = exchange(client, request_for(round, names), names.size() * checks_per_name);
      ASSERT_TRUE(round < kWarmRounds || count == 0) << count << " allocations in round " << round;
    }
    for (uint32_t index = 0; index < 2; ++index) {
      EXPECT_GT(look_at(group.shard(index), &Shard::total_counts).admitted, 0U);
      EXPECT_GT(look_at(group.shard(index), &Shard::total_counts).throttled, 0U);
    }
    const ShardBorrower::Counts& counts = workers[0].dispatcher().shards().counts();
    EXPECT_GT(checks_per_name == 1 ? counts.queued : counts.reservations, 0U);
    EXPECT_EQ(workers[0].dispatcher().counts().errors, 0U);
  }

  bool allows_borrow() override { return ++borrow_count % 9 > 2; }
  void while_holding(uint32_t) override {}

  static std::string native_request(uint64_t round, const std::vector<std::string>& names) {
    std::vector<Check> checks;
    checks.reserve(names.size());
    for (const std::string& name : names) checks.push_back({"p", name, "r"});
    return frame_of(round, checks);
  }

  // For a request to renew and release.
  uint64_t new_hold() {
    const Check check{.policy = "jobs", .subscription = "held", .operation = Operation::acquire};
    Task task;
    TaskMaker(rules.policies).make(check, task);
    return look_at(group.shard(shard_of(task.subscription_key, 2)), [&](Shard& shard) {
      Answer answer;
      shard.decide({&check, 1}, {&answer, 1}, now.server_ns);
      EXPECT_TRUE(answer.admitted());
      return answer.hold.id;
    });
  }

  void expect_none_in_long_frames(int type) {
    const auto request_for = [&](uint64_t round, const std::vector<std::string>& names) {
      std::string frame(wire::kMaxDatagramBytes, '\0');
      char* end = frame.data() + wire::kHeaderBytes;
      for (const std::string& name : names) {
        for (const Check& check : rule_checks(name, new_hold())) end = wire::put_long_check(end, check, true);
      }
      frame.resize(end - frame.data());
      wire::put_header(frame.data(), wire::Type::long_checks, round, names.size() * kRuleCheckCount,
                       frame.size() - wire::kHeaderBytes);
      return frame;
    };
    expect_none(type, "native", request_for, kRuleCheckCount);
  }

  // Sends each text for each name, with the name in place of NAME and a new hold's id in place of HOLD.
  void expect_none_in_texts(std::string_view protocol, const std::vector<std::string>& texts, size_t checks_per_name,
                            std::string (*wrap)(const std::string& text)) {
    const auto request_for = [&](uint64_t, const std::vector<std::string>& names) {
      std::string requests;
      for (const std::string& name : names) {
        const uint64_t id = checks_per_name == kRuleCheckCount ? new_hold() : 0;
        const std::map<std::string, std::string> words{{"NAME", name}, {"HOLD", std::string(HoldIdText(id).view())}};
        for (std::string text : texts) {
          for (const auto& [word, value] : words) {
            for (size_t at = text.find(word); at != text.npos; at = text.find(word))
              text.replace(at, word.size(), value);
          }
          requests += wrap(text);
        }
      }
      return requests;
    };
    expect_none(SOCK_STREAM, protocol, request_for, checks_per_name);
  }

  static auto text_request(const std::string& before, const std::string& after) {
    return [=](uint64_t, const std::vector<std::string>& names) {
      std::string request;
      for (const std::string& name : names) request.append(before).append(name).append(after);
      return request;
    };
  }

  ClockReading now{1'000'000, 1'000'000};
  SeededStore store{2, 1, 4'000};
  Rules rules{with_routes(), store.opening_history(), 0};
  WorkerGroup group{tables_of(store, 2), {}, rules};
  std::optional<Listeners> listeners;
  std::deque<Worker> workers;
  std::vector<std::unique_ptr<Loop>> loops;
  uint64_t borrow_count = 0;
  std::array<char, 65'536> reply;
};

TEST_P(WorkerAllocation, NoneOverNativeTcp) { expect_none(SOCK_STREAM, "native", native_request); }
TEST_P(WorkerAllocation, NoneOverNativeUdp) { expect_none(SOCK_DGRAM, "native", native_request); }
TEST_P(WorkerAllocation, NoneAtTheHttpGate) {
  expect_none(SOCK_STREAM, "http", text_request("GET /v1/gate/t/", "/r HTTP/1.1\r\nHost: localhost\r\n\r\n"));
}
TEST_P(WorkerAllocation, NoneForARegionFromThePath) {
  expect_none(
      SOCK_STREAM, "http",
      text_request("GET /v1/gate/in/South%20Central%20United%20States/", " HTTP/1.1\r\nHost: localhost\r\n\r\n"));
}
TEST_P(WorkerAllocation, NoneForRedisAdmit) {
  expect_none(SOCK_STREAM, "redis", text_request("*4\r\n$5\r\nADMIT\r\n$1\r\np\r\n$4\r\n", "\r\n$1\r\nr\r\n"));
}

std::string admit_request(const std::string& body) {
  return "POST /v1/admit HTTP/1.1\r\nHost: localhost\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
         body;
}
std::string json_check(const std::string& name) {
  return R"({"policy":"p","subscription":")" + name +
         R"(","resource":"a name that is long, and caf\u00e9","cost":1.0})";
}

TEST_P(WorkerAllocation, NoneForHttpAdmitOfOneCheck) {
  expect_none(SOCK_STREAM, "http", [](uint64_t, const std::vector<std::string>& names) {
    std::string requests;
    for (const std::string& name : names) requests += admit_request(json_check(name));
    return requests;
  });
}
TEST_P(WorkerAllocation, NoneForHttpAdmitOfAnArray) {
  expect_none(SOCK_STREAM, "http", [](uint64_t round, const std::vector<std::string>& names) {
    // Every other body is longer than the buffer that a connection keeps for itself.
    std::string body = "[" + std::string(round % 2 * 8'000, ' ');
    for (const std::string& name : names) body += json_check(name) + ',';
    body.back() = ']';
    return admit_request(body);
  });
}

TEST_P(WorkerAllocation, NoneForLongFramesOverTcp) { expect_none_in_long_frames(SOCK_STREAM); }
TEST_P(WorkerAllocation, NoneForLongFramesOverUdp) { expect_none_in_long_frames(SOCK_DGRAM); }
TEST_P(WorkerAllocation, NoneForRedisGroupsSettlementsAndHolds) {
  expect_none_in_texts("redis",
                       {R"(ADMITALL p NAME r 1 daily NAME "" 1 jobs everyone "" 1)", R"(SETTLE daily NAME "" 2)",
                        R"(ACQUIRE jobs NAME "")", "RENEW HOLD", "RELEASE HOLD"},
                       kRuleCheckCount, [](const std::string& command) { return command + "\r\n"; });
}
TEST_P(WorkerAllocation, NoneForHttpGroupsSettlementsAndHolds) {
  const std::string all = R"({"all":[{"policy":"p","subscription":"NAME","resource":"r"},)"
                          R"({"policy":"daily","subscription":"NAME"},{"policy":"jobs","subscription":"everyone"}]})";
  expect_none_in_texts("http",
                       {all, R"({"policy":"daily","subscription":"NAME","cost":2,"settle":true})",
                        R"({"policy":"jobs","subscription":"NAME"})", R"({"renew":"HOLD"})", R"({"release":"HOLD"})"},
                       kRuleCheckCount, admit_request);
}
TEST_P(WorkerAllocation, NoneAtAGateWithThreeLimitsAndEveryKindOfKey) {
  const std::string headers = "Host: localhost\r\nCookie: id=7\r\nAuthorization: Bearer " + std::string(900, 't');
  expect_none_in_texts("http", {"GET /v1/gate/all/NAME?key=k HTTP/1.1\r\n" + headers}, 3,
                       [](const std::string& head) { return head + "\r\n\r\n"; });
}

INSTANTIATE_TEST_SUITE_P(Loops, WorkerAllocation, testing::Bool(),
                         [](const auto& each) { return each.param ? "uring" : "epoll"; });

// The parameters are whether it runs on io_uring, and how many shards there are.
class GrpcAllocation : public testing::TestWithParam<std::tuple<bool, uint32_t>>, public SchedulerHooks {
 protected:
  bool allows_borrow() override { return shard_count == 1 || ++borrow_count % 9 > 2; }
  void while_holding(uint32_t) override {}

  // Calls for new names, with a header that pushes others out of HPACK's table, and all else that an Envoy sends.
  static std::string round_from(uint32_t& id) {
    std::string input = h2::ping();
    for (int count = 0; count < 32; ++count, id += 2) {
      const std::string name = std::to_string(100'000 + id);
      const std::string message = h2::prefixed(h2::shop_request(count % 2 ? "account" : "closed", name, 1 + count % 3));
      const std::string block = h2::header_block(h2::call_headers()) + h2::header_block({{"trace", name}}, true);
      input +=
          h2::frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, id, block) + h2::data(id, message.substr(0, 9), false);
      if (count % 8 != 0) input += h2::data(id, message.substr(9));
      if (count % 4 == 0) input += h2::cancel(id);
    }
    input += h2::call(id, "", h2::kCheckPath) + h2::call(id + 2, "");
    input += h2::call(id + 4, h2::shop_request("account", "last"));
    id += 6;
    return input;
  }

  const uint32_t shard_count = std::get<1>(GetParam());
  uint64_t borrow_count = 0;
};

TEST_P(GrpcAllocation, NoneOnceWarm) {
  SeededStore store(shard_count, 1, 40'000);
  const Rules rules(with_rls({}), store.opening_history(), 0);
  WorkerGroup group(tables_of(store, shard_count), {}, rules);
  group.scheduler_hooks = this;
  const Listeners listeners({"--rls-port", "127.0.0.1", "0", 1});
  std::deque<Worker> workers;
  std::vector<std::unique_ptr<Loop>> loops;
  for (uint32_t index = 0; index < shard_count; ++index) {
    loops.push_back(loop_or_skip(std::get<0>(GetParam())));
    if (IsSkipped()) return;
    workers.emplace_back(group, index, *loops.back());
  }
  workers[0].connections().listen(listeners.stream(0), protocol_named("rls"));
  const Descriptor client(socket(AF_INET, SOCK_STREAM, 0), "socket");
  ASSERT_EQ(connect(client.get(), listeners.address().data(), listeners.address().size), 0);

  ClockReading now{1'000'000, 1'000'000};
  h2::Transcript heard;
  std::array<char, 65'536> reply;
  uint32_t id = 1;
  for (int round = 0; round < 300; ++round) {
    const std::string input = (round == 0 ? h2::preface() : "") + round_from(id);
    ASSERT_EQ(send(client.get(), input.data(), input.size(), 0), static_cast<ssize_t>(input.size()));
    now = {now.server_ns + 20 * kNsPerMs, now.real_ms + 20};
    uint64_t count = 0;
    while (!heard.streams[id - 2].has_ended) {
      ASSERT_FALSE(heard.goaway);
      count += allocations_in([&] {
        for (Worker& worker : workers) {
          worker.poll();
          worker.turn(now);
          worker.end_turn([&] { return now.elapsed_ns; });
        }
      });
      const ssize_t size = recv(client.get(), reply.data(), reply.size(), MSG_DONTWAIT);
      if (size > 0) heard.add({reply.data(), static_cast<size_t>(size)});
    }
    ASSERT_EQ(heard.streams[id - 2].headers["grpc-status"], "0");
    ASSERT_TRUE(round < 40 || count == 0) << count << " allocations in round " << round;
  }
  EXPECT_EQ(workers[0].dispatcher().shards().counts().queued > 0, shard_count > 1);
}

INSTANTIATE_TEST_SUITE_P(LoopsAndShards, GrpcAllocation, testing::Combine(testing::Bool(), testing::Values(1, 4)));

}  // namespace
}  // namespace sluice::test
