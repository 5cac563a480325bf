// Several workers, their shards' queues and the refill pass, against the model. One seed chooses which worker runs
// next, when a borrow fails, when a holder stalls and for how long, how bytes are split, which datagrams are lost, and
// when the clock jumps, the rules change and the server restarts.
//
// Clients race for the same buckets, so the order of their checks is the server's to choose. Each check therefore
// travels with three probes of the same subscription, whose answers tell when it was decided, under which rules, and
// after which others. The model replays the checks in that order, and must give the same answers.
#include <gtest/gtest.h>

#include <filesystem>
#include <tuple>

#include "tests/server/fake_server.h"
#include "tests/support/history.h"
#include "tests/support/model.h"

namespace sluice::test {
namespace {

constexpr int kStepCount = 400;
constexpr uint32_t kProbeTokens = 36'000;  // at one a day, they outlast any history
constexpr size_t kChecksPerGroup = 4;

struct Decision {
  uint64_t time_ms;
  int64_t generation;  // of the rules, from 1
  int64_t rank;
  Check check;
  Answer answer;

  [[nodiscard]] auto order() const { return std::tuple(time_ms, generation, rank); }
};

struct Request {
  uint64_t id;
  uint64_t sent_ms;
  int64_t generation;         // no older rules may decide it
  std::vector<Check> checks;  // none if it is only there to fill the queues
  std::string frame;
};

struct Client {
  uint32_t worker;
  std::shared_ptr<Pipe> pipe;  // null over UDP
  std::deque<Request> awaited = {};
};

struct Coverage {
  uint64_t decision_count = 0;
  uint64_t stalled_count = 0;
  uint64_t resent_count = 0;
  uint64_t forwarded_count = 0;
  uint64_t failed_borrow_count = 0;
  uint64_t holder_stall_count = 0;
  uint64_t full_queue_count = 0;
  uint64_t reload_in_stall_count = 0;
};

class Simulation final : private SchedulerHooks {
 public:
  // With a folder, restarts go through the real bucket file, and change the number of shards.
  Simulation(uint64_t seed, std::string state_dir, Coverage& coverage)
      : history_(seed), state_dir_(std::move(state_dir)), coverage_(coverage) {}

  void run() {
    start_server();
    start_clocks();
    for (int step = 0; step < kStepCount && !testing::Test::HasFailure(); ++step) {
      may_stall_ = true;
      act();
      may_stall_ = false;
      if (history_.one_in(200)) restart_server();
    }
    stop_server();
    if (!testing::Test::HasFailure()) judge();
  }

 private:
  [[nodiscard]] uint64_t now_ms() const { return now_.server_ns / kNsPerMs; }

  bool allows_borrow() override {
    const bool fails = history_.one_in(4);
    coverage_.failed_borrow_count += fails;
    return !fails;
  }

  // The world goes on without the holder. Another may stall meanwhile, holding another shard.
  void while_holding(uint32_t) override {
    if (!may_stall_ || stall_depth_ == 2 || !history_.one_in(stall_depth_ == 0 ? 40 : 100)) return;
    ++coverage_.holder_stall_count;
    ++stall_depth_;
    if (history_.one_in(20)) fill_queues(clients_[0]);
    for (uint64_t count = history_.pick({1, 3, 10, 30}); count > 0 && !testing::Test::HasFailure(); --count) act();
    coverage_.reload_in_stall_count += server_->is_reloading();
    --stall_depth_;
  }

  Configuration next_configuration() {
    generations_.emplace_back(history_.edit_policies(), now_.server_ns);
    Configuration configuration{history_.policies()};
    const auto add_probe = [&](const char* name, uint32_t capacity) {
      configuration.limits.policies.push_back(
          {.name = name, .period_ms = kMaxPeriodMs, .subscription = Limit{1, capacity}, .ignore_case = true});
    };
    add_probe("clock", kProbeTokens);
    add_probe("generation", generations_.size());
    add_probe("rank", kProbeTokens);
    return configuration;
  }

