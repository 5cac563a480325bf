// The client, against one real member.
#include <gmock/gmock.h>

#include <future>

#include "tests/etcd/failure.h"
#include "tests/support/etcd_cluster.h"

namespace sluice::etcd {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class EtcdClient : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_ETCD();
    client.emplace(etcd.emplace().options());
  }

  uint64_t put(const std::string& key, const std::string& value = "", uint64_t lease = 0) {
    return client->commit({.puts = {{key, value, lease}}}, kLong).value();
  }

  std::optional<EtcdCluster> etcd;
  std::optional<Client> client;
};

TEST_F(EtcdClient, KeepsAnyBytesAndJudgesConditions) {
  using Of = Condition::Of;
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  for (const size_t size : {0, 1, 2, 3, 256}) {
    put(bytes, bytes.substr(0, size));
    const Entry entry = client->get({bytes}, kLong).entries.at(0);
    EXPECT_EQ(entry.key, bytes);
    EXPECT_EQ(entry.value, bytes.substr(0, size));
  }

  const Transaction create{.conditions = {{"k", Of::create_revision, 0}}, .puts = {{"k", "first"}}};
  const uint64_t created = client->commit(create, kLong).value();
  EXPECT_FALSE(client->commit(create, kLong));
  const uint64_t changed = put("k", "second");
  const Entry entry = client->get({"k"}, kLong).entries.at(0);
  EXPECT_EQ(entry.create_revision, created);
  EXPECT_EQ(entry.mod_revision, changed);
  EXPECT_FALSE(client->commit({.conditions = {{"k", Of::mod_revision, created}}, .deletes = {{"k"}}}, kLong));
  EXPECT_TRUE(client->commit({.conditions = {{"k", Of::mod_revision, changed}}, .deletes = {{"k"}}}, kLong));
  EXPECT_TRUE(client->get({"k"}, kLong).entries.empty());
  EXPECT_EQ(client->get({"k"}, kLong, 0, created).entries.at(0).value, "first");

  for (const char* key : {"p\xFF", "p\xFF\xFF", "q"}) put(key);
  EXPECT_EQ(client->get(with_prefix("p\xFF"), kLong).entries.size(), 2);
  EXPECT_EQ(client->get(with_prefix(""), kLong).entries.size(), 4);
}

TEST_F(EtcdClient, ReadsLargePagesAndNamesWhatEtcdRefuses) {
  const std::string value(1'000'000, 'v');
  for (char name = 'a'; name < 'g'; ++name) put(std::string("big/") + name, value);
  const Listing page = client->get(with_prefix("big/"), kLong, 5);
  ASSERT_EQ(page.entries.size(), 5);
  EXPECT_TRUE(page.has_more);
  EXPECT_TRUE(page.entries.back().value == value);
  EXPECT_FALSE(client->get({"big/f", "big0"}, kLong, 5, page.revision).has_more);

  const Error too_large = failure_of([&] { put("k", value + value); });
  EXPECT_THAT(too_large.what(), HasSubstr("too large"));
  EXPECT_FALSE(too_large.may_have_applied);
  EXPECT_THAT(failure_of([&] {
                client->commit({.puts = {{"k", ""}, {"k", ""}}}, kLong);
              }).what(),
              HasSubstr("duplicate key"));

  client->compact(page.revision, kLong);
  client->compact(page.revision, kLong);
  EXPECT_THAT(failure_of([&] { client->get({"k"}, kLong, 0, 2); }).what(), HasSubstr("compacted"));
  EXPECT_THAT(failure_of([&] { client->compact(1000, kLong); }).what(), HasSubstr("future"));
  EXPECT_TRUE(client->await_change({"k"}, 1, kLong));
}

TEST_F(EtcdClient, ALeaseTakesItsKeysWithIt) {
  const uint64_t lease = client->grant_lease(60s, kLong);
  put("k", "", lease);
  EXPECT_EQ(client->get({"k"}, kLong).entries.at(0).lease, lease);
  EXPECT_TRUE(client->renew_lease(lease, kLong));
  client->revoke_lease(lease, kLong);
  client->revoke_lease(lease, kLong);
  EXPECT_FALSE(client->renew_lease(lease, kLong));
  EXPECT_TRUE(client->get({"k"}, kLong).entries.empty());
  EXPECT_FALSE(failure_of([&] { put("k", "", lease); }).may_have_applied);
}

TEST_F(EtcdClient, AwaitsChangesOfItsRangeUntilInterrupted) {
  const KeyRange range = with_prefix("in/");
  const uint64_t first = put("in/a");
  EXPECT_TRUE(client->await_change(range, first - 1, kLong));
  put("out");
  EXPECT_FALSE(client->await_change(range, first, 150ms));
  const uint64_t deleted = client->commit({.deletes = {range}}, kLong).value();
  EXPECT_TRUE(client->await_change(range, first, kLong));
  EXPECT_TRUE(client->await_change(range, first, kLong));
  EXPECT_FALSE(client->await_change(range, deleted, 0ms));
  EXPECT_TRUE(client->await_change({"out"}, first, kLong));

  client->interrupt();
  EXPECT_FALSE(client->await_change(range, first, 1h));
  auto waiting = std::async(std::launch::async, [&] { return client->await_change(range, deleted, 1h); });
  EXPECT_EQ(waiting.wait_for(50ms), std::future_status::timeout);
  client->interrupt();
  EXPECT_FALSE(waiting.get());

  waiting = std::async(std::launch::async, [&] { return client->await_change(range, deleted, 1h); });
  Client(etcd->options()).commit({.puts = {{"in/b", ""}}}, kLong);
  EXPECT_TRUE(waiting.get());
}

