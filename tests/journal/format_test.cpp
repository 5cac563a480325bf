// What is stored in etcd: the sample of each release, damage, and newer versions.
#include "io/journal/format.h"

#include "io/pools/journal_rows.h"
#include "io/tenants/journal_rows.h"
#include "tests/journal/rig.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

const std::string kSamples = SLUICE_SOURCE_DIR "/tests/journal/samples/";

class StoredJournals : public Journals {
 protected:
  // Each file of the sample is a key. Never regenerate one: it stands for what users' etcds hold.
  void put_sample(const std::string& version) {
    wipe("");
    const std::string root = kSamples + version + "/etcd";
    for (const fs::directory_entry& file : fs::recursive_directory_iterator(root)) {
      if (file.is_regular_file())
        put(kPrefix + file.path().lexically_relative(root).string(), contents_of(file.path()));
    }
  }

  // The warning of a node that starts now.
  std::string complaint() {
    Node& node = start({.awaits_loading = false});
    node->set_lease(new_lease());
    run_until([&] { return !node->warnings().empty(); });
    const bool is_of_pools = node->warnings().at(0).starts_with("the pools");
    EXPECT_EQ(outcome_of(call(node, "GET", is_of_pools ? "/v1/pools" : "/v1/tenants")), "503 EtcdDataUnreadable");
    EXPECT_EQ(is_of_pools ? claim(node) : outcome_of(block(node, "acme")), "503 EtcdDataUnreadable");
    if (is_of_pools) run_until([&] { return node->takes_changes(); });
    EXPECT_EQ(node->is_loaded(), is_of_pools) << "a node that might let blocked tenants in must not lead";
    std::string warning = node->warnings().at(0);
    stop(node);
    return warning;
  }
};

TEST_F(StoredJournals, TheSampleOfVersionOneIsRead) {
  put_sample("1");
  Node& node = start();
  lead(node);
  EXPECT_EQ(node->tenant_count(), 143);
  EXPECT_TRUE(node.blocks("spam") && node.find("Acme").is_exempt() && node.blocks(std::string(497, 'x') + "139"));
  EXPECT_FALSE(node.blocks("gone"));
  EXPECT_EQ(node.find("acme").plan_hash(), node.rules->policies.hash_plan("pro"));
  EXPECT_THAT(await(send(node, {"POST", kSet + "/claim", "", "job-1"})).body, HasSubstr(R"("details":{"port":80})"));
  EXPECT_THAT(instances(node), ElementsAre("web-1"));
  EXPECT_EQ(claim(node), "web-2");
  const journal::Stamp stamp = journal::decode_stamp(contents_of(kSamples + "1/tenants.mirror"));
  EXPECT_EQ(stamp.cluster, "test");
  EXPECT_EQ(stamp.after, journal::decode_head(stored("tenants/head").entries.at(0).value).position);
}

// The pool is like that of the sample ledger of version 3.
TEST_F(StoredJournals, TheSampleOfVersionTwoIsRead) {
  put_sample("2");
  Node& node = start();
  lead(node);
  EXPECT_THAT(await(send(node, {"POST", kSet + "/claim", "", "job-1"})).body, HasSubstr("192.0.2.1"));
  EXPECT_THAT(call(node, "GET", kPool + "/runtimeViews/latest").body,
              testing::AllOf(HasSubstr(R"("state":"Rolling")"), HasSubstr(R"(HoursOfWeekLearned\":1,)")));
  EXPECT_THAT(call(node, "GET", kPool + "/events").body, HasSubstr("the pool was created"));
}

// Or a node of the last release would call the new rows damaged, and could not read the tenants either.
TEST_F(StoredJournals, OnlyThePoolsAreWrittenAsVersionTwo) {
  put_sample("1");
  Node& node = start();
  lead(node);
  claim(node);
  block(node, "acme");
  EXPECT_EQ(stored("pools/head").entries.at(0).value.at(4), 2);
  EXPECT_EQ(stored("tenants/head").entries.at(0).value.at(4), 1);
}

TEST_F(StoredJournals, DamageToAnyKeyThatIsNeededIsReported) {
  put_sample("1");
  for (const etcd::Entry& entry : stored().entries) {
    SCOPED_TRACE(entry.key);
    std::string flipped = entry.value;
    flipped.back() ^= 1;
    put(entry.key, flipped);
    EXPECT_THAT(complaint(), HasSubstr("damaged"));
    client_->commit({.deletes = {{entry.key}}}, 30s);
    EXPECT_THAT(complaint(), HasSubstr("missing"));
    put(entry.key, entry.value);
  }
}

TEST_F(StoredJournals, ANewerVersionIsLeftAloneAlsoByANodeThatCouldSeed) {
  put_sample("1");
  Node& running = start();
  lead(running);
  std::string head = stored("tenants/head").entries.at(0).value;
  head[4] = 2;
  put(kPrefix + "tenants/head", head);
  EXPECT_EQ(outcome_of(block(running, "acme")), "503 EtcdDataUnreadable");
  EXPECT_TRUE(running.blocks("spam"));
  EXPECT_THAT(complaint(), HasSubstr("version 2, and this Sluice reads up to 1; run a newer Sluice"));
  EXPECT_EQ(stored("tenants/head").entries.at(0).value, head);
}

TEST(JournalRows, ARowThatIsCutShortOrTooLongIsRefused) {
  const pools::Records records{.subscriptions = {"sub"},
                               .definitions = {{.serial = 1, .spec = {.zones = {"1", "2"}}}},
                               .activities = {{.serial = 1, .usage = {.cost = 0.25}}},
                               .machines = {{.serial = 2, .details = "{}"}}};
  const auto expect_only_whole = [](const journal::Subject& subject, const std::string& key, const std::string& value) {
    EXPECT_NO_THROW(subject.check_row(key, value));
    EXPECT_THROW(subject.check_row(key, value + '\0'), journal::Unreadable) << key;
    EXPECT_THROW(subject.check_row(key + 'X', value), journal::Unreadable) << key;
    EXPECT_THROW(subject.check_row("", value), journal::Unreadable) << key;
    for (size_t size = 1; size < value.size(); ++size)
      EXPECT_THROW(subject.check_row(key, value.substr(0, size)), journal::Unreadable) << key << " " << size;
  };
  for (const journal::Change& row : pools::rows_of(records))
    expect_only_whole(pools::journal_subject(), row.key, row.after);
  expect_only_whole(tenant_journal_subject(), tenant_key("Acme"), tenant_value({"pro", true, false}));
}

}  // namespace
}  // namespace sluice
