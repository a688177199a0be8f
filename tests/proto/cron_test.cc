#include "proto/cron/cron.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace spool {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kFormat = "%Y-%m-%d %H:%M";
constexpr const char* kLosAngeles = "America/Los_Angeles";

absl::Time Utc(const std::string& text) {
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime(kFormat, text, &time, nullptr)) << text;
  return time;
}

absl::Time Next(const Cron& cron, absl::Time after) {
  const std::chrono::sys_seconds from(std::chrono::seconds(absl::ToUnixSeconds(after)));
  return absl::FromUnixSeconds(cron.Next(from).time_since_epoch().count());
}

// The next `count` firings. All times are in UTC.
std::vector<std::string> Firings(const std::string& expression, const std::string& from, int count,
                                 const std::string& zone = "") {
  const absl::StatusOr<Cron> cron = Cron::Parse(expression, zone);
  if (!cron.ok()) return {cron.status().ToString()};
  std::vector<std::string> firings;
  for (absl::Time time = Utc(from); count > 0; --count) {
    time = Next(*cron, time);
    firings.push_back(absl::FormatTime(kFormat, time, absl::UTCTimeZone()));
  }
  return firings;
}

std::string Refusal(const std::string& expression, const std::string& zone = "") {
  const absl::Status status = Cron::Parse(expression, zone).status();
  EXPECT_TRUE(absl::IsInvalidArgument(status)) << expression << " in " << zone;
  return std::string(status.message());
}

TEST(Cron, FiresStrictlyAfterTheGivenTime) {
  EXPECT_THAT(Firings("*/20 9-10 * * *", "2026-12-31 10:20", 3),
              ElementsAre("2026-12-31 10:40", "2027-01-01 09:00", "2027-01-01 09:20"));
}

TEST(Cron, SpellingsOfOneScheduleAgree) {
  const std::vector<std::pair<std::string, std::string>> spellings = {
      {"@hourly", "0 * * * *"},
      {"@DAILY", "0 0 * * *"},
      {" @midnight\n", "00\t00  * * *"},
      {"@weekly", "0 0 * * 7"},
      {"@monthly", "0 0 1 * *"},
      {"@yearly", "0 0 1 Jan *"},
      {"@annually", "0 0 1 JANUARY *"},
      {"0 0 * mar-MAY,dec Mon-wednesday", "0 0 * 3,4,5,12 1,2,3"},
      {"0 0 * * FRI-SUN", "0 0 * * 0,5,6"},
      {"0 0 * * 5-7", "0 0 * * 0,5,6"},
      {"0 0 * * 0-7", "0 0 * * *"},
      {"0 0 * * SUN-SUN", "0 0 * * 0"},
      {"5/20 1-10/4 */10 * *", "5,25,45 1,5,9 1,11,21,31 * *"},
      {"*/60 */24 * * *", "0 0 * * *"},
  };
  for (const auto& [one, other] : spellings) {
    const std::vector<std::string> firings = Firings(one, "2026-01-01 00:00", 60);
    EXPECT_EQ(firings.size(), 60) << firings[0];
    EXPECT_EQ(firings, Firings(other, "2026-01-01 00:00", 60)) << one;
  }
}

TEST(Cron, ADayMatchesEitherDayFieldUnlessOneStartsWithAStar) {
  EXPECT_THAT(Firings("0 0 13 * FRI", "2026-01-08 00:00", 3),
              ElementsAre("2026-01-09 00:00", "2026-01-13 00:00", "2026-01-16 00:00"));
  EXPECT_THAT(Firings("0 0 */2 * FRI", "2026-01-01 00:00", 2),
              ElementsAre("2026-01-09 00:00", "2026-01-23 00:00"));
  EXPECT_THAT(Firings("0 0 31 2 MON", "2026-01-01 00:00", 1), ElementsAre("2026-02-02 00:00"));
}

TEST(Cron, FindsRareDates) {
  EXPECT_THAT(Firings("0 0 29 2 *", "2095-01-01 00:00", 2),
              ElementsAre("2096-02-29 00:00", "2104-02-29 00:00"));
  EXPECT_THAT(Firings("0 0 29 2 */7", "2088-03-01 00:00", 1), ElementsAre("2128-02-29 00:00"));
}

