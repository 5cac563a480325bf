#include "engine/pools/schedule.h"

#include <ctime>
#include <random>

#include "io/pools/target_json.h"
#include "io/pools/time_zones.h"
#include "tests/pools/timed_pool.h"

namespace sluice::pools {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kOffice = "Mon-Fri 08:00-18:00 Europe/Berlin keep=27";

std::string utc_text(int64_t unix_ms) {
  const std::time_t unix_s = unix_ms / 1000;
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %R", gmtime_r(&unix_s, &parts));
  return text.data();
}

// The windows that touch so many days from a date, in UTC.
std::vector<std::string> windows(const std::string& schedule, const std::string& date, int64_t days = 1) {
  const auto from_ms = static_cast<int64_t>(utc_ms(date + " 00:00"));
  std::vector<std::string> texts;
  for (const ScheduleWindow& window :
       windows_of(parse_schedules(schedule), system_time_zones, from_ms, from_ms + days * 86'400'000 - 1)) {
    texts.push_back(utc_text(window.start_ms) + " to " + utc_text(window.end_ms).substr(11));
  }
  return texts;
}

TEST(ScheduleText, MeansTheSameHoweverItIsTyped) {
  for (const char* typed : {
           "Mon-Fri 08:00-18:00 Europe/Berlin keep=27",
           "  mon-fri\t8:00-18:00   europe/berlin KEEP = 27\r\n",
           "Monday to Friday, 8am - 6pm, Europe/Berlin, keep 27",
           "Mon\u2013Fri 08:00\u00a0\u2013\u00a018:00 Europe/Berlin keep=27",
           "'Mo.-Fr. 8.00-18.00 (Europe/Berlin) keep:27'",
           "weekdays 8-18 EUROPE/BERLIN keep=27",
           "Mon,Tues, Wed and Thurs,Fridays 0800-1800 Europe/Berlin keep=27",
           "keep=27 Europe/Berlin 08:00:00-18:00:00 Mon..Fri",
           "Mon-Fri: 8:00 AM to 6:00 p.m. Europe/Berlin keep=27",
           "Mon-Fri 8h-18h00 Europe/Berlin keep=27",
       }) {
    EXPECT_EQ(read_schedules({typed}), kOffice) << typed;
  }
  const std::pair<const char*, const char*> others[] = {
      {"weekends keep=0", "Sat-Sun 00:00-24:00 UTC keep=0"},
      {"22:00-06:00 utc keep=1", "Mon-Sun 22:00-06:00 UTC keep=1"},
      {"Fri-Mon 12am-12pm GMT+5:30 keep=1", "Mon,Fri-Sun 00:00-12:00 UTC+05:30 keep=1"},
      {"daily 18:00-00:00 -0800 keep=1", "Mon-Sun 18:00-24:00 UTC-08:00 keep=1"},
      {"Sun 9:30-11am us/pacific keep=10000", "Sun 09:30-11:00 US/Pacific keep=10000"},
      {"Wed 1-2 America/Port-au-Prince keep=1", "Wed 01:00-02:00 America/Port-au-Prince keep=1"},
  };
  for (const auto& [typed, meant] : others) EXPECT_EQ(read_schedules({typed}), meant);
}

TEST(ScheduleText, AFaultIsNamed) {
  const std::pair<std::string, const char*> faults[] = {
      {"", "how many machines"},
      {"keep=3", "neither days nor hours"},
      {"Mon keep=-1", "whole number"},
      {"Mon keep=1.5", "whole number"},
      {"Mon keep=1,000", "whole number"},
      {"Mon keep=99999999999999999999", "from 0 to 10000"},
      {"Mon keep=1 keep=2", "more than one keep"},
      {"Mon min=2 keep=1", "min=2 is not a setting"},
      {"Mon-Fry keep=1", "must end with a day"},
      {"Mondey 8-18 keep=1", "Mondey is neither a day nor a time zone"},
      {"Mon 08:00 keep=1", "a start and an end"},
      {"Mon 8-12,13-18 keep=1", "a schedule of its own"},
      {"Mon 08:00-Fri 18:00 keep=5", "cannot end on a named day"},
      {"Friday 6pm to Monday 8am keep=5", "cannot end on a named day"},
      {"Mon 08:00-24:01 keep=1", "from 00:00 to 24:00"},
      {"Mon 08:60-10:00 keep=1", "from 00:00 to 24:00"},
      {"Mon 08:00:30-10:00 keep=1", "whole minutes"},
      {"Mon 24:00-06:00 keep=1", "cannot start at 24:00"},
      {"Mon 9-5 keep=1", "before or after noon"},
      {"Mon 9:00-5:00 keep=1", "before or after noon"},
      {"Mon 9am-5 keep=1", "before or after noon"},
      {"Mon 1-5pm keep=1", "before or after noon"},
      {"Mon Berlin keep=1", "but Europe/Berlin is"},
      {"Mon America/New York keep=1", "only one can be the time zone"},
      {"Mon EST keep=1", "by its city"},
      {"Mon CEST keep=1", "by its city"},
      {"Mon UTC+15 keep=1", "by its city"},
      {"Mon tzdata.zi keep=1", "by its city"},
      {"8-18 ../zoneinfo/Europe/Berlin keep=1", "is not a time zone"},
      {"Mon \x1b[2J keep=1", "not printable"},
      {std::string(300, ' ') + "Mon keep=1", "longer than 256"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { std::ignore = read_schedules({fault.first}); },
                testing::ThrowsMessage<Refusal>(HasSubstr(fault.second)))
        << fault.first;
  }
  EXPECT_EQ(refusal_of([] { std::ignore = read_schedules(std::vector(kMaxSchedules + 1, kOffice)); }),
            "InvalidSchedule");
}

// What is stored is the text, so whatever is accepted must be read back as the same.
TEST(ScheduleText, IsReadBackAsItWasWritten) {
  const char* const pieces[] = {"Mon",   "fri", "-",    " ",     " ",           " ",         ",",          "8",
                                "08:00", "1",   "12",   "24",    "00",          "pm",        "am",         "to",
                                "UTC",   "+2",  ":",    "9-17",  "h",           ".",         "keep=3",     "(",
                                "*",     "sat", "1-12", "Japan", "10:00-10:00", "11pm-10am", "11:00-10:00"};
  std::mt19937_64 random(1);
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string typed = "keep=1 ";
    for (uint64_t count = random() % 7; count > 0; --count) typed += pieces[random() % std::size(pieces)];
    std::string stored;
    if (refusal_of([&] { stored = read_schedules({typed}); }) == "InvalidSchedule") continue;
    ++accepted;
    ASSERT_EQ(read_schedules({stored}), stored) << typed;
  }
  EXPECT_GT(accepted, 500);
  for (uint32_t start = 0; start < kMinutesPerDay; start += 30) {
    for (uint32_t end = 30; end <= kMinutesPerDay; end += 30) {
      const Schedule schedule{.days = start % kEveryDay + 1, .start_minute = start, .end_minute = end};
      ASSERT_EQ(parse_schedule(text_of(schedule)), schedule) << text_of(schedule);
    }
  }
}

