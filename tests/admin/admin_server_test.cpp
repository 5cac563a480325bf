#include "io/admin/admin_server.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <mutex>

#include "io/admin/admin_client.h"
#include "io/admin/http_message.h"
#include "io/net/address.h"
#include "io/stats/status_pages.h"

namespace sluice {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr std::string_view kHealth = "GET /healthz HTTP/1.0\r\n\r\n";
constexpr std::string_view kLongPoll = "POST /wait HTTP/1.0\r\n\r\n";
constexpr std::string_view kLongRead = "GET /long HTTP/1.0\r\n\r\n";
constexpr size_t kLongBytes = 4 << 20;  // more than the kernel takes from us for a client that does not read

class Peer {
 public:
  Peer(const Address& server, std::string_view bytes) : fd_(socket(AF_INET, SOCK_STREAM, 0)) {
    const timeval patience{60, 0};
    setsockopt(fd_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    EXPECT_EQ(connect(fd_, server.data(), server.size), 0);
    write(bytes);
  }
  Peer(const Peer&) = delete;
  ~Peer() { close(fd_); }

  void write(std::string_view bytes) const { send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL); }
  void stop_writing() const { shutdown(fd_, SHUT_WR); }

  [[nodiscard]] std::string read_some() const {
    std::string bytes(1 << 16, '\0');
    const ssize_t count = recv(fd_, bytes.data(), bytes.size(), 0);
    EXPECT_TRUE(count >= 0 || errno == ECONNRESET) << "the server neither answered nor closed";
    return bytes.substr(0, std::max<ssize_t>(count, 0));
  }

  [[nodiscard]] std::string read_to_end() const {
    std::string all;
    for (std::string more; !(more = read_some()).empty();) all += more;
    return all;
  }

 private:
  int fd_;
};

// An admin server whose handler echoes each request, except on a few special paths.
class AdminPort : public testing::Test {
 protected:
  void start(AdminLimits limits = {}, AdminHost host = {}) {
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    address = resolve_address("127.0.0.1", 0);
    ASSERT_EQ(bind(fd, address.data(), address.size) | listen(fd, 64), 0);
    address = local_address(fd);
    server.emplace(
        fd, AdminAccess{},
        [this](const AdminRequest& request, Respond respond) { handle(request, std::move(respond)); }, limits,
        std::move(host));
  }

  void handle(const AdminRequest& request, Respond respond) {
    if (request.path == "/throw") throw std::runtime_error("broken");
    if (request.path == "/throw-anything") throw 7;
    if (request.path == "/no-memory") throw std::bad_alloc();
    if (request.path == "/drop") return;
    if (request.path == "/long") return respond({200, std::string(kLongBytes, 'x')});
    if (request.path == "/refuse") return respond(admin_error(409, "Conflict", "\"a\\b\" \033[2J\xff"));
    if (request.path != "/wait") {
      return respond({200, request.method + request.path + request.idempotency_key + request.body});
    }
    const std::lock_guard lock(mutex);
    waiting.push_back(std::move(respond));
    arrived.notify_one();
  }

  Respond next_waiting() {
    std::unique_lock lock(mutex);
    arrived.wait(lock, [&] { return !waiting.empty(); });
    Respond respond = waiting.front();
    waiting.pop_front();
    return respond;
  }

  // A handler's thread that does nothing until the test runs next_job().
  AdminHost stepped_host() {
    return {.post = [this](std::function<void()> job) {
      const std::lock_guard lock(mutex);
      jobs.push_back(std::move(job));
      arrived.notify_one();
    }};
  }

  std::function<void()> next_job() {
    std::unique_lock lock(mutex);
    arrived.wait(lock, [&] { return !jobs.empty(); });
    std::function<void()> job = std::move(jobs.front());
    jobs.pop_front();
    return job;
  }

  // The server reads connections in the order they came, so it has then read the short requests of all earlier ones.
  void let_server_catch_up() const { EXPECT_THAT(ask(kHealth), EndsWith("ok\n")); }

  [[nodiscard]] std::string ask(std::string_view bytes) const { return Peer(address, bytes).read_to_end(); }