TEST(Cron, AnHourlyJobKeepsItsRhythmWhenTheClocksChange) {
  EXPECT_THAT(Firings("0 * * * *", "2026-11-01 07:00", 3, kLosAngeles),
              ElementsAre("2026-11-01 08:00", "2026-11-01 09:00", "2026-11-01 10:00"));
  EXPECT_THAT(Firings("30 * * * *", "2026-03-08 09:00", 2, kLosAngeles),
              ElementsAre("2026-03-08 09:30", "2026-03-08 10:30"));
}

TEST(Cron, ARepeatedTimeFiresTheFirstTimeOnly) {
  EXPECT_THAT(Firings("30 1 * * *", "2026-11-01 00:00", 2, kLosAngeles),
              ElementsAre("2026-11-01 08:30", "2026-11-02 09:30"));
  EXPECT_THAT(Firings("30 1 * * *", "2026-11-01 09:10", 1, kLosAngeles),
              ElementsAre("2026-11-02 09:30"));
}

TEST(Cron, SkippedTimesFireOnceWhenTheGapEnds) {
  EXPECT_THAT(Firings("30 2 * * *", "2026-03-08 00:00", 2, kLosAngeles),
              ElementsAre("2026-03-08 10:00", "2026-03-09 09:30"));
  EXPECT_THAT(Firings("0,30 2,3 * * *", "2026-03-08 00:00", 2, kLosAngeles),
              ElementsAre("2026-03-08 10:00", "2026-03-08 10:30"));
  // Half an hour on Lord Howe Island, and all of 30 December 2011 in Samoa.
  EXPECT_THAT(Firings("15 2 * * *", "2026-10-03 00:00", 2, "Australia/Lord_Howe"),
              ElementsAre("2026-10-03 15:30", "2026-10-04 15:15"));
  EXPECT_THAT(Firings("0 12 * * *", "2011-12-29 12:00", 3, "Pacific/Apia"),
              ElementsAre("2011-12-29 22:00", "2011-12-30 10:00", "2011-12-30 22:00"));
}

TEST(Cron, AMistakeNamesItsFieldAndTheRemedy) {
  EXPECT_THAT(Refusal("60 * * * *"), AllOf(HasSubstr("minute field, '60'"), HasSubstr("0-59")));
  EXPECT_THAT(Refusal("0 24 * * *"), HasSubstr("hour field"));
  EXPECT_THAT(Refusal("0 0 0 * *"), HasSubstr("day-of-month field"));
  EXPECT_THAT(Refusal("0 0 * MON *"), AllOf(HasSubstr("month field"), HasSubstr("JAN-DEC")));
  EXPECT_THAT(Refusal("0 0 * * 8"), HasSubstr("day-of-week field"));
  EXPECT_THAT(Refusal("0 22-2 * * *"), HasSubstr("22-23,0-2"));
  EXPECT_THAT(Refusal("*/90 * * * *"), HasSubstr("from 1 to 60"));
  EXPECT_THAT(Refusal("0 0 0 * * *"), HasSubstr("5 fields, not 6"));
  EXPECT_THAT(Refusal("@reboot"), HasSubstr("@daily"));
  EXPECT_THAT(Refusal("\x1b[2J * * * *"), HasSubstr("'\\x1b[2J'"));
  EXPECT_THAT(Refusal(std::string(2000, '1')), HasSubstr("at most 1024"));
  for (const char* minute : {"1,", ",", "-1", "1-", "1-2-3", "*/0", "*/", "/2", "*/2/2", "+1", "1x",
                             "**", "*-5", "L", "99999999999"}) {
    EXPECT_THAT(Refusal(absl::StrCat(minute, " * * * *")), HasSubstr("minute field"));
  }
}

TEST(Cron, RefusesWhatCanNeverFire) {
  for (const char* expression : {"0 0 30 2 *", "0 0 31 4,6,9,11 *", "0 0 30-31 FEB */2"}) {
    EXPECT_THAT(Refusal(expression), HasSubstr("never fire"));
  }
}

TEST(Cron, TakesZoneNamesAndNeverPaths) {
  for (const char* zone : {"UTC", "Etc/GMT+5", "America/Port-au-Prince", "Asia/Kathmandu"}) {
    EXPECT_TRUE(Cron::Parse("@daily", zone).ok()) << zone;
  }
  for (const char* zone : {"Mars/Olympus", "America", "localtime", "/usr/share/zoneinfo/UTC",
                           "Europe/../UTC", "file:UTC", "right/UTC", "Fixed/UTC+01:00:00"}) {
    EXPECT_THAT(Refusal("@daily", zone), HasSubstr("unknown time zone"));
  }
}