TEST(ScheduleWindows, FollowTheLocalClockThroughTheYearAndPastTheLastListedChange) {
  EXPECT_THAT(windows(kOffice, "2026-03-27", 4), ElementsAre("2026-03-27 07:00 to 17:00", "2026-03-30 06:00 to 16:00"));
  EXPECT_THAT(windows(kOffice, "2026-10-23", 4), ElementsAre("2026-10-23 06:00 to 16:00", "2026-10-26 07:00 to 17:00"));
  EXPECT_THAT(windows(kOffice, "2040-03-23", 4), ElementsAre("2040-03-23 07:00 to 17:00", "2040-03-26 06:00 to 16:00"));
  EXPECT_THAT(windows(kOffice, "2222-07-01"), ElementsAre("2222-07-01 06:00 to 16:00"));
  EXPECT_THAT(windows("Mon 08:00-09:00 Pacific/Auckland keep=1", "2050-01-02"),
              ElementsAre("2050-01-02 19:00 to 20:00"));
  EXPECT_THAT(windows("Mon 23:00-22:00 Pacific/Honolulu keep=1", "2026-01-07"),
              ElementsAre("2026-01-06 09:00 to 08:00"));
  EXPECT_THAT(windows("Mon 08:00-09:00 UTC+05:45 keep=1", "2026-01-05"), ElementsAre("2026-01-05 02:15 to 03:15"));
}