  void start_server() {
    if (!store_ || !state_dir_.empty()) worker_count_ = history_.pick({1, 2, 2, 3, 5});
    if (!state_dir_.empty()) {
      store_ = open_bucket_store({state_dir_, worker_count_, 2'000 + history_.below(2) * 1'000, now_.server_ns});
      ASSERT_EQ(store_->opening_time_ns(), now_.server_ns);
    } else if (!store_) {
      store_ = std::make_unique<SeededStore>(worker_count_, history_.below(UINT64_MAX));
    }
    server_ = std::make_unique<FakeServer>(*store_, worker_count_, next_configuration(), now_, history_.below(1 << 30));
    server_->group().scheduler_hooks = this;
    clients_.clear();
    for (int at = 0; at < 5; ++at) {
      const uint32_t worker = history_.below(worker_count_);
      clients_.push_back({worker, at < 3 ? server_->connect(worker, "native") : nullptr});
    }
  }

  // Once drained, a clock bucket's wait to be full counts down in milliseconds.
  void start_clocks() {
    std::vector<Check> checks;
    for (const char* region : {"default", "west"}) {
      for (const char* name : {"s", "t", "u", "st"}) checks.push_back({"clock", name, "", region, kProbeTokens});
    }
    server_->connect(0, "native")->to_server = frame_of(0, checks);
    server_->settle();
    clocks_full_ms_ = now_ms() + kProbeTokens * kDayMs;
  }

  // It waits for the answers first, since a check that got none may or may not have been charged.
  void stop_server() {
    server_->settle();
    for (Client& client : clients_) {
      if (!client.pipe) continue;
      client.pipe->client_reads = client.pipe->client_ended = true;
      server_->settle();
      EXPECT_TRUE(client.pipe->server_closed);
    }
    for (int round = 0; round < 100 && resend_datagrams(); ++round) {
      server_->settle();
      read_replies();
    }
    read_replies();
    for (const Client& client : clients_) EXPECT_EQ(client.awaited.size(), 0U) << "unanswered";
    EXPECT_FALSE(server_->is_reloading());
    coverage_.stalled_count += server_->stalled_count;
    coverage_.full_queue_count += server_->full_queue_count;
    for (uint32_t index = 0; index < worker_count_; ++index) {
      coverage_.resent_count += server_->worker(index).datagrams().resent_count();
      coverage_.forwarded_count += server_->worker(index).dispatcher().counts().forwarded;
    }
    server_.reset();
    store_->note_time(now_.server_ns, now_.server_ns);
    if (!state_dir_.empty()) store_.reset();
  }

  void act() {
    Client& client = clients_[history_.below(clients_.size())];
    const bool is_reloading = server_->is_reloading();
    if (history_.one_in(2)) send_checks(client);
    if (history_.one_in(250)) fill_queues(clients_[0]);
    if (history_.one_in(8)) resend_datagrams();
    if (history_.one_in(10) && client.pipe) client.pipe->client_reads = history_.one_in(2);
    if (history_.one_in(20)) visit_rudely();
    if (history_.one_in(20) && !is_reloading) server_->start_pass();
    // A reload takes no time here, so that the model can give it one instant.
    if (history_.one_in(3) && !is_reloading) now_.server_ns += history_.step_ns();
    if (history_.one_in(15) && !is_reloading && !server_->has_stale_clock()) {
      server_->begin_reload(next_configuration());
    }
    now_.real_ms += history_.below(10);
    for (uint64_t turns = history_.below(4); turns > 0; --turns) server_->step(history_.below(worker_count_));
    read_replies();
  }

  void restart_server() {
    stop_server();
    now_.server_ns += history_.step_ns();
    start_server();
  }

  void send_checks(Client& client) {
    std::vector<Check> checks;
    std::vector<Check> probed;
    for (uint64_t count = 1 + history_.below(4); checks.size() < count;) {
      Check check = history_.check();
      if (check.operation == Operation::throttle) continue;
      check.reserve_percent = 0;  // like a throttle, it is not in the native frame
      checks.push_back(check);
      const std::string_view name =
          check.subscription.empty() || check.subscription.size() > 2 ? "s" : check.subscription;
      probed.insert(probed.end(), {{"clock", name, "", check.region, kProbeTokens},
                                   {"generation", name, "", check.region, 0},
                                   {"rank", name, "", check.region, 1},
                                   check});
    }
    send(client, checks, probed);
  }