  Address address;
  std::mutex mutex;
  std::condition_variable arrived;
  std::deque<Respond> waiting;
  std::deque<std::function<void()>> jobs;
  std::optional<AdminServer> server;
};

TEST_F(AdminPort, TheClientCarriesRequestsAndRefusals) {
  start();
  const AdminClient client(to_string(address), "");
  const std::string body(kMaxAdminBodyBytes, 'b');
  EXPECT_EQ(client.call({"PUT", "/a%2Fb?api-version=1", body, "key"}), "PUT/a%2Fbkey" + body);
  EXPECT_THAT([&] { client.call({"GET", "/refuse"}); }, ThrowsMessage<AdminRefusal>(StartsWith(R"("a\b" \x1b[2J)")));
  EXPECT_THAT([&] { client.call({"GET", "/throw"}); }, ThrowsMessage<AdminRefusal>("broken"));
  EXPECT_THAT([&] { client.call({"GET", "/wait"}, 0s); }, ThrowsMessage<std::runtime_error>(HasSubstr("timed out")));
  EXPECT_THROW(client.call({"POST", "/", "", "key\r\nOrigin: x"}), std::invalid_argument);
}

TEST_F(AdminPort, PipelinedRequestsKeepTheirOrderBehindALongPoll) {
  start();
  const Peer peer(address, "POST /wait HTTP/1.1\r\n\r\nHEAD /head HTTP/1.1\r\n\r\n");
  const Respond respond = next_waiting();
  peer.write("PUT /last HTTP/1.1\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n!\r\n0\r\n\r\n");
  respond({200, "first"});
  respond({200, "again"});
  EXPECT_THAT(peer.read_to_end(), testing::MatchesRegex(".*firstHTTP.*Length: 8\r\n\r\nHTTP.*PUT/last!"));
}

TEST_F(AdminPort, AClientThatExpectsItIsToldToContinue) {
  start();
  const Peer peer(address, "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n");
  EXPECT_EQ(peer.read_some(), "HTTP/1.1 100 Continue\r\n\r\n");
  peer.write("!");
  EXPECT_THAT(peer.read_some(), EndsWith("PUT/!"));
}

TEST_F(AdminPort, SlowClientsRunOutOfTimeButLongPollsDoNot) {
  start({.transfer_time = 200ms, .idle_time = 400ms});
  const Peer poll(address, kLongPoll);
  const Respond respond = next_waiting();
  const Peer gone(address, kLongPoll);
  const Respond too_late = next_waiting();
  gone.stop_writing();
  const Peer idle(address, "");
  EXPECT_THAT(ask("GET /"), AllOf(StartsWith("HTTP/1.1 408"), HasSubstr("200 ms")));
  EXPECT_EQ(idle.read_to_end(), "");
  EXPECT_EQ(gone.read_to_end(), "");
  too_late({});
  respond({200, "at last"});
  EXPECT_THAT(poll.read_to_end(), EndsWith("at last"));
}

TEST_F(AdminPort, AClientThatHasOnlyStoppedWritingIsAnswered) {
  start();
  const Peer peer(address, kLongPoll);
  peer.stop_writing();
  const Respond respond = next_waiting();
  EXPECT_THAT(ask(kHealth), EndsWith("ok\n"));
  respond({200, "still here"});
  EXPECT_THAT(peer.read_to_end(), EndsWith("still here"));
}

TEST_F(AdminPort, AtTheConnectionLimitTheIdleGiveWayAndLongPollsStay) {
  start({.connections = 3, .pending_changes = 1});
  const Peer poll(address, kLongPoll);
  const Respond respond = next_waiting();
  const Peer oldest(address, "");
  const Peer newer(address, "");
  EXPECT_THAT(ask("GET /polite HTTP/1.0\r\n\r\n"), EndsWith("GET/polite"));
  EXPECT_THAT(oldest.read_to_end(), HasSubstr("at most 3 connections"));
  EXPECT_THAT(ask(kLongPoll), AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("at most 1 requests")));
  respond({204});
  EXPECT_THAT(poll.read_to_end(), StartsWith("HTTP/1.1 204"));
}

TEST_F(AdminPort, UnfinishedRequestsShareOneBudget) {
  start({.buffered_bytes = 1500});
  const Peer slow(address,
                  "PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 9999\r\n\r\n" + std::string(1000, 'a'));
  EXPECT_THAT(slow.read_some(), HasSubstr("Continue"));
  EXPECT_THAT(ask("PUT / HTTP/1.0\r\nContent-Length: 1000\r\n\r\n" + std::string(1000, 'b')), EndsWith("bbb"));
  EXPECT_THAT(slow.read_to_end(), HasSubstr("1500 bytes in all"));
}

TEST_F(AdminPort, AResponseBeforeTheEndIsSentAndOneAfterItIsHarmless) {
  start();
  const Peer answered(address, kLongPoll);
  const Respond in_time = next_waiting();
  const Peer unanswered(address, kLongPoll);
  const Respond too_late = next_waiting();
  in_time({200, "bye"});
  server.reset();
  too_late({});
  EXPECT_THAT(answered.read_to_end(), EndsWith("bye"));
  EXPECT_EQ(unanswered.read_to_end(), "");
}