TEST_F(EtcdClient, KnowsWhetherAFailedChangeMayHaveApplied) {
  put("k");
  etcd->restart();
  put("k");

  etcd->pause();
  const Error unanswered = failure_of([&] { client->commit({.puts = {{"k", "maybe"}}}, 100ms); });
  EXPECT_THAT(unanswered.what(), HasSubstr(etcd->url() + ": no answer in time"));
  EXPECT_TRUE(unanswered.may_have_applied);
  // Now that the member is suspect, no change is sent until it has answered a read.
  EXPECT_FALSE(failure_of([&] { client->commit({.puts = {{"k", "never"}}}, 100ms); }).may_have_applied);

  etcd->kill();
  const Error refused = failure_of([&] { put("k"); });
  EXPECT_THAT(refused.what(), HasSubstr("cannot connect: Connection refused"));
  EXPECT_FALSE(refused.may_have_applied);
  EXPECT_THROW(client->await_change({"k"}, 1, kLong), Error);
}

TEST_F(EtcdClient, ResolvesNamesAndSaysWhenTlsIsNotSpoken) {
  const std::string port = etcd->url().substr(etcd->url().rfind(':'));
  EXPECT_EQ(Client({{"http://localhost" + port}}).get({"k"}, kLong).revision, 1);
  EXPECT_THAT(failure_of([&] { Client({{"https://127.0.0.1" + port}}).get({"k"}, kLong); }).what(), HasSubstr("TLS"));
}

TEST(EtcdTls, BothSidesVerify) {
  SKIP_WITHOUT_ETCD();
  const EtcdCluster etcd({.has_tls = true});
  etcd.make_certificate("other");
  const Options good = etcd.options();
  Client client(good);
  const uint64_t revision = client.commit({.puts = {{"k", std::string(100'000, 'v')}}}, kLong).value();
  EXPECT_EQ(client.get({"k"}, kLong).entries.at(0).value.size(), 100'000);
  EXPECT_TRUE(client.await_change({"k"}, revision - 1, kLong));
  EXPECT_FALSE(client.await_change({"k"}, revision, 10ms));
  EXPECT_TRUE(client.renew_lease(client.grant_lease(60s, kLong), kLong));

  const auto failure_with = [](const Options& options) {
    return std::string(failure_of([&] { Client(options).get({"k"}, kLong); }).what());
  };
  const std::string port = etcd.url().substr(etcd.url().rfind(':'));
  EXPECT_THAT(failure_with({good.urls, "", good.cert_file, good.key_file}), HasSubstr("--etcd-ca-file"));
  EXPECT_THAT(failure_with({good.urls, etcd.file("other.crt"), good.cert_file, good.key_file}),
              HasSubstr("not trusted"));
  EXPECT_THAT(failure_with({{"https://localhost" + port}, good.ca_file, good.cert_file, good.key_file}),
              HasSubstr("hostname mismatch"));
  EXPECT_THAT(failure_with({good.urls, good.ca_file}), HasSubstr("--etcd-cert-file"));
  EXPECT_THAT(failure_with({{"http://127.0.0.1" + port}}), HasSubstr("https"));

  const auto expect_refusal = [](const Options& options, const std::string& words) {
    EXPECT_THAT([&] { const Client refused(options); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr(words)));
  };
  expect_refusal({good.urls, etcd.file("absent")}, "cannot read --etcd-ca-file");
  expect_refusal({good.urls, good.key_file}, "must hold a certificate");
  expect_refusal({good.urls, good.ca_file, good.cert_file}, "give both");
  expect_refusal({good.urls, good.ca_file, good.cert_file, etcd.file("other.key")}, "the key of --etcd-cert-file");
}

TEST(EtcdFailover, GoesOnWithoutAMemberThatHangsOrDies) {
  SKIP_WITHOUT_ETCD();
  EtcdCluster etcd({.members = 3});
  const size_t leader = etcd.leader();
  const size_t follower = (leader + 1) % 3;
  Client watcher(etcd.options(follower));
  EXPECT_FALSE(watcher.await_change({"k"}, 1, 0ms));

  etcd.pause(follower);
  EXPECT_EQ(Client(etcd.options(follower)).commit({.puts = {{"k", ""}}}, kLong), 2);
  Client reader(etcd.options(follower));
  EXPECT_EQ(reader.get({"k"}, 1500ms).revision, 2);
  EXPECT_TRUE(watcher.await_change({"k"}, 1, kLong));

  // The reader stays with the member that answered, or else this would wait for twenty minutes.
  EXPECT_EQ(reader.get({"k"}, 1h).revision, 2);

  etcd.restart(follower);
  const size_t next_leader = etcd.leader();
  Client writer(etcd.options(next_leader));
  writer.get({"k"}, kLong);
  etcd.kill(next_leader);
  EXPECT_EQ(writer.commit({.puts = {{"k", ""}}}, kLong), 3);

  // The last member has no majority, and must not look quiet.
  Client alone(etcd.options_of((next_leader + 1) % 3));
  EXPECT_FALSE(alone.await_change({"k"}, 3, 0ms));
  etcd.kill((next_leader + 2) % 3);
  const Error cut_off = failure_of([&] {
    for (;;) alone.await_change({"k"}, 3, 1s);
  });
  EXPECT_THAT(cut_off.what(), HasSubstr(etcd.url((next_leader + 1) % 3)));
  EXPECT_FALSE(failure_of([&] { alone.commit({.puts = {{"k", ""}}}, 100ms); }).may_have_applied);
}

}  // namespace
}  // namespace sluice::etcd
