// The limits on what one fleet holds in all.
#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

TEST(FleetLimit, OnMachinesCountsTheDeletedUntilTheyAreForgotten) {
  Rig rig({.max_ready = 2, .min_ready = 2}, 3, {}, {.machines = 5});
  rig.settle();
  EXPECT_EQ(refusal_of([&] { rig.scale(4); }), "ServerLimitReached");
  EXPECT_EQ(refusal_of([&] { rig.put_pool({.max_ready = 3, .min_ready = 3}); }), "ServerLimitReached");
  EXPECT_TRUE(rig.claim().instance.warm);
  EXPECT_TRUE(rig.claim().instance.warm);
  EXPECT_EQ(refusal_of([&] { rig.claim(); }), "ServerLimitReached");
  rig.scale(2);
  rig.settle().pass(kRememberMs - 1);
  EXPECT_THAT(rig.fleet.trouble_of(rig.set()), HasSubstr("at most 5 machines"));
  rig.pass(kRetryMs + 1);
  EXPECT_EQ(rig.settle().set().ready_count(), 2);
  EXPECT_EQ(rig.fleet.trouble_of(rig.set()), "");
}

TEST(FleetLimit, OnSubscriptionsScaleSetsAndDocumentsLetsWhatExistsBeEdited) {
  Rig rig({}, 0, {.document = "123456"}, {.subscriptions = 1, .scale_sets = 2, .document_bytes = 10});
  const auto put = [&](const char* name, const char* document) {
    return refusal_of([&] { rig.fleet.put_scale_set({.id = {"sub", "group", name}, .document = document}, 0); });
  };
  EXPECT_EQ(refusal_of([&] { rig.fleet.register_subscription("other"); }), "ServerLimitReached");
  EXPECT_EQ(refusal_of([&] { rig.fleet.register_subscription("SUB"); }), "no refusal");
  EXPECT_EQ(put("second", "12345"), "ServerLimitReached");
  EXPECT_EQ(put("second", "1234"), "no refusal");
  EXPECT_EQ(put("second", "abcd"), "no refusal");
  EXPECT_EQ(put("third", ""), "ServerLimitReached");
  EXPECT_EQ(refusal_of([&] { rig.put_pool({.document = "1"}); }), "ServerLimitReached");
  rig.fleet.delete_scale_set(rig.set());
  EXPECT_EQ(put("third", "123456"), "no refusal");
}

TEST(FleetLimit, OnDetailsStillTakesShortOnes) {
  Rig rig({.max_ready = 2}, 0, {}, {.details_bytes = 1000});
  const std::vector<Leased> orders = rig.lease();
  EXPECT_TRUE(rig.fleet.report(orders[0].id, {.details = std::string(1000, '1')}));
  EXPECT_EQ(refusal_of([&] { rig.fleet.report(orders[1].id, {.details = std::string(257, '1')}); }),
            "ServerLimitReached");
  EXPECT_TRUE(rig.fleet.report(orders[1].id, {.details = std::string(256, '1')}));
}

TEST(FleetLimit, OnDetailsFailsNoDelete) {
  Rig rig({.max_ready = 1}, 0, {}, {.details_bytes = 1000});
  EXPECT_TRUE(rig.fleet.report(rig.lease().at(0).id, {.details = std::string(1000, '1')}));
  rig.fleet.delete_pool(rig.set());
  EXPECT_TRUE(rig.fleet.report(rig.lease().at(0).id, {.details = std::string(3000, '1')}));
  EXPECT_LE(rig.fleet.fleet_state().details_bytes(), 1000U);
}

TEST(FleetLimit, LetsAFleetThatWasSavedWithMoreLoadAndShrink) {
  Rig rig({}, 10);
  Fleet fleet({.limits = {.machines = 5}}, rig.fleet.take_changes());
  EXPECT_EQ(refusal_of([&] { fleet.scale(fleet.scale_set(kSetId), 11); }), "ServerLimitReached");
  EXPECT_THAT(fleet.put_scale_set({.id = kSetId}, 9).instances, SizeIs(9));
}

}  // namespace
}  // namespace sluice::pools