TEST_F(AdminPort, AHalfClosedConnectionIsClosedAfterItsReplies) {
  start({.transfer_time = 1h, .idle_time = 1h});
  const Peer peer(address, "POST /wait HTTP/1.1\r\n\r\nGET /second HTTP/1.1\r\n\r\n");
  const Respond respond = next_waiting();
  peer.stop_writing();
  let_server_catch_up();
  respond({200, "first"});
  EXPECT_THAT(peer.read_to_end(), AllOf(HasSubstr("first"), EndsWith("GET/second")));
}

TEST_F(AdminPort, AHandlerThatFailsInAnyWayCostsOneRequest) {
  start();
  const Peer poll(address, kLongPoll);
  const Respond respond = next_waiting();
  for (const std::string path : {"/throw", "/throw-anything", "/no-memory", "/drop"}) {
    EXPECT_THAT(ask("POST " + path + " HTTP/1.0\r\n\r\n"), StartsWith("HTTP/1.1 500")) << path;
  }
  respond({200, "still here"});
  EXPECT_THAT(poll.read_to_end(), EndsWith("still here"));
}

TEST_F(AdminPort, ThePortOutlivesAFailureOnItsOwnThread) {
  start({}, {.post = [calls = 0](const std::function<void()>& job) mutable {
          if (calls++ == 0) throw std::bad_alloc();
          job();
        }});
  EXPECT_EQ(ask("GET /first HTTP/1.0\r\n\r\n"), "");
  EXPECT_THAT(ask("GET /second HTTP/1.0\r\n\r\n"), EndsWith("GET/second"));
}

TEST_F(AdminPort, ACrowdOfReadsDelaysTheOtherLanesByOneRequestAndLeavesThemRoom) {
  start({.connections = 8, .pending_changes = 3}, stepped_host());
  std::deque<Peer> crowd;
  while (crowd.size() < 8) crowd.emplace_back(address, "GET /list HTTP/1.0\r\n\r\n");
  let_server_catch_up();
  const Peer metrics(address, "GET /metrics HTTP/1.0\r\n\r\n");
  const std::array first_jobs{next_job(), next_job()};
  const Peer change(address, "PUT /change HTTP/1.0\r\n\r\n");
  next_job()();
  first_jobs[1]();
  EXPECT_THAT(metrics.read_to_end(), EndsWith("GET/metrics"));
  EXPECT_THAT(change.read_to_end(), EndsWith("PUT/change"));
}

TEST_F(AdminPort, QueuedRequestsAreLimitedAndLeaveWithTheirClients) {
  start({.lane_bytes = 5, .transfer_time = 200ms}, stepped_host());
  const auto put = [](const std::string& body) { return "PUT / HTTP/1.0\r\nContent-Length: 3\r\n\r\n" + body; };
  const Peer first(address, put("one"));
  const std::function<void()> first_job = next_job();
  const Peer gone(address, put("two"));
  let_server_catch_up();
  EXPECT_THAT(ask(put("six")), AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("5 bytes")));
  gone.stop_writing();
  EXPECT_EQ(gone.read_to_end(), "");
  const Peer last(address, put("ten"));
  first_job();
  next_job()();
  EXPECT_THAT(last.read_to_end(), EndsWith("PUT/ten"));
}

TEST_F(AdminPort, UnreadRepliesGiveWayToThoseWhoRead) {
  start({.lane_bytes = kLongBytes - 1, .stall_time = 50ms, .transfer_time = 1h});
  const Peer stalled(address, kLongRead);
  EXPECT_THAT(stalled.read_some(), StartsWith("HTTP/1.1 200"));
  EXPECT_GT(ask(kLongRead).size(), kLongBytes);
  EXPECT_LT(stalled.read_to_end().size(), kLongBytes / 2);
}

TEST_F(AdminPort, ThoseWhoReadWaitForRoomAndAreNotCut) {
  start({.lane_bytes = kLongBytes - 1, .stall_time = 1h});
  std::deque<Peer> readers;
  while (readers.size() < 6) readers.emplace_back(address, kLongRead);
  EXPECT_THAT(ask("GET /metrics HTTP/1.0\r\n\r\n"), EndsWith("GET/metrics"));
  for (const Peer& reader : readers) EXPECT_GT(reader.read_to_end().size(), kLongBytes);
}