// Berlin's clocks skip from 02:00 to 03:00 at 01:00 UTC on the first date, and go back at that time on the second.
TEST(ScheduleWindows, ASkippedTimeIsTheSkipAndARepeatedOneIsCoveredBothTimes) {
  const auto sunday = [](const std::string& hours, const char* date) {
    return windows("Sun " + hours + " Europe/Berlin keep=1", date);
  };
  EXPECT_THAT(sunday("02:30-04:00", "2026-03-29"), ElementsAre("2026-03-29 01:00 to 02:00"));
  EXPECT_THAT(sunday("01:00-02:30", "2026-03-29"), ElementsAre("2026-03-29 00:00 to 01:00"));
  EXPECT_THAT(sunday("02:00-03:00", "2026-03-29"), ElementsAre());
  EXPECT_THAT(sunday("02:15-02:45", "2026-10-25"), ElementsAre("2026-10-25 00:15 to 01:45"));
  EXPECT_THAT(sunday("01:00-02:00", "2026-10-24"), ElementsAre("2026-10-24 23:00 to 00:00"));
  EXPECT_THAT(sunday("02:00-03:00", "2026-10-25"), ElementsAre("2026-10-25 00:00 to 02:00"));
  EXPECT_THAT(windows("Sat 22:00-06:00 Europe/Berlin keep=1", "2026-03-29"), ElementsAre("2026-03-28 21:00 to 04:00"));
  EXPECT_THAT(windows("Sat 22:00-06:00 Europe/Berlin keep=1", "2026-10-25"), ElementsAre("2026-10-24 20:00 to 05:00"));
  // Havana skips midnight itself.
  EXPECT_THAT(windows("Sat-Sun America/Havana keep=1", "2026-03-08"),
              ElementsAre("2026-03-07 05:00 to 05:00", "2026-03-08 05:00 to 04:00"));
}

TEST(ScheduledPool, IsReadyByEveryStartForAYearAndMakesEachMachineOnce) {
  TimedPool pool("2026-01-05 00:00",
                 {.max_ready = 2, .min_ready = 2, .power = Power::deallocated, .schedules = kOffice});
  const auto from_ms = static_cast<int64_t>(pool.now_ms());
  const auto year =
      windows_of(parse_schedules(kOffice), system_time_zones, from_ms, from_ms + int64_t{364} * 86'400'000);
  ASSERT_EQ(year.size(), 260);
  for (const ScheduleWindow& window : year) {
    pool.run_to(window.start_ms - 9 * kMinute);
    ASSERT_EQ(pool.set().pooled_count(), 2) << utc_text(window.start_ms);
    pool.run_to(window.start_ms);
    ASSERT_EQ(pool.set().ready_count(), 27) << utc_text(window.start_ms);
    pool.run_to(window.end_ms - 1);
    ASSERT_EQ(pool.set().ready_count(), 27);
    pool.run_to(window.end_ms);
    ASSERT_EQ(pool.set().pooled_count(), 2);
  }
  EXPECT_EQ(pool.machines_made(), 2 + 260 * 25);
}

TEST(ScheduledPool, BeginsHalfAnHourEarlyUntilItHasTimedAMachineAndKeepsThoseThatComeSooner) {
  TimedPool pool("2026-01-05 00:00", {.schedules = kOffice});
  EXPECT_EQ(pool.at("2026-01-05 06:29").target(), 0);
  EXPECT_EQ(pool.at("2026-01-05 06:35").ready_count(), 27);
  EXPECT_EQ(pool.at("2026-01-05 07:00").ready_count(), 27);
  EXPECT_EQ(pool.machines_made(), 27);
  EXPECT_EQ(pool.at("2026-01-06 06:52").target(), 0);
}

TEST(ScheduledPool, LearnsThatMachinesAreSlow) {
  TimedPool pool("2026-01-05 00:00", {.schedules = kOffice}, {.create_ms = 50 * kMinute});
  EXPECT_EQ(pool.at("2026-01-05 07:00").ready_count(), 0);
  EXPECT_EQ(pool.at("2026-01-06 07:00").ready_count(), 27);
}