// A random expression, and the rule in cron.h applied by watching a wall clock minute by minute.
class Oracle {
 public:
  explicit Oracle(std::mt19937& random)
      : minutes_(Draw(random, 0, 59, 8)),
        hours_(Draw(random, 0, 23, 2)),
        days_(Draw(random, 1, 31, 2)),
        weekdays_(Draw(random, 0, 6, 2)) {}

  std::string Expression() const {
    return absl::StrCat(Spell(minutes_), " ", Spell(hours_), " ", Spell(days_), " * ",
                        Spell(weekdays_));
  }

  std::set<absl::Time> Firings(absl::TimeZone zone, absl::Time from, absl::Time to) const {
    const bool every_hour = hours_.empty() || hours_.size() == 24;
    std::set<absl::Time> firings;
    absl::CivilMinute unseen = absl::ToCivilMinute(from, zone);
    for (absl::Time time = from; time < to; time += absl::Minutes(1)) {
      const absl::CivilMinute shown = absl::ToCivilMinute(time, zone);
      if (every_hour && Matches(shown)) firings.insert(time);
      for (; !every_hour && unseen <= shown; ++unseen) {
        if (Matches(unseen)) firings.insert(time);
      }
    }
    return firings;
  }

 private:
  using Values = std::set<int>;  // Empty for `*`.

  static Values Draw(std::mt19937& random, int first, int last, unsigned odds_against_star) {
    Values values;
    if (random() % odds_against_star == 0) return values;
    std::uniform_int_distribution<int> value(first, last);
    for (int draws = 1 + value(random); draws > 0; --draws) values.insert(value(random));
    return values;
  }
  static std::string Spell(const Values& values) {
    return values.empty() ? "*" : absl::StrJoin(values, ",");
  }
  static bool Has(const Values& values, int value) {
    return values.empty() || values.contains(value);
  }

  bool Matches(absl::CivilMinute time) const {
    const absl::CivilDay a_sunday(1995, 1, 1);
    const bool date = Has(days_, time.day());
    const bool weekday = Has(weekdays_, static_cast<int>((absl::CivilDay(time) - a_sunday) % 7));
    return Has(minutes_, time.minute()) && Has(hours_, time.hour()) &&
           (days_.empty() || weekdays_.empty() ? date && weekday : date || weekday);
  }

  Values minutes_, hours_, days_, weekdays_;
};

TEST(Cron, AgreesWithAWalkAcrossClockChanges) {
  const std::vector<std::pair<std::string, std::string>> changes = {
      {kLosAngeles, "2026-03-08"},           {kLosAngeles, "2026-11-01"},
      {kLosAngeles, "2099-11-01"},           {"Australia/Lord_Howe", "2026-04-04"},
      {"Australia/Lord_Howe", "2026-10-03"}, {"Pacific/Apia", "2011-12-30"},
      {"America/Sao_Paulo", "2018-02-18"},   {"America/Sao_Paulo", "2018-11-04"},
      {"Antarctica/Troll", "2024-03-31"},    {"Antarctica/Troll", "2024-10-27"},
      {"Pacific/Chatham", "2026-04-04"},     {"Asia/Pyongyang", "2015-08-14"},
  };
  std::mt19937 random(5);
  for (const auto& [name, day] : changes) {
    absl::TimeZone zone;
    ASSERT_TRUE(absl::LoadTimeZone(name, &zone));
    const absl::Time from = Utc(day + " 00:00") - absl::Hours(12);
    const absl::Time to = from + absl::Hours(48);
    ASSERT_NE(zone.At(from).offset, zone.At(to).offset) << name << " " << day;
    for (int round = 0; round < 25; ++round) {
      const Oracle oracle(random);
      SCOPED_TRACE(absl::StrCat(oracle.Expression(), " in ", name, " on ", day));
      const absl::StatusOr<Cron> cron = Cron::Parse(oracle.Expression(), name);
      ASSERT_TRUE(cron.ok()) << cron.status();
      const std::set<absl::Time> firings = oracle.Firings(zone, from, to);
      for (absl::Time time = from; time < to; time += absl::Seconds(30 * (1 + random() % 20))) {
        const auto expected = firings.upper_bound(time);
        ASSERT_EQ(std::min(Next(*cron, time), to), expected == firings.end() ? to : *expected)
            << "after " << time;
      }
    }
  }
}

}  // namespace
}  // namespace spool
