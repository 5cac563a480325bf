// State folders: seeding a cluster from one, and going back to one node.
#include "io/journal/mirror_folder.h"
#include "io/pools/ledger.h"
#include "io/tenants/tenant_store.h"
#include "tests/journal/rig.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::IsEmpty;

// As a lone node reads them.
std::vector<std::string> tenants_in(const std::string& folder) {
  std::vector<std::string> names;
  open_tenant_store(folder)->load([&](const NamedTenant& tenant) { names.push_back(tenant.name); });
  return names;
}

void block_alone(const std::string& folder, const std::string& name) {
  const std::unique_ptr<TenantStore> store = open_tenant_store(folder);
  store->load([](const NamedTenant&) {});
  store->save(std::vector<TenantChange>{{name, {}, {.blocked = true}}});
}

void put_released_files(const std::string& folder) {
  fs::copy(SLUICE_SOURCE_DIR "/tests/state/samples/tenants/1", folder);
  fs::copy(SLUICE_SOURCE_DIR "/tests/pools/ledger-v1.db", folder + "/pools.db");
}

std::vector<std::string> set_aside_in(const std::string& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.is_directory()) names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

TEST_F(Journals, AReleasedFolderSeedsAClusterThatAnEmptyNodeLeads) {
  Node& leader = start({.folder = "empty"});
  lead(leader);
  put_released_files(folder("released"));
  const pools::Records released = pools::Ledger(folder("released") + "/pools.db").read();
  Node& seeder = start({.folder = "released"});
  run_until([&] { return leader.blocks("2001:db8::/64") && !leader->pool_statistics(now_ms_).empty(); });
  const std::string set = texts_named("attachedVirtualMachineScaleSetId", ok(leader, "GET", "/v1/pools")).at(0);
  EXPECT_THAT(await(send(leader, {"POST", set + "/claim", "", "job-1"})).body, HasSubstr("192.0.2.1"));
  ok(leader, "POST", set + "/claim");
  block(leader, "spam");

  stop(seeder);
  stop(leader);
  const pools::Records mirrored = pools::Ledger(folder("empty") + "/pools.db").read();
  EXPECT_EQ(mirrored.definitions, released.definitions);
  EXPECT_EQ(mirrored.activities.at(0).warm, released.activities.at(0).warm + 1);
  EXPECT_EQ(mirrored.machine_kind, pools::MachineKind::unknown);
  EXPECT_EQ(pools::Ledger(folder("released") + "/pools.db").read().machines, mirrored.machines);
  for (const char* name : {"empty", "released"}) {
    EXPECT_THAT(tenants_in(folder(name)), ElementsAre("2001:db8::/64", "acme", "Acme", "spam"));
    EXPECT_THAT(set_aside_in(folder(name)), IsEmpty());
  }
}

TEST_F(Journals, AMirrorThatWasAwayCatchesUpInPlace) {
  Node &leader = start(), &first_run = start({.folder = "away"});
  lead(leader);
  make_pool(leader, 3);
  block(leader, "gone");
  stop(first_run);
  EXPECT_THAT(tenants_in(folder("away")), ElementsAre("gone"));
  EXPECT_THAT(pools::Ledger(folder("away") + "/pools.db").read().machines, testing::SizeIs(3));
  ok(leader, "DELETE", kPool);
  ok(leader, "DELETE", kSet);
  ok(leader, "DELETE", "/v1/tenants/gone");
  block(leader, "new");
  stop(start({.folder = "away"}));
  EXPECT_THAT(tenants_in(folder("away")), ElementsAre("new"));
  const pools::Records records = pools::Ledger(folder("away") + "/pools.db").read();
  EXPECT_TRUE(records.machines.empty() && records.definitions.empty() && records.activities.empty());
  EXPECT_THAT(set_aside_in(folder("away")), IsEmpty());
}

TEST_F(Journals, TheNewestMirrorWinsAnEmptyEtcd) {
  Node &newer = start({.folder = "newer"}), &older = start({.folder = "older"});
  lead(newer);
  block(newer, "first");
  stop(older);
  block(newer, "second");
  stop(newer);
  wipe("");

  tuning_.seed_grace = 1h;
  Node& early = start({.folder = "older"});
  early->set_lease(new_lease());
  const Pending waiting = send(early, {"DELETE", "/v1/tenants/first"});
  start({.folder = "newer"});
  run_until([&] { return early.blocks("second"); });
  EXPECT_FALSE(early->takes_changes());
  EXPECT_TRUE(early.blocks("first"));
  stop(early);
  EXPECT_EQ(await(waiting).status, 503);
  EXPECT_THAT(tenants_in(folder("older")), ElementsAre("first", "second"));
  EXPECT_THAT(set_aside_in(folder("older")), IsEmpty());
}

TEST_F(Journals, ANewerMirrorThatComesTooLateUndoesNoChange) {
  Node &newer = start({.folder = "newer"}), &older = start({.folder = "older"});
  lead(newer);
  block(newer, "first");
  stop(older);
  for (const char* name : {"second", "third"}) block(newer, name);
  stop(newer);
  wipe("");
  Node& early = start({.folder = "older"});
  lead(early);
  block(early, "since");
  stop(start({.folder = "newer"}));
  EXPECT_THAT(tenants_in(folder("newer")), ElementsAre("first", "since"));
  EXPECT_THAT(tenants_in(folder("newer") + "/set-aside-tenants-1"), ElementsAre("first", "second", "third"));
}