TEST(ScheduledPool, LearnsHowLongAProvisionerWithFewJobsTakesForAll) {
  Rig rig({.schedules = "01:00-02:00 keep=40"});
  for (uint64_t minute = 0; minute < kMinutesPerDay + 60; minute += 5) {
    const std::vector<Leased> orders = rig.lease(4);
    rig.pass(5 * kMinute);
    for (const Leased& order : orders) rig.fleet.report(order.id, {});
  }
  EXPECT_EQ(rig.set().ready_count(), 40);
}

TEST(ScheduledPool, AWindowStandsInForMaxAndMinAndTheLargestWins) {
  TimedPool pool("2026-01-09 00:00",
                 {.max_ready = 10,
                  .min_ready = 3,
                  .schedules = "Fri 08:00-18:00 keep=20\nFri 12:00-13:00 keep=30\nFri 09:00-20:00 keep=5\n"
                               "Sat-Sun keep=0"});
  pool.fleet->scale(pool.set(), 4);
  const std::pair<const char*, uint64_t> expected[] = {{"09 07:00", 6},  {"09 10:00", 20}, {"09 12:00", 30},
                                                       {"09 13:00", 20}, {"09 18:00", 5},  {"09 20:00", 6},
                                                       {"10 00:00", 0},  {"10 23:59", 0},  {"12 00:00", 6}};
  for (const auto& [time, ready] : expected)
    EXPECT_EQ(pool.at(std::string("2026-01-") + time).ready_count(), ready) << time;
}

TEST(ScheduledPool, IsAFloorUnderTheForecastOfADynamicPool) {
  PoolSpec spec{.max_ready = 30, .min_ready = 4, .schedules = "08:00-09:00 keep=10", .dynamic = true};
  TimedPool pool("2026-01-05 00:00", spec);
  EXPECT_EQ(pool.at("2026-01-05 07:00").ready_count(), 4);
  EXPECT_EQ(pool.at("2026-01-05 08:00").ready_count(), 10);
  pool.fleet->scale(pool.set(), 100);
  EXPECT_EQ(pool.set().target(), 30);
  spec.max_ready = 9;
  EXPECT_EQ(refusal_of([&] { pool.put(spec); }), "ScheduleAboveMax");
}

TEST(ScheduledPool, GoesByTheCalendarAndSkipsTheWindowsThatItSleptThrough) {
  TimedPool pool("2026-01-05 00:00", {.schedules = kOffice});
  pool.restart_at(utc_ms("2026-01-08 00:00"));
  EXPECT_EQ(pool.machines_made(), 0);
  pool.fleet->set_calendar(pool.now_ms(), 12 * 60 * kMinute);
  EXPECT_EQ(pool.at("2026-01-08 00:10").ready_count(), 27);
  EXPECT_EQ(pool.at("2026-01-08 05:00").target(), 0);
}

TEST(ScheduledPool, HasNoTimerOnceItsSchedulesOrItselfAreGone) {
  TimedPool pool("2026-01-05 12:00", {.schedules = kOffice});
  pool.put({.max_ready = 1});
  EXPECT_EQ(pool.at("2026-01-05 14:00").ready_count(), 1);
  EXPECT_EQ(pool.fleet->next_due_ms(), UINT64_MAX);
  pool.put({.max_ready = 30, .schedules = kOffice, .dynamic = true});
  pool.at("2026-01-05 16:00");
  pool.fleet->delete_pool(pool.set());
  EXPECT_EQ(pool.at("2026-01-05 18:00").machine_count, 0);
  EXPECT_EQ(pool.fleet->next_due_ms(), UINT64_MAX);
  EXPECT_TRUE(pool.set().demand_history.weeks.empty());
}

TEST(ScheduledPool, GoesByUtcAndSaysSoIfItsTimeZoneIsNotInstalled) {
  TimedPool pool("2026-01-05 08:00", {.schedules = "08:00-09:00 Nowhere/Town keep=2"});
  pool.fleet->assume_polled();
  EXPECT_EQ(pool.at("2026-01-05 08:30").ready_count(), 2);
  EXPECT_THAT(pool.fleet->trouble_of(pool.set()), HasSubstr("Nowhere/Town"));
}

}  // namespace
}  // namespace sluice::pools