  void fill_queues(Client& client) {
    std::vector<Check> looks(Batch::kFullAtCount);
    for (Check& look : looks) look = {.policy = "a", .subscription = history_.pick({"1", "2", "3", "4"}), .cost = 0};
    for (size_t count = 0; count < kMaxPendingBatches + 2; ++count) send(client, {}, looks);
  }

  void send(Client& client, const std::vector<Check>& checks, const std::vector<Check>& probed) {
    const auto generation = static_cast<int64_t>(generations_.size()) - server_->is_reloading();
    ++last_id_;
    client.awaited.push_back({last_id_, now_ms(), generation, checks, frame_of(last_id_, probed)});
    transmit(client, client.awaited.back().frame);
  }

  void transmit(Client& client, const std::string& frame) {
    if (client.pipe) {
      client.pipe->to_server += frame;
      return;
    }
    std::deque<Datagram>& queue = server_->loop(client.worker).datagrams_in;
    for (int copies = history_.pick({0, 1, 1, 2}); copies > 0; --copies) {
      queue.insert(queue.begin() + history_.below(queue.size() + 1),
                   {static_cast<uint16_t>(&client - clients_.data()), frame});
    }
  }

  bool resend_datagrams() {
    bool any = false;
    for (Client& client : clients_) {
      if (client.pipe) continue;
      for (const Request& request : client.awaited) transmit(client, request.frame);
      any |= !client.awaited.empty();
    }
    return any;
  }

  // A client that looks, and then hangs up, resets or talks nonsense without waiting for the answer.
  void visit_rudely() {
    const std::shared_ptr<Pipe> pipe = server_->connect(history_.below(worker_count_), "native");
    const std::vector<Check> looks{{"a", "1", "r", "", 0}, {"a", "2", "r", "", 0}, {"a", "3", "r", "", 0}};
    const std::string frame = frame_of(1, looks);
    pipe->to_server = frame + (history_.one_in(3) ? "nonsense" : frame.substr(0, history_.below(frame.size())));
    (history_.one_in(2) ? pipe->client_reset : pipe->client_ended) = true;
  }

  void read_replies() {
    for (Client& client : clients_) {
      while (client.pipe && client.pipe->to_client.size() >= wire::kHeaderBytes) {
        std::string& bytes = client.pipe->to_client;
        const auto header = wire::Reader(bytes).get<wire::Header>();
        if (bytes.size() < header.length) break;
        ASSERT_TRUE(!client.awaited.empty() && header.id == client.awaited.front().id) << "a reply out of order";
        read_reply(client, std::string_view(bytes).substr(0, header.length));
        bytes.erase(0, header.length);
      }
    }
    for (uint32_t index = 0; index < worker_count_; ++index) {
      for (const Datagram& reply : std::exchange(server_->loop(index).datagrams_out, {})) {
        if (!history_.one_in(3)) read_reply(clients_.at(reply.client_port), reply.bytes);
      }
    }
  }

  void read_reply(Client& client, std::string_view frame) {
    wire::Reader reader(frame);
    const auto header = reader.get<wire::Header>();
    const uint64_t id = header.id;
    const auto [first_reply, is_first] = replies_.emplace(id, frame);
    ASSERT_EQ(first_reply->second, frame) << "a resent datagram got another answer";
    if (!is_first) return;
    const auto request =
        std::find_if(client.awaited.begin(), client.awaited.end(), [&](const Request& each) { return each.id == id; });
    ASSERT_TRUE(request != client.awaited.end() && header.type == wire::Type::answers);
    ASSERT_EQ(+header.count, request->checks.empty() ? Batch::kFullAtCount : request->checks.size() * kChecksPerGroup);
    for (const Check& check : request->checks) {
      const Decision decision{clocks_full_ms_ - reader.answer().retry_after_ms, reader.answer().subscription.remaining,
                              -reader.answer().subscription.remaining, check, reader.answer()};
      ASSERT_TRUE(decision.time_ms >= request->sent_ms && decision.time_ms <= now_ms());
      ASSERT_GE(decision.generation, request->generation);
      if (client.pipe) {
        const auto [latest, is_new] = latest_.try_emplace(
            {&client - clients_.data(), std::string(check.region) + "/" + std::string(check.subscription)});
        ASSERT_TRUE(is_new || latest->second < decision.order()) << "a connection's checks were decided out of order";
        latest->second = decision.order();
      }
      decisions_.push_back(decision);
    }
    client.awaited.erase(request);
  }