TEST_F(AdminPort, LongPollsThatAreAnsweredTogetherStayWithinTwiceTheLane) {
  start({.lane_bytes = kLongBytes / 4, .stall_time = 1h});
  const Peer older(address, kLongPoll);
  const Respond first = next_waiting();
  const Peer newer(address, kLongPoll);
  const Respond second = next_waiting();
  first({200, std::string(kLongBytes, 'x')});
  second({200, std::string(kLongBytes, 'x')});
  EXPECT_GT(newer.read_to_end().size(), kLongBytes);
  EXPECT_LT(older.read_to_end().size(), kLongBytes);
}

unsigned status_of(std::string_view bytes, size_t piece_bytes) {
  RequestReader reader;
  std::string input;
  for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
    auto progress = reader.read(input.append(bytes.substr(at, piece_bytes)));
    if (progress == RequestReader::Progress::kHeader) progress = reader.read(input);
    if (progress == RequestReader::Progress::kComplete) return 200;
    if (progress == RequestReader::Progress::kRefused) return reader.refusal.status;
  }
  return 0;
}

TEST(AdminRequestReader, LimitsHoldHoweverTheBytesAreSplit) {
  const auto repeated = [](std::string_view text, size_t count) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  const auto header_of = [](size_t size) {
    return "GET / HTTP/1.1\r\nA: b\r\nC: " + std::string(size - 29, 'd') + "\r\n\r\n";
  };
  const std::string chunked = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::vector<std::pair<std::string, unsigned>> cases{
      {header_of(kMaxAdminHeaderBytes), 200},
      {header_of(kMaxAdminHeaderBytes + 1), 431},
      {"GET /" + std::string(kMaxAdminHeaderBytes, 'u'), 431},
      {"GET / HTTP/1.1\r\n" + repeated("A: b\r\n", 3000), 431},
      {"PUT / HTTP/1.1\r\nContent-Length: 262145\r\n\r\n", 413},
      {chunked + repeated("1000\r\n" + std::string(0x1000, 'b') + "\r\n", 65), 413},
      {chunked + repeated("1;" + std::string(1000, 'e') + "\r\nb\r\n", 600), 413},
      {chunked + "0\r\nTrailer: " + std::string(70'000, 't') + "\r\n\r\n", 431},
      {"GET / HTTP/1.1\r\nOrigin:\r\nOrigin: http://example.com\r\n\r\n", 400},
      {"PUT / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400},
      {"*1\r\n$4\r\nPING\r\n\r\n", 400}};
  for (const auto& [bytes, status] : cases) {
    for (const size_t piece_bytes : {61, 2048}) EXPECT_EQ(status_of(bytes, piece_bytes), status) << bytes.substr(0, 60);
  }
}

TEST(AdminMessages, AChunkedBodyMayComeAByteAtATime) {
  for (const std::string body : {"0\r\n\r\n", "2\r\n{}\r\n0\r\n\r\n"}) {
    const std::string rest = "\r\nTransfer-Encoding: chunked\r\n\r\n" + body;
    EXPECT_EQ(status_of("PUT / HTTP/1.1" + rest, 1), 200U);
    const std::string response = "HTTP/1.1 200 OK" + rest;
    size_t at = 0;
    EXPECT_TRUE(read_response([&] { return std::string_view(response).substr(at++, 1); }));
  }
}

TEST(AdminMessages, AResponseThatDeclaresAHugeBodyIsRefusedAtOnce) {
  for (const char* rest :
       {"Content-Length: 7101491685804095715\r\n\r\n{}", "Transfer-Encoding: chunked\r\n\r\nfffffffffff\r\n{}"}) {
    const std::string response = std::string("HTTP/1.1 200 OK\r\n") + rest;
    int read_count = 0;
    EXPECT_FALSE(read_response([&] { return read_count++ == 0 ? std::string_view(response) : ""; })) << rest;
    EXPECT_EQ(read_count, 1) << rest;
  }
}

TEST(StatusPages, PoolNamesStayText) {
  const std::vector<PoolStatistics> pools{{.id = "/a\"\n\033\xff", .name = "é", .ready = 3, .cost_per_hour = 0.5}};
  const std::string page = stats_page({}, pools);
  EXPECT_THAT(page, AllOf(HasSubstr(R"("/a\"\n\u001b\ufffd")"), HasSubstr(R"("\u00e9")")));
  const std::optional<Status> status = read_stats_page(page);
  ASSERT_TRUE(status);
  EXPECT_EQ(stats_page(status->server, status->pools), page);
  EXPECT_THAT(metrics_page({}, pools), HasSubstr(R"(sluice_pool_ready_machines{pool="é",id="/a\"\\n\\x1b\\xff"} 3)"));
  EXPECT_FALSE(read_stats_page(R"({"buckets_live":0,"shards":[{"passes":"many"}]})"));
}

}  // namespace
}  // namespace sluice