TEST_F(Journals, FilesThatAreForeignChangedOrDamagedAreSetAside) {
  Node &leader = start(), &first_run = start({.folder = "changed"});
  lead(leader);
  make_pool(leader, 1);
  block(leader, "spam");
  stop(first_run);
  block_alone(folder("changed"), "alone");
  block(leader, "since");
  ok(leader, "DELETE", "/v1/tenants/since");
  put_released_files(folder("foreign"));
  std::ofstream(folder("damaged") + "/pools.db") << "no ledger";
  testing::internal::CaptureStderr();
  for (const char* name : {"changed", "foreign", "damaged"}) stop(start({.folder = name}));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("moved to " + folder("foreign") + "/set-aside-pools-1"));

  for (const char* name : {"changed", "foreign", "damaged"}) EXPECT_THAT(tenants_in(folder(name)), ElementsAre("spam"));
  EXPECT_THAT(set_aside_in(folder("changed")), ElementsAre("set-aside-tenants-1"));
  EXPECT_THAT(tenants_in(folder("changed") + "/set-aside-tenants-1"), ElementsAre("alone", "spam"));
  EXPECT_THAT(set_aside_in(folder("foreign")), ElementsAre("set-aside-pools-1", "set-aside-tenants-1"));
  EXPECT_TRUE(contents_of(folder("foreign") + "/set-aside-pools-1/pools.db") ==
              contents_of(SLUICE_SOURCE_DIR "/tests/pools/ledger-v1.db"));
  EXPECT_EQ(contents_of(folder("damaged") + "/set-aside-pools-1/pools.db"), "no ledger");
  EXPECT_EQ(start()->tenant_count(), 1);
}

TEST_F(Journals, ALoneNodesChangesBeatTheOldMirrorsInANewEtcd) {
  Node &lone = start({.folder = "lone"}), &other = start({.folder = "other"});
  lead(lone);
  block(lone, "spam");
  stop(other);
  stop(lone);
  wipe("");
  block_alone(folder("lone"), "alone");
  Node& early = start({.folder = "other"});
  start({.folder = "lone"});
  run_until([&] { return early.blocks("alone"); });
}

TEST_F(Journals, ALoneNodesChangesReplaceTheStateThatTheyBeganFrom) {
  Node &lone = start({.folder = "lone"}), &other = start({.folder = "early"}), &last = start({.folder = "late"});
  lead(lone);
  block(lone, "spam");
  for (Node* node : {&last, &other, &lone}) stop(*node);
  block_alone(folder("lone"), "alone");

  Node& early = start({.folder = "early"});
  lead(early);
  Node& back = start({.folder = "lone"});
  run_until([&] { return early.blocks("alone") && early->takes_changes(); });
  EXPECT_EQ(outcome_of(block(early, "since")), "200");
  for (Node* node : {&start({.folder = "late"}), &back, &early}) stop(*node);
  for (const char* name : {"lone", "early", "late"}) {
    EXPECT_THAT(tenants_in(folder(name)), ElementsAre("alone", "since", "spam"));
    EXPECT_THAT(set_aside_in(folder(name)), IsEmpty());
  }
}

TEST_F(Journals, ALoneNodeWhoseMirrorWasCutShortUndoesNoChange) {
  Node &leader = start(), &first_run = start({.folder = "lone"});
  lead(leader);
  block(leader, "first");
  stop(first_run);
  block(leader, "second");
  stop(start({.folder = "whole"}));
  // As if the node had been killed between the stamp and the files.
  const journal::MirrorFolder lone(folder("lone"), "tenants");
  journal::Stamp stamp = lone.read_stamp().value_or(journal::Stamp{});
  stamp.after = journal::MirrorFolder(folder("whole"), "tenants").read_stamp().value_or(journal::Stamp{}).after;
  ASSERT_EQ(stamp.after.sequence, stamp.before.sequence + 1);
  lone.write_stamp(stamp);
  block_alone(folder("lone"), "alone");
  stop(start({.folder = "lone"}));
  EXPECT_THAT(tenants_in(folder("lone")), ElementsAre("first", "second"));
  EXPECT_THAT(tenants_in(folder("lone") + "/set-aside-tenants-1"), ElementsAre("alone", "first"));
}

TEST_F(Journals, AMirrorReplacesADamagedJournalOnceThatIsDeleted) {
  Node &leader = start(), &first_run = start({.folder = "mirror"});
  lead(leader);
  block(leader, "first");
  stop(first_run);
  block(leader, "second");
  stop(leader);
  wipe("tenants/changes/0000000000000001");
  Node& node = start({.folder = "mirror", .awaits_loading = false});
  run_until([&] { return node->has_trouble(); });
  EXPECT_THAT(node->warnings(), ElementsAre(HasSubstr("delete those keys")));
  wipe("tenants/");
  lead(node);
  EXPECT_TRUE(node.blocks("first"));
}

TEST_F(Journals, AMirrorThatCannotBeWrittenFailsNoChange) {
  const std::string obstacle = folder("broken") + "/tenants.mirror.new";
  fs::create_directory(obstacle);
  Node& node = start({.folder = "broken"});
  lead(node);
  EXPECT_EQ(outcome_of(block(node, "first")), "200");
  run_until([&] { return !node->warnings().empty(); });
  EXPECT_THAT(node->warnings(), ElementsAre(HasSubstr("cannot mirror the tenants")));
  EXPECT_EQ(outcome_of(block(node, "second")), "200");
  fs::remove(obstacle);
  stop(node);
  EXPECT_THAT(tenants_in(folder("broken")), ElementsAre("first", "second"));
}

}  // namespace
}  // namespace sluice