  void judge() {
    std::sort(decisions_.begin(), decisions_.end(),
              [](const Decision& left, const Decision& right) { return left.order() < right.order(); });
    Model model(generations_.front().first);
    int64_t generation = 1;
    for (const Decision& decision : decisions_) {
      ASSERT_GE(decision.generation, generation);
      for (; generation < decision.generation; ++generation) {
        model.reload(generations_.at(generation).first, generations_.at(generation).second);
      }
      Answer expected = model.decide(decision.check, decision.time_ms * kNsPerMs);
      expected.longest_wait = expected.resource.refill_in_ms = expected.subscription.refill_in_ms = 0;  // not sent
      ASSERT_EQ(text_of(decision.answer), text_of(expected)) << "at " << decision.time_ms << " ms";
    }
    coverage_.decision_count += decisions_.size();
  }

  History history_;
  std::string state_dir_;
  Coverage& coverage_;
  ClockReading now_{1'800'000'000'000 * kNsPerMs, 1'800'000'000'000};
  uint64_t clocks_full_ms_ = 0;
  uint64_t last_id_ = 0;
  uint32_t worker_count_ = 0;
  bool may_stall_ = false;
  int stall_depth_ = 0;
  std::unique_ptr<BucketStore> store_;
  std::unique_ptr<FakeServer> server_;
  std::vector<Client> clients_;
  std::vector<std::pair<PolicySet, uint64_t>> generations_;  // and when each came
  std::map<uint64_t, std::string> replies_;                  // by id
  std::vector<Decision> decisions_;
  std::map<std::pair<size_t, std::string>, std::tuple<uint64_t, int64_t, int64_t>> latest_;  // by client and tenant
};

void simulate(const Seeds& seeds, const std::string& state_dir) {
  Coverage coverage;
  for (uint64_t seed = seeds.first; seed < seeds.end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("SLUICE_FIRST_SEED=" + std::to_string(seed));
    const SeedOnCrash on_crash(seed);
    EXPECT_NO_THROW(Simulation(seed, state_dir, coverage).run());
    if (!state_dir.empty()) std::filesystem::remove_all(state_dir);
  }
  std::cout << seeds.end - seeds.first << " seeds, " << coverage.decision_count << " decisions compared, "
            << coverage.failed_borrow_count << " failed borrows, " << coverage.holder_stall_count
            << " stalled holders\n";
  if (seeds.end - seeds.first < 10) return;
  EXPECT_GT(coverage.stalled_count, 0U);
  EXPECT_GT(coverage.resent_count, 0U);
  EXPECT_GT(coverage.forwarded_count, 0U);
  EXPECT_GT(coverage.failed_borrow_count, 0U);
  EXPECT_GT(coverage.holder_stall_count, 0U);
  EXPECT_GT(coverage.full_queue_count, 0U);
  EXPECT_GT(coverage.reload_in_stall_count, 0U);
}

TEST(Simulation, AgreesWithTheModel) { simulate(Seeds(40), ""); }

// The file's hash seed is random, so a seed may not fail the same way twice.
TEST(Simulation, AgreesWithTheModelThroughTheBucketFile) {
  simulate(Seeds(10), testing::TempDir() + "sluice-simulation-" + std::to_string(getpid()));
}

}  // namespace
}  // namespace sluice::test
