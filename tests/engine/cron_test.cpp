#include "model/cron.hpp"

#include <gmock/gmock.h>

#include <flowrun/support/error.hpp>

namespace flowrun {
namespace {

using ::testing::ElementsAre;

/// The next three times after `start`. All are in UTC, such as "2026-03-29 01:00".
std::vector<std::string> times_of(const std::string& expression, const char* start,
                                  const std::string& zone = "UTC") {
  std::tm parts{};
  ::strptime(start, "%F %R", &parts);
  std::time_t time = ::timegm(&parts);
  const Cron cron(expression, zone);
  std::vector<std::string> times(3, std::string(16, ' '));
  for (std::string& text : times) {
    time = cron.next_after(time);
    std::strftime(text.data(), text.size() + 1, "%F %R", ::gmtime_r(&time, &parts));
  }
  return times;
}

TEST(Cron, ReadsStepsRangesListsAndNames) {
  EXPECT_THAT(times_of("*/20 9-10 * * *", "2026-01-01 10:20"),
              ElementsAre("2026-01-01 10:40", "2026-01-02 09:00", "2026-01-02 09:20"));
  EXPECT_THAT(times_of(" 5  0 ? Feb,dec FRI-sun", "2026-01-01 00:00"),
              ElementsAre("2026-02-01 00:05", "2026-02-06 00:05", "2026-02-07 00:05"));
  EXPECT_THAT(times_of("@weekly", "2026-01-01 00:00"),
              ElementsAre("2026-01-04 00:00", "2026-01-11 00:00", "2026-01-18 00:00"));
  EXPECT_THAT(times_of("0 0 29 2 *", "2026-01-01 00:00"),
              ElementsAre("2028-02-29 00:00", "2032-02-29 00:00", "2036-02-29 00:00"));
}

TEST(Cron, ADayAndAWeekdayAreAlternatives) {
  EXPECT_THAT(times_of("0 0 13 * 5", "2026-01-08 00:00"),
              ElementsAre("2026-01-09 00:00", "2026-01-13 00:00", "2026-01-16 00:00"));
}

TEST(Cron, ADailyTimeComesOnceWhenTheClocksChange) {
  const std::string paris = "Europe/Paris";
  EXPECT_THAT(times_of("30 2 * * *", "2026-03-28 00:00", paris),
              ElementsAre("2026-03-28 01:30", "2026-03-29 01:00", "2026-03-30 00:30"));
  EXPECT_THAT(times_of("30 2 * * *", "2026-10-24 00:00", paris),
              ElementsAre("2026-10-24 00:30", "2026-10-25 00:30", "2026-10-26 01:30"));
  EXPECT_THAT(times_of("@hourly", "2026-10-24 23:30", paris),
              ElementsAre("2026-10-25 00:00", "2026-10-25 01:00", "2026-10-25 02:00"));
}

TEST(Cron, RefusesWhatNamesNoTime) {
  for (const char* bad : {"", "* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *",
                          "0 0 * * 1#2", "1,,2 * * * *", "1- * * * *", "@reboot", "0 0 0 * *"})
    EXPECT_THROW(Cron(bad, ""), UsageError) << bad;
  EXPECT_THROW(Cron("@daily", "Paris"), UsageError);
}

}  // namespace
}  // namespace flowrun
